import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import advbench
from advbench.config.request import make_request, make_requests
from advbench.models.mlflow_access import import_mlflow, tracking_uri
from advbench.results.store import locked
from support import PROGRAM, ROOT, as_flags, cell_of, changed, outcomes, wait_for, write_csv


@pytest.fixture
def stored(finished_run):
    shutil.copytree(finished_run[0], "advbench-results")
    return finished_run[1]


def records(folder="advbench-results"):
    return pl.read_parquet(f"{folder}/records/**/*.parquet")


def write_times(pattern):
    return {path: path.stat().st_mtime_ns for path in Path("advbench-results").glob(pattern)}


def test_the_table_follows_from_the_records(finished_run):
    folder, cells = finished_run
    assert [(cell.defense, cell.attack, cell.mode) for cell in cells] == [
        ("none", "deepwordbug", "direct"),
        ("none", "worst-case", "both"),
        ("ddm", "deepwordbug", "direct"),
        ("ddm", "deepwordbug", "transfer"),
        ("ddm", "worst-case", "both"),
    ]
    frame = records(folder)
    for cell in (cell for cell in cells if cell.mode != "both"):
        found = frame.filter(defense=cell.defense, mode=cell.mode)["outcome"].to_list()
        right = 16 - found.count("misclassified")
        assert (cell.cla, cell.caa) == (100 * right / 16, 100 * found.count("survived") / 16)
        assert cell.succ == pytest.approx(100 * found.count("broken") / right)
    held = frame.filter(defense="ddm").group_by("example_id").agg((pl.col("outcome") == "survived").all())
    assert cell_of(cells, "ddm").caa == 100 * held["outcome"].mean()
    assert cell_of(cells).cla == 100 > cell_of(cells).caa


def test_transfer_replays_the_texts_made_against_none(finished_run):
    frame = records(finished_run[0])
    replayed = frame.filter(pl.col("outcome") != "misclassified", mode="transfer")
    assert {*replayed["perturbed"]} <= {*frame.filter(defense="none")["perturbed"]} and len(replayed) > 8


@pytest.mark.slow
def test_a_repeat_loads_neither_torch_nor_textattack(stored, small):
    program = (
        "import sys; from advbench.cli.app import main\ntry: main()\nfinally: print(*sys.modules, file=sys.stderr)"
    )
    ran = subprocess.run(
        [sys.executable, "-c", program, "run", *as_flags(small), "--json"], capture_output=True, text=True
    )
    assert json.loads(ran.stdout) == json.loads(json.dumps([cell.as_dict() for cell in stored]))
    assert not {"torch", "textattack", "ray"} & set(ran.stderr.split())


def test_help_loads_nothing_heavy():
    ran = subprocess.run([sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"], capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "predict" in ran.stdout and "typer" in loaded and not {"torch", "polars", "mlflow", "ray", "numpy"} & loaded


@pytest.mark.slow
def test_another_attack_adds_only_its_cells(stored, small):
    before = write_times("**/*.parquet") | write_times("models/*/model.safetensors")
    cells = advbench.run(**small | {"attack": "deepwordbug,pruthi"})
    after = write_times("**/*.parquet") | write_times("models/*/model.safetensors")
    assert before.items() <= after.items() and len(after) == len(before) + 3 and len(cells) == 8


@pytest.mark.slow
def test_changed_settings_never_mix_and_old_results_come_back(stored, small):
    cells = advbench.run(**changed(small, max_queries=3))
    assert records()["queries"].max() == 3 and len(records()) == 48 and outcomes(cells) != outcomes(stored)
    models = write_times("models/*/model.safetensors")
    assert advbench.run(**small) == stored and len(records()) == 48
    assert write_times("models/*/model.safetensors") == models


class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)


def interrupted_in_a_finalizer(_):
    Finalized()
    for _ in range(500):
        time.sleep(0.01)


def interrupted_in_a_library(_):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise TypeError("not a data type") from None


@pytest.mark.parametrize("work", [interrupted_in_a_finalizer, interrupted_in_a_library])
def test_ctrl_c_ends_a_command_wherever_it_strikes(cli, monkeypatch, request, work):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    monkeypatch.setattr("advbench.cli.app.version", work)
    assert "The same command goes on" in cli("--version", code=130).err


@pytest.mark.slow
@pytest.mark.parametrize(("kill", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_killed_run_goes_on_with_nothing_lost_or_doubled(finished_run, small, kill, code):
    process = subprocess.Popen([*PROGRAM, "run", *as_flags(small)], stderr=subprocess.DEVNULL)
    wait_for(lambda: write_times("records/**/*.parquet") or process.poll() is not None)
    process.send_signal(kill)
    assert process.wait() == code and 0 < len(records()) < 48
    assert outcomes(advbench.run(**small)) == outcomes(finished_run[1]) and len(records()) == 48


def test_a_second_run_on_a_folder_is_turned_away(stored, small, cli):
    with locked(Path("advbench-results")):
        assert "Another run is writing" in cli("run", *as_flags(small), code=2).err


def test_a_later_format_is_refused(stored, cli):
    Path("advbench-results/advbench.json").write_text('{"format": 99}')
    assert "Upgrade" in cli("report", "advbench-results", code=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--defense", "dmm"], "Did you mean 'ddm'?"),
        (["--attack", "textfoler"], "Did you mean 'textfooler'?"),
        (["--dataset", "sst-2"], "Did you mean 'sst2'?"),
        (["--preset", "papers"], "Did you mean 'paper'?"),
        (["--set", "bm=0.3"], "Did you mean 'b_m'?"),
        (["--set", "b_m=2"], "Bad value '2' for ddm.b_m"),
        (["--set", "b_m"], "KEY=VALUE"),
        (["--examples", "0"], "examples"),
        (["--config", "none.yaml"], "Cannot read none.yaml"),
        (["--model", "./nothing"], "is not a folder"),
        (["--set", "device=cuda:99"], "CUDA devices"),
        (["--no-train"], "no finished classifier"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2(cli, small, arguments, message):
    ran = cli("run", *as_flags(small), *arguments, code=2)
    assert message in ran.err and ran.err.count("\n") == 1 and not ran.out and not Path("advbench-results").exists()


def test_flags_win_over_a_config_and_a_config_over_its_preset():
    Path("c.yaml").write_text("preset: paper\nexamples: 7\ndataset: mr\n")
    options = make_request({"config": "c.yaml", "dataset": "rte"}).options
    assert (options.model, options.seed, options.examples, options.dataset) == (("bert",), (0, 1, 2, 3, 4), 7, ("rte",))


@pytest.mark.slow
def test_a_list_sweeps_a_parameter_on_one_model(stored, small):
    cells = advbench.run(**changed(small, inference_b_m="0.1,0.5"))
    assert {cell.defense for cell in cells} == {"none", "ddm[inference_b_m=0.1]", "ddm[inference_b_m=0.5]"}
    assert len(write_times("models/*/model.safetensors")) == 2


def test_a_file_of_texts_is_replayed_and_never_called_direct(stored, small):
    rows = [{"label": "positive", "text": "the film is good and the cast was very funny"}]
    rows.append({"label": "positive", "text": "the film is dull and the cast was very weak"})
    write_csv(Path("x.csv"), [(row["text"], "positive") for row in rows])
    Path("mine_typos_adv.json").write_text(json.dumps(rows))
    cells = advbench.run(**small | {"attack": "x.csv,mine_typos_adv.json"}, defense="none")
    assert [(cell.mode, cell.n, cell.caa) for cell in cells] == [("fixed", 2, 50)] * 2


@pytest.mark.slow
def test_advglue(shared_data, small):
    settings = changed(small, epochs=1, train_size=32, validation_size=32)
    cells = advbench.run(
        **settings | {"dataset": "qqp,mnli", "attack": "advglue"}, defense="none", data_dir=shared_data
    )
    assert [(cell.dataset, cell.attack, cell.n, cell.f1 is None) for cell in cells] == [
        ("mnli", "advglue", 121, True),
        ("mnli", "advglue-mm", 162, True),
        ("qqp", "advglue", 78, False),
    ]
    assert all(sum(method["n"] for method in cell.by_method.values()) == cell.n for cell in cells)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*/*.yaml")), ids=lambda path: path.stem)
def test_every_config_makes_a_plan(path, tiny, reviews, monkeypatch):
    from advbench.data.catalog import CATALOG
    from advbench.pipeline.plan import make_plan

    # A config names files from the repository's root.
    monkeypatch.chdir(ROOT)
    for request in make_requests({"config": path}):
        assert all(name in CATALOG or name.startswith(("data/", "results/")) for name in request.options.dataset)
        attack = [name.replace("advglue", "pwws") for name in request.options.attack]
        flags = {"config": path, "part": request.part, "model": tiny.folder, "dataset": reviews, "attack": attack}
        if "atinter" in (request.options.defense or ()):
            flags["set"] = {"atinter.rewriter": str(tiny.folder)}
        # The stand-ins are a small data set, and an encoder.
        flags |= {"at_fpr": request.options.at_fpr and 50, "no_train": False}
        plan = make_plan(*make_requests(flags | {"harmful": request.options.harmful and "negative"}))
        assert len({row.name for row in plan.rows}) >= 2 and plan.attacks


@pytest.mark.slow
def test_mlflow_gets_a_child_for_each_cell_once(stored, small):
    for _ in range(2):
        advbench.run(**changed(small, mlflow=True))
    client = import_mlflow().MlflowClient(tracking_uri())
    runs = {
        run.info.run_name: run for run in client.search_runs([client.get_experiment_by_name("advbench").experiment_id])
    }
    child = next(run for name, run in runs.items() if name.startswith("ddm / direct / deepwordbug / "))
    assert len(client.search_runs([child.info.experiment_id])) == 6
    assert child.data.tags["mlflow.parentRunId"] == runs["advbench-results"].info.run_id
    assert child.data.metrics["caa"] == cell_of(stored, "ddm", "deepwordbug", "direct").caa
    assert child.data.params["defense.b_m"] == "0.2"
    assert len(client.get_metric_history(child.info.run_id, "validation_accuracy")) == 4
    assert len(pl.read_parquet(client.download_artifacts(child.info.run_id, "examples.parquet"))) == 16


def test_an_mlflow_failure_loses_no_result(stored, small, cli):
    Path("mlflow.db").write_text("no database " * 100)
    ran = cli("run", *as_flags(changed(small, mlflow=True)), "--json")
    assert "MLflow failed" in ran.err and len(json.loads(ran.out)) == 5


def test_fail_under_is_a_gate(stored, small, cli):
    worst = cell_of(stored, "ddm").caa
    assert "deepwordbug" in cli("run", *as_flags(small), "--fail-under", worst).out
    assert "which is under" in cli("run", *as_flags(small), "--fail-under", worst + 0.1, code=3).err


@pytest.mark.slow
def test_list_shows_plugins_data_and_parameters(cli):
    assert all(word in cli("list").out for word in ("ddm-ensemble", "textbugger", "ag_news", "b_m=0.2", "time_limit"))


def test_the_paper_preset_gives_the_attacks_their_published_settings(tiny, reviews):
    from advbench.pipeline.plan import make_plan

    flags = {"preset": "paper", "model": tiny.folder, "dataset": reviews, "attack": "bert-attack,semattack,bae"}
    bert, sem, bae = (attack.plugin for attack in make_plan(*make_requests(flags)).attacks.values())
    assert (bert.candidates, sem.weight, sem.rate, sem.steps, bae.candidates) == (48, 10_000, 0.1, 100, 50)
