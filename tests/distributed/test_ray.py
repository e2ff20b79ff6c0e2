"""On real Ray processes, on loopback."""

import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import yaml

import advbench
from advbench.distributed.local import LOOPBACK, interface_of, own_ray, privately
from advbench.results.store import Store
from support import PROGRAM, as_flags, changed, outcomes

# DDM, but the first worker to reach each trap leaves its file's path there and is killed.
TRAPPED = """
import os, signal, time
from dataclasses import dataclass, astuple
from pathlib import Path
from advbench_defenses.ddm import DDM, MaskedTraining
from advbench_defenses.masked_predictors import MaskedClassifier
def trap(name, *others):
    try:
        with Path({folder!r}, name).open("x") as file:
            file.write(__file__)
    except FileExistsError:
        return
    for process in (*others, os.getpid()):
        os.kill(process, signal.SIGKILL)
def trap_attack():
    import ray
    if ray.get_runtime_context().get_node_id() == {node!r}:
        trap("node", {raylet})
    # Or this worker could do every shard before the second node's has started.
    deadline = time.monotonic() + 300
    while not Path({folder!r}, "node").exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    trap("actor")
@dataclass(frozen=True)
class Training(MaskedTraining):
    def inputs(self, classifier, encoded, step):
        if step.progress > 0.5:
            trap("training")
        return super().inputs(classifier, encoded, step)
class Predicting(MaskedClassifier):
    def logits(self, texts, rng):
        if "[UNK]" in texts[0][0]:
            trap_attack()
        return super().logits(texts, rng)
class ddm(DDM):
    def objective(self): return Training(*astuple(super().objective()))
    def predictor(self, classifier, statistics):
        return Predicting(classifier, super().predictor(classifier, statistics).masking)
"""


def is_plain(history):
    return "MaskedTraining" not in history.read_text()


@pytest.fixture
def ray_folder(monkeypatch):
    """Apart from any other Ray's, where a test cluster would pose as the one for `--address auto`."""
    # Not under tmp_path: a socket's path may have only about a hundred bytes.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        yield


@pytest.fixture
def two_nodes(ray_folder):
    """The second has a GPU that Ray counts and torch cannot use, on any machine."""

    def start():
        from ray.cluster_utils import Cluster

        os.environ |= {"CUDA_VISIBLE_DEVICES": "99", "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2"}
        cluster = Cluster(
            True, head_node_args={"num_cpus": 1, "include_dashboard": False, "object_store_memory": 2**28}
        )
        return cluster, cluster.add_node(num_cpus=1, num_gpus=1, object_store_memory=2**28)

    with privately(start) as (cluster, second):
        yield cluster, second
        cluster.shutdown()


@pytest.mark.slow
def test_two_nodes_give_the_outcomes_of_one_process_whatever_is_killed(two_nodes, small, finished_run, caplog, capsys):
    cluster, second = two_nodes
    traps, plugin = Path("traps").absolute(), Path("trapped.py").absolute()
    traps.mkdir()
    raylet = second.all_processes["raylet"][0].process.pid
    plugin.write_text(TRAPPED.format(folder=str(traps), node=second.node_id, raylet=raylet))
    # The control's model is reused: a start of Ray Train is most of this test's time, and DDM's training has two.
    (control,) = [path.parent for path in finished_run[0].glob("models/*/training.json") if is_plain(path)]
    Store(Path("advbench-results")).mark()
    shutil.copytree(control, Path("advbench-results/models", control.name))
    caplog.set_level(logging.INFO, "advbench")
    settings = changed(small, shard_size=4, checkpoint_seconds=0)
    cells = advbench.run(**settings, defense="trapped.py:ddm", address=cluster.address, workers=2)

    assert outcomes(cells) == outcomes(finished_run[1])
    killed = {path.name: path.read_text() for path in traps.iterdir()}
    assert killed.keys() == {"training", "actor", "node"}
    assert killed["node"] != killed["actor"] == str(plugin), "the second node got its own copy"
    assert "Training resumes at step" in capsys.readouterr().err and caplog.text.count("Its shard is redone") == 2
    assert "torch cannot use CUDA there, so all workers use CPUs" in caplog.text
    assert caplog.text.count("Training lost a worker") == 1
    with pytest.raises(advbench.InputError, match="can never hold 5 workers"):
        advbench.run(**small, address=cluster.address, workers=5, out="other")
    with pytest.raises(advbench.InputError, match="GPUs each"):
        advbench.run(**changed(small, attack_gpus=0.5), address=cluster.address, workers=1, out="other")


@pytest.mark.slow
@pytest.mark.usefixtures("ray_folder")
def test_a_process_starts_one_ray_after_another():
    """As a notebook does whose cell is run again."""
    import ray

    for _ in range(2):
        with own_ray(1):
            assert ray.get(ray.remote(lambda: 6 * 7).remote()) == 42


@dataclass
class FailingTask:
    error: Exception
    settings: object
    device: str = "auto"

    def run(self, *_):
        with Path("tries").open("a") as file:
            file.write("x")
        raise self.error


@pytest.mark.parametrize("kind", ["mistake", "refusal", "loss"])
def test_only_a_loss_makes_training_try_again(kind, monkeypatch):
    """The worker runs in this process, since each try on Ray would take most of a minute."""
    import ray.train
    import torch

    from advbench.distributed import training
    from advbench.distributed.supply import Share
    from advbench.distributed.transport import Transport, _Depot

    def fit(order, *_):
        try:
            training._work(order, None)
        except Exception as error:
            raise ray.train.WorkerGroupError(str(error), {0: error}) from None

    context, depot = SimpleNamespace(get_world_rank=lambda: 0, get_world_size=lambda: 1), _Depot()
    handle = SimpleNamespace(say=SimpleNamespace(remote=depot.say), heard=SimpleNamespace(remote=depot.heard))
    for name in ("put", "get"):
        monkeypatch.setattr(ray, name, lambda value: value)
    monkeypatch.setattr(ray.train, "get_context", lambda: context)
    monkeypatch.setattr(Transport, "scratch", lambda _: Path())
    for name, value in {"_fit": fit, "_await_room": lambda *_: 1, "get_device": lambda: torch.device("cpu")}.items():
        monkeypatch.setattr(training, name, value)
    monkeypatch.setattr("advbench.distributed.transport.supplied_models", {})
    share = Share(1, 0, torch.get_num_threads())
    cluster = SimpleNamespace(transport=Transport(handle, "", ""), train_share=share, train_workers=1)
    error, raised, tries = {
        "mistake": (KeyError("the cause"), RuntimeError, 1),
        "refusal": (advbench.InputError("the cause"), advbench.InputError, 1),
        "loss": (training._PeerLostError("the cause"), ray.train.TrainingFailedError, 4),
    }[kind]
    with pytest.raises(raised, match="the cause") as caught:
        training.train_on(cluster, FailingTask(error, SimpleNamespace(batch_size=1)), Path("model"), Path("saved"))
    assert isinstance(caught.value, ray.train.TrainingFailedError) == (kind == "loss")
    assert Path("tries").read_text() == "x" * tries


@pytest.mark.parametrize("is_listening", [False, True])
def test_an_address_that_does_not_answer(small, is_listening, monkeypatch):
    monkeypatch.setattr("advbench.distributed.cluster._ANSWER_SECONDS", 0.2)
    with socket.socket() as silent, pytest.raises(advbench.InputError, match="No Ray answers at"):
        silent.bind(("127.0.0.1", 0))
        if is_listening:
            silent.listen()
        advbench.run(**small, address=f"127.0.0.1:{silent.getsockname()[1]}")


def test_another_service_is_not_taken_for_ray():
    from advbench.distributed.cluster import require_answer

    def greet():
        with server.accept()[0] as connection:
            connection.sendall(b"SSH-2.0-OpenSSH\r\n")

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as threads:
        threads.submit(greet)
        with pytest.raises(advbench.InputError, match="No Ray answers at"):
            require_answer(f"127.0.0.1:{server.getsockname()[1]}")


@pytest.mark.parametrize(
    ("address", "given", "used"), [("192.0.2.7", None, "eth1"), ("192.0.2.7", "ib0", "ib0"), ("192.0.2.8", None, None)]
)
def test_training_workers_meet_on_the_network_that_ray_uses(address, given, used, monkeypatch):
    from advbench.distributed.training import _use_rays_network

    interfaces = {"lo": [SimpleNamespace(address="127.0.1.1")], "eth1": [SimpleNamespace(address="192.0.2.7")]}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: interfaces)
    monkeypatch.setattr("ray.util.get_node_ip_address", lambda: address)
    monkeypatch.setattr(os, "environ", {"GLOO_SOCKET_IFNAME": given} if given else {})
    _use_rays_network()
    assert os.environ.get("GLOO_SOCKET_IFNAME") == used


@pytest.mark.parametrize("name", ["lo", "lo0", "Loopback Pseudo-Interface 1"])
def test_the_loopback_interface_is_found_under_any_name(name, monkeypatch):
    assert "127.0.0.1" in {one.address for one in psutil.net_if_addrs()[interface_of(LOOPBACK)]}
    addresses = {"Ethernet": ["192.0.2.1"], name: ["::1", "127.0.0.1"]}
    interfaces = {key: [SimpleNamespace(address=one) for one in found] for key, found in addresses.items()}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: interfaces)
    assert interface_of(LOOPBACK) == name


def compare_gradients(rank, model):
    import torch

    from advbench.core.settings import TrainSettings
    from advbench.core.types import Example
    from advbench.models.source import find_model
    from advbench.training.group import Group
    from advbench.training.task import TrainingTask
    from advbench_defenses.generat import GenerAT

    store = torch.distributed.FileStore("meeting", 2)
    torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=timedelta(minutes=5))
    texts = ["a good film", "the story is very dull", "weak", "a funny and clever script", "the cast was tired"]
    batch = [Example(text, (text,), index % 2) for index, text in enumerate(texts)]
    objective = GenerAT().objective()
    task = TrainingTask("", find_model(model), objective, TrainSettings(), 32, 0, ("n", "p"), batch, [], "cpu")
    found = []
    for group in (Group(rank, 2), Group()):
        trainer = task.trainer(group)
        trainer.classifier.train()
        trainer.compute_gradients(batch, 0)
        found.append(torch.cat([weight.grad.flatten() for weight in trainer.classifier.parameters()]))
    assert found[1].abs().max() > 0.01
    torch.testing.assert_close(*found, atol=1e-5, rtol=1e-4)


@pytest.mark.slow
def test_two_workers_gradients_equal_one_workers(tiny, monkeypatch):
    import torch

    from advbench.distributed.training import _PeerLostError, _Peers

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", interface_of(LOOPBACK))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, Path(__file__).parents[:2])), prepend=os.pathsep)
    peer = subprocess.Popen([sys.executable, "-c", f"import test_ray; test_ray.compare_gradients(1, r'{tiny.folder}')"])
    try:
        compare_gradients(0, str(tiny.folder))
        assert peer.wait() == 0
        with pytest.raises(_PeerLostError):
            _Peers(0, 2).total(torch.ones(1))
    finally:
        peer.kill()
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()


@pytest.mark.slow
def test_a_search_stays_on_loopback_resumes_and_writes_a_config(small, cli, tmp_path, ray_folder):
    (home := tmp_path / "home").mkdir()
    flags = [
        "tune",
        *as_flags(changed(small, mlflow=True, b_m=0.2)),
        "--space",
        "inference_b_m=0.05:0.9",
        "--trials",
        "6",
    ]
    environment = os.environ | {"HOME": str(home), "MPLCONFIGDIR": str(tmp_path / "fonts")}
    first = psutil.Popen([*PROGRAM, *flags], env=environment, stderr=subprocess.PIPE, text=True)
    for line in first.stderr:
        if line.startswith("Trial 3"):
            break
    sockets, workers = [], set()
    for process in (first, *first.children(True)):
        with suppress(psutil.NoSuchProcess):
            sockets += process.net_connections()
            if "ray::_Depot" in "".join(process.cmdline()):
                workers.add((process.environ()["HOME"], process.nice()))
    first.send_signal(signal.SIGINT)
    assert "Interrupted" in first.communicate()[1] and first.returncode == 130
    addresses = {address.ip for found in sockets for address in (found.laddr, found.raddr) if address}
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert not list(home.iterdir())
    assert workers == {(str(home), psutil.Process().nice())}, "they find the user's caches, and get their share of time"
    (begun,) = json.loads(Path("advbench-tuning/search.json").read_text())["points"].values()

    outcome = json.loads(cli(*flags, "--json").out)
    trials = outcome["trials"]
    assert [t["parameters"] for t in trials[1:3]] == [pytest.approx(point, rel=0.01) for point in begun[:2]]
    assert len(trials) == 7 and {trial["status"] for trial in trials} == {"finished", "stopped early"}
    assert len(list(Path("advbench-tuning/models").glob("*/config.json"))) == 2, "one for none, one for all trials"
    best = trials[outcome["best"] - 1]
    assert best["caa"] == max(t["caa"] for t in trials if t["n"] == 16 and t["cla"] >= outcome["floor"])
    config = yaml.safe_load(Path("advbench-tuning/best.yaml").read_text())
    assert config["set"].get("ddm.inference_b_m") == best["parameters"]["inference_b_m"]

    import polars as pl

    from advbench.models.mlflow_access import import_mlflow, tracking_uri

    runs = import_mlflow().MlflowClient(tracking_uri()).search_runs(["1"])
    assert len(runs) == 8 and {next(iter(run.data.metrics)) for run in runs if run.data.metrics} == {"held"}
    cells = advbench.run(config="advbench-tuning/best.yaml", set={"mlflow": False})
    assert cells[-1].parameters["inference_b_m"] == best["parameters"]["inference_b_m"]
    searched_on = pl.read_parquet("advbench-tuning/trials/**/*.parquet")["example_id"]
    assert not set(searched_on) & {record.example_id for record in cells[-1].records}
