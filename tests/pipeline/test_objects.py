"""The Python API, given the things themselves."""

import inspect
import pickle
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest
import transformers

import advbench
from advbench import plugin
from support import FIRST_RELEASE, QUIET, ROOT, cell_of, changed, fitted_pipeline, outcomes, review_rows, sentiment

ROWS = review_rows(40)


def lexicon(texts):
    return [[0, sentiment(text)] for text in texts]


def run(model=lexicon, dataset=ROWS, attack="deepwordbug", **arguments):
    return advbench.run(model=model, dataset=dataset, attack=attack, examples=8, **{"set": QUIET} | arguments)


@pytest.mark.slow
def test_a_pipeline_a_frame_and_a_function_in_a_fresh_interpreter():
    program = f"""
import sys; sys.path.insert(0, {str(ROOT / "tests")!r})
import advbench, pandas, support
def letters_only(text):
    return "".join(c for c in text.lower() if c.isalpha() or c == " ")
frame = pandas.DataFrame(support.review_rows(40), columns=["text", "label"])
model = support.fitted_pipeline()
results = advbench.run(model=model, dataset=frame, defense=letters_only, attack="deepwordbug", set=support.QUIET)
print(results.table().filter(attack="worst-case").select("defense", "n", "cla").rows())
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.strip() == "[('none', 40, 100.0), ('letters_only', 40, 100.0)]"


@pytest.mark.slow
def test_every_kind_of_data_gives_the_same_outcomes():
    import datasets

    frame = pd.DataFrame(ROWS, columns=["text", "label"])
    table = datasets.Dataset.from_pandas(frame)
    expected, before = outcomes(run()), frame.copy()
    for data in (frame, pl.from_pandas(frame), table, datasets.DatasetDict(test=table)):
        assert outcomes(run(dataset=data, fresh=True)) == expected
    assert frame.equals(before)


@pytest.mark.slow
def test_every_kind_of_transformers_model_gives_the_folders_outcomes():
    from advbench_attacks import import_textattack

    folder = sorted((FIRST_RELEASE / "results/models").glob("*/config.json"))[0].parent
    pipeline = transformers.pipeline("text-classification", str(folder), device="cpu")
    settings = {"set": QUIET | {"max_length": 48}, "no_train": True}
    expected = outcomes(run(folder, **settings))
    pipeline.tokenizer.model_max_length = 48
    wrapper = import_textattack().models.wrappers.HuggingFaceModelWrapper(pipeline.model, pipeline.tokenizer)
    for model in (pipeline, (pipeline.model, pipeline.tokenizer), wrapper):
        assert outcomes(run(model, **settings, fresh=True)) == expected
    with pipeline.model.classifier.register_forward_hook(lambda module, inputs, output: -output):
        assert cell_of(run(pipeline, **settings)).cla == 100 - cell_of(run(folder, **settings)).cla


@pytest.mark.slow
def test_a_pair_is_fine_tuned_as_a_copy(small, tiny):
    model = transformers.AutoModel.from_pretrained(tiny.folder).train()
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    pair = model, transformers.AutoTokenizer.from_pretrained(tiny.folder)
    folder = advbench.train(model=pair, dataset=review_rows(400), defense="none", set=small["set"], out="m")
    assert advbench.load(folder).predict("the film is dull and the cast was very weak")[0].label == "negative"
    assert model.training and all(weight.equal(before[name]) for name, weight in model.state_dict().items())


@pytest.mark.slow
def test_classes_and_instances_as_defenses_and_attacks():
    class Shorten(plugin.Defense):
        letters: int = 99

        def clean(self, text):
            return " ".join(word[: self.letters] for word in text.split())

    class Reverse(plugin.Attack):
        def run(self, predictor, examples, context):
            return (plugin.Attempt(example, (example.texts[0][::-1],), queries=1) for example in examples)

    short, attack = Shorten(letters=1), plugin.load_attack("deepwordbug", max_queries=9)
    cells = run(defense=[Shorten, short], attack=[Reverse, attack])
    assert (cell_of(cells, "Shorten").cla, cell_of(cells, "Shorten-2").cla) == (100, 50)
    assert cell_of(cells, "Shorten-2").parameters == {"letters": 1} and cell_of(cells, attack="Reverse").caa == 50
    assert cells.records().filter(attack="deepwordbug")["queries"].max() == 9 and not hasattr(attack, "_loaded")
    assert cell_of(run(defense=short, set=QUIET | {"letters": 50}), "Shorten").cla == 100 and short.letters == 1


@pytest.mark.slow
def test_one_defense_stands_before_another_and_is_shipped_with_it(small, tmp_path):
    (tmp_path / "mine.py").write_text("def unshout(text):\n    return text.replace('!', '')\n")
    training = {key: value for key, value in changed(small, b_m=0.1).items() if key != "attack"}
    folder = advbench.train(**training, defense="mine.py:unshout+ddm", out="m")
    plain, loud = advbench.load(folder, trust_code=True).predict(["a dull film", "a d!ul!l film"], explain=True)
    assert plain.probabilities == loud.probabilities and loud.suspects[0].action == "read as 'dull'"
    cells = advbench.run(**changed(small, trust_code=True) | {"model": folder, "examples": 2})
    assert cell_of(cells, "unshout+ddm").parameters["b_m"] == 0.1 and cell_of(cells, "unshout+ddm").trained
    with pytest.raises(advbench.InputError, match="Put it last"):
        advbench.run(**small, defense="ddm+freelb")


def test_a_function_from_a_notebook_is_shipped_and_runs_only_on_request(small):
    training = {key: value for key, value in changed(small, epochs=1).items() if key != "attack"}
    folder = advbench.train(**training, defense=lambda text: "good", out="m")
    with pytest.raises(advbench.InputError, match="trust_code"):
        advbench.load(folder)
    first, second = advbench.load(folder, trust_code=True).predict(["dull", "a lovely film"])
    assert first.probabilities == second.probabilities


def test_results_are_a_list_with_tables_and_a_report(tmp_path):
    model = fitted_pipeline()
    before = pickle.dumps(model)
    results = run(model, defense=str.lower)
    assert isinstance(results, list) and isinstance(results[0], advbench.Cell) and pickle.dumps(model) == before
    assert results.table().select("defense", "mode", "held").rows() == [(c.defense, c.mode, c.held) for c in results]
    on_disk = pl.read_parquet("advbench-results/records/**/*.parquet")
    assert results.records().sort("defense", "mode", "example_id").equals(on_disk.sort("defense", "mode", "example_id"))
    assert advbench.read("advbench-results") == results


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dataset": 3.5j}, "Got a complex as a data set"),
        ({"model": object()}, "model"),
        ({"defense": lambda text: None}, "must take one text and return one"),
        ({"defense": dict}, "is no defense"),
        ({"attack": len}, "is no attack"),
        ({"set": ["epochs=2"]}, "Give the settings by name"),
    ],
)
def test_a_wrong_object_gets_a_message(arguments, message):
    with pytest.raises(advbench.InputError, match=message):
        run(**arguments)


@pytest.mark.parametrize(
    "function", [advbench.run, advbench.train, advbench.tune, advbench.read, advbench.load, advbench.edits]
)
def test_every_argument_is_documented(function):
    assert [name for name in inspect.signature(function).parameters if f"  {name}: " not in function.__doc__] == []


@pytest.mark.slow
def test_the_example_notebook_runs_with_progress_a_table_and_a_plot(tmp_path, monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(ROOT / "examples/measure_and_mend.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=300).execute()
    *progress, shown = notebook.cells[3].outputs
    shown_early = "".join(output.get("text", "") for output in progress)
    assert "Examples 1 to" in shown_early and "So far | none" in shown_early
    assert all(part in shown.data["text/html"] for part in ("<table", "letters_only", "image/svg+xml"))
    held = {cell.defense: cell.held for cell in advbench.read("advbench-results") if cell.mode == "both"}
    assert held["guard"] > held["none"] and (tmp_path / "report.html").exists()
