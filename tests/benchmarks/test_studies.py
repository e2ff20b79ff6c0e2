import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import advbench
from advbench import InputError
from advbench.config.choices import choose_defenses
from advbench.config.request import make_requests
from advbench.core.registry import DEFENSES
from publish import add_rows
from studies.cells import as_published, merged, read_cells, row_key
from studies.leaderboard import leaderboard
from studies.pages import PAGES, with_tables
from support import ROOT, cell_of, review_rows, write_csv


@pytest.fixture
def study(finished_run):
    shutil.copytree(finished_run[0], "study/main")
    Path("study/advbench.json").write_text('{"format": 1}')
    return Path("study")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_docs_show_the_committed_cells(page):
    text = page.read_text(encoding="utf-8")
    assert with_tables(text) == text, "run benchmarks/publish.py"


def test_the_leaderboard_plans_every_defense_that_can_use_its_model_on_one_sample():
    parts = [request.options for request in make_requests({"config": ROOT / "configs/studies/leaderboard.yaml"})]
    planned = {name for options in parts for name in choose_defenses(options.defense)}
    assert set(DEFENSES.names()) - planned == {"generat", "guard", "mvp", "llm", "llm-ddm"}
    assert len({(options.model, options.dataset, options.attack, options.examples) for options in parts}) == 1


@pytest.mark.slow
def test_the_leaderboard_ranks_as_a_report_does_over_all_parts_and_refuses_two_samples(finished_run):
    def row(defense, held, **changes):
        own = (as_published(cell, "a laptop") for cell in finished_run[1] if cell.defense == "none")
        return [cell | {"defense": defense, "held": held, "caa": held} | changes for cell in own]

    lucky = [cell for seed, held in enumerate((50, 20, 26)) for cell in row("lucky", held, seed=seed, part=str(seed))]
    cells = [*row("none", 5), *lucky, *row("even", 33), *row("none", 5, part="again")]
    lines = leaderboard([*cells, *row("constant", 50, findings=["constant-predictions"])]).splitlines()
    assert [line.split()[1] for line in lines[2:6]] == ["even", "lucky", "none", "constant"]
    assert "32.0 ± 15.9" in lines[3] and lines[-1].endswith("constant: constant-predictions.")
    with pytest.raises(InputError, match="'few' cannot be ranked"):
        leaderboard([*cells, *row("few", 90, examples="another")])


@pytest.mark.slow
def test_the_guide_to_comparing_a_defense(cli, tiny):
    """As written, in a copy of the repository whose leaderboard has a stand-in model and data."""
    page = (ROOT / "docs/compare.md").read_text(encoding="utf-8")
    for name in ("benchmarks", "configs", "docs"):
        shutil.copytree(ROOT / name, name)
    shutil.copy(ROOT / "README.md", ".")
    shutil.copytree(tiny.folder, "minilm")
    rows = review_rows(48)
    for split, part in {"train": rows[:40], "validation": rows[40:44], "test": rows[44:]}.items():
        labelled = [(text, int(label == "positive")) for text, label in part]
        write_csv(Path(f"data/sst2/{split}.csv"), labelled, ("sentence", "label"))
    Path("sorting.py").write_text(re.search(r"```python\n(# sorting.*?)```", page, re.S)[1])
    check, *runs, publish = map(shlex.split, re.findall(r"^(?:advbench|python) (.+)$", page.replace("\\\n", " "), re.M))
    exec(check[1], {})
    for arguments in runs:
        cli(*arguments, "--set", "mlflow=false", "--set", "max_length=32")
    subprocess.run([sys.executable, *publish], check=True)
    held = cell_of(advbench.read("results/leaderboard"), "SortLetters", "typos", "direct").held
    table = Path("docs/leaderboard.md").read_text(encoding="utf-8")
    assert re.search(rf"SortLetters[^|]*\|[^|]+\| \**{held:.1f}\** \(", table) and "| steady" not in table


def test_published_cells_have_the_figures_and_none_of_the_texts(study, finished_run):
    add_rows(Path("cells.json"), study, "a laptop", [])
    content = Path("cells.json").read_text()
    for cell, published in zip(finished_run[1], json.loads(content)["cells"], strict=True):
        assert published["caa"] == cell.caa == 100 * sum(published["accuracies"]) / 16
        assert 100 * published["verdicts"].count(1) / 16 == cell.held
        assert not any(text in content for record in cell.records for text in (*record.original, *record.perturbed))


def test_a_row_joins_those_of_its_protocol_and_replaces_the_others(study, small, capsys):
    path = Path("cells.json")
    add_rows(path, study, "a laptop", ["none"])
    add_rows(path, study, "a server", ["ddm"])
    assert {(c["defense"], c["machine"]) for c in read_cells(path)} == {("none", "a laptop"), ("ddm", "a server")}
    advbench.run(**small | {"examples": 8}, defense="ddm", out=study / "main")
    add_rows(path, study, "a server", ["ddm"])
    assert {(cell["defense"], cell["n"]) for cell in read_cells(path)} == {("ddm", 8)}
    assert "Removed none with seed 0 from main" in capsys.readouterr().err


@pytest.mark.parametrize(("is_one_table", "parts"), [(True, {"new"}), (False, {"new", "old"})])
def test_a_new_version_of_an_attack_replaces_the_other_parts_of_its_table(finished_run, is_one_table, parts):
    new = [as_published(cell, "a laptop") | {"part": "new"} for cell in finished_run[1]]
    same = [cell | {"part": "old", "model": "another"} for cell in new]
    assert set(map(row_key, merged(same, new, is_one_table=is_one_table))) == set(map(row_key, same + new))
    older = [cell | {"protocol": cell["protocol"] | {"attack": {"version": 0}}} for cell in same]
    assert {cell["part"] for cell in merged(older, new, is_one_table=is_one_table)} == parts


def test_one_part_is_published_without_the_namesakes_in_another(study):
    shutil.copytree(study / "main", study / "other")
    path = Path("cells.json")
    add_rows(path, study, "a laptop", ["none"])
    add_rows(path, study, "a server", ["none"], "other")
    assert {(cell["part"], cell["machine"]) for cell in read_cells(path)} == {
        ("main", "a laptop"),
        ("other", "a server"),
    }
    with pytest.raises(InputError, match="other"):
        add_rows(path, study, "a server", [], "othr")
