"""MLflow's real store and server."""

import json
import math
import re
import shutil
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl

import httpx
import psutil
import pytest

import advbench
from advbench.results.tracking import Tracker
from planted import ROWS, Disguise, strict, weak
from support import PROGRAM, wait_for


def log_run(name):
    tracker = Tracker("results", "key")
    tracker.finish(tracker.log_child(name, name, {}, {"held": 12.5}, {}))
    return tracker


@pytest.fixture(scope="module")
def first_database(tmp_path_factory):
    """Making one takes seconds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("mlflow"))
        log_run("first")
    return folder / "mlflow.db"


@pytest.fixture
def database(first_database):
    shutil.copy(first_database, "mlflow.db")


@pytest.mark.slow
def test_logging_goes_on_after_the_experiment_is_deleted(database):
    tracker = log_run("second")
    for name in ("third", "fourth"):
        tracker.client.delete_experiment(tracker.experiment_id)
        tracker = log_run(name)
    client = tracker.client
    assert {experiment.name for experiment in client.search_experiments()} == {"Default", "advbench"}
    runs = client.search_runs([client.get_experiment_by_name("advbench").experiment_id])
    assert {run.info.run_name for run in runs} == {"results", "fourth"}, "what was deleted stays deleted"
    client.restore_experiment("1")
    assert {run.info.run_name for run in client.search_runs(["1"])} == {"results", "first", "second"}


@pytest.mark.slow
def test_runs_can_be_compared_by_name_and_by_figure(database):
    advbench.run(model=[weak, strict], defense=lambda text: text, dataset=ROWS, attack=Disguise, harmful="spam")
    tracker = log_run("other")
    runs = tracker.client.search_runs([tracker.experiment_id], "params.folder = 'advbench-results'")
    assert len({run.info.run_name[:24] for run in runs}) == len(runs) == 10, "MLflow shows about so many letters"
    figures = {run.info.run_name: run.data.metrics for run in runs}
    # Its page of comparison has a row for every metric of any run, in alphabetical order.
    assert len({tuple(sorted(name for name in own if name <= "held")) for own in figures.values()}) == 1
    assert not any(math.isnan(value) for own in figures.values() for value in own.values())
    direct, transfer = (figures[f"lambda / weak / {mode} / Disguise"] for mode in ("direct", "transfer"))
    assert (direct["held"], direct["threat.curve_1"], direct["recall"]) == (20, 50, 100) and "cla" not in direct
    assert {"mean_queries", "out_of_budget", "threat.curve_1"} <= direct.keys() - transfer.keys()


def scripts_of(client, page):
    """The first script of MLflow's site, which has its routes and the names of its addresses' parameters."""
    return client.get("/" + re.search(r'src="(static-files/static/js/main[^"]+)"', page)[1]).text


@pytest.mark.slow
def test_ui_serves_the_runs_on_loopback_alone_at_the_address_that_it_prints(database):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Path("said").open("w") as said:
        server = psutil.Popen([*PROGRAM, "ui", "--port", str(port)], stderr=said)

    def page():
        assert server.poll() is None, "the server ended"
        with suppress(httpx.ConnectError):
            return client.get("/")

    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=180) as client:
            script = scripts_of(client, wait_for(page, 400).text)
            address = rf"http://127.0.0.1:{port}/#/experiments/(\d+)/runs\?(\S+)"
            experiment_id, query = re.search(address, Path("said").read_text()).groups()
            asked = dict(parse_qsl(query))
            found = client.get("/api/2.0/mlflow/experiments/get", params={"experiment_id": experiment_id}).json()
            tags = {tag["key"]: tag["value"] for tag in found["experiment"]["tags"]}
            view = json.loads(tags[f"mlflow.sharedViewState.{asked['viewStateShareKey']}"])
            search = {
                "experiment_ids": [experiment_id],
                "filter": view["searchFilter"],
                "order_by": [view["orderByKey"]],
            }
            (child,) = client.post("/api/2.0/mlflow/runs/search", json=search).json()["runs"]
        for word in (*asked, asked["workflowType"], "mlflow.sharedViewState.", "runs", *view):
            assert re.search(rf'"{re.escape(word)}"|\b{re.escape(word)}:', script), f"this MLflow does not know {word}"
        assert [(metric["key"], metric["value"]) for metric in child["data"]["metrics"]] == [("held", 12.5)]
        assert "metrics.`held`" in view["selectedColumns"]
        sockets = [found for process in (server, *server.children(True)) for found in process.net_connections()]
        assert {tuple(found.laddr) for found in sockets} == {("127.0.0.1", port)}
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in (*server.children(True), server):
                process.kill()
        server.wait()


def test_ui_refuses_what_it_cannot_show(cli, monkeypatch):
    assert "Run this where you ran `advbench run`" in cli("ui", code=2).err
    Path("mlflow.db").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Give another with --port" in cli("ui", "--port", taken.getsockname()[1], code=2).err
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{taken.getsockname()[1]}")
        assert "has its own pages" in cli("ui", code=2).err
