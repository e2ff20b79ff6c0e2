"""The manual's commands with cluster-on-premises.yaml: a client, a head and two workers that share no files.

The tests are the steps of one story, and run in order on one cluster.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import polars as pl
import pytest
import yaml

from advbench.reports.results import Results
from advbench.results.store import Store
from machines import PATIENCE, Network, copy_checkout, lay_out, wait_for, why_not, without_installing
from support import PROGRAM, ROOT, outcomes

pytestmark = pytest.mark.skipif(bool(reason := why_not()), reason=str(reason))

FILE = "cluster-on-premises.yaml"
SETTINGS = "learning_rate=5e-3 epochs=4 patience=4 max_length=32 shard_size=2 checkpoint_seconds=0"
INPUTS = "--model ./encoder --dataset reviews.csv " + " ".join(f"--set {setting}" for setting in SETTINGS.split())
RUN = f"run {INPUTS} --defense ddm,generat --attack all"
FEW, MANY = 8, 16
# Three defenses under four attacks, and the control's texts replayed on two of them.
CELLS = (3 + 2) * 4
ASK_RAY = """
import ray, time
ray.init("auto")
while len(set(joined := [node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]])) < 3:
    time.sleep(1)
print(*sorted(joined))
"""
ASK_MLFLOW = """
import json, sys, urllib.request
query = json.dumps({"experiment_ids": sys.argv[1:], "max_results": 1000}).encode()
address, headers = "http://127.0.0.1:5000/api/2.0/mlflow/runs/search", {"Content-Type": "application/json"}
print(urllib.request.urlopen(urllib.request.Request(address, query, headers)).read().decode())
"""


class Site:
    """The head has no CPU to give, so all the work is the workers'."""

    def __init__(self, network):
        self.client = network.add("client", "10.77.0.9")
        self.head = network.add("head", "10.77.0.10", {"RAY_OVERRIDE_RESOURCES": '{"CPU": 0}'})
        one_cpu = {"RAY_OVERRIDE_RESOURCES": '{"CPU": 1}'}
        self.workers = [network.add(f"worker{n}", f"10.77.0.1{n}", one_cpu) for n in (1, 2)]
        self.nodes = [self.head, *self.workers]
        self.results = self.head.home / "results"

    def prepare(self, tiny, reviews):
        """Do what the cluster file's comments ask. Only the head gets the data and the models."""
        copy_checkout(self.client.home / "advbench")
        config = without_installing((ROOT / FILE).read_text())
        config["provider"] |= {"head_ip": self.head.address, "worker_ips": [w.address for w in self.workers]}
        config["auth"]["ssh_user"] = "ubuntu"
        self.client.write(f"advbench/{FILE}", yaml.safe_dump(config))
        self.client.run("install-advbench && mkdir .ssh && ssh-keygen -t ed25519 -N '' -f ~/.ssh/advbench-cluster")
        lay_out(self.head.home, tiny, reviews)
        for node in self.nodes:
            node.write(".ssh/authorized_keys", (self.client.home / ".ssh/advbench-cluster.pub").read_text())

    def ray(self, command, *arguments):
        return self.client.start(f"cd advbench && ~/advbench-env/bin/ray {command} {FILE} {shlex.join(arguments)}")

    def advbench(self, arguments):
        return self.ray("exec", f"cd ~/results && advbench {arguments} --address auto")

    def fetch(self, name):
        self.ray("rsync-down", f"~/results/{name}", "../").finish()
        return self.client.home / name

    def busy(self, title):
        return [worker for worker in self.workers if worker.processes(title)]

    def record_files(self):
        return list(self.results.glob("advbench-results/records/*/*/[0-9]*.parquet"))

    def stored(self):
        return len(pl.read_parquet(files)) if (files := self.record_files()) else 0

    def has_checkpoint(self):
        return any(self.results.glob("advbench-results/models/.*.checkpoint"))

    def wait_for_workers(self):
        """Each must have joined once: the cluster file runs no `ray stop` before `ray start`."""
        self.head.write("nodes.py", ASK_RAY)
        joined = self.head.run(f"timeout {PATIENCE} advbench-env/bin/python nodes.py").splitlines()[-1]
        assert joined.split() == [node.address for node in self.nodes]


@pytest.fixture(scope="module")
def alone(tiny, reviews, tmp_path_factory):
    """The same run in one process, outside the cluster."""
    home = lay_out(tmp_path_factory.mktemp("alone"), tiny.folder, reviews)
    environment = os.environ | {"HF_HOME": str(home / ".cache/huggingface"), "HF_HUB_OFFLINE": "1"}
    subprocess.run([*PROGRAM, *RUN.split(), "--examples", str(MANY)], cwd=home / "results", env=environment, check=True)
    folder = home / "results/advbench-results"
    return SimpleNamespace(folder=folder, outcomes=outcomes(Results.read([folder])))


@pytest.fixture(scope="module")
def site(tiny, reviews, alone, tmp_path_factory):
    """It comes after the run in one process, which compiles the modules that the machines can only read."""
    with closing(Network(tmp_path_factory.mktemp("site"))) as network:
        site = Site(network)
        site.prepare(tiny.folder, reviews)
        # A real worker takes minutes to install its packages. These join when the first test boots them.
        for worker in site.workers:
            worker.power_off()
        site.ray("up", "--yes").finish()
        yield site


def lose(machine, run, until):
    machine.power_off()
    run.wait_until(lambda: until in run.said)
    machine.boot()


def require_equal(folder, examples, alone):
    keys = ["defense", "attack", "mode", "example_id"]
    stored = pl.read_parquet(folder / "records/*/*/[0-9]*.parquet").select(keys)
    assert len(stored) == stored.n_unique() == CELLS * examples
    found = outcomes(Results.read([folder]))
    assert found == {key: alone.outcomes[key] for key in found}


def test_a_run_waits_for_the_workers_and_outlives_their_loss(site, alone):
    # Each start of Ray Train costs a minute, so the control's model is given.
    (control,) = [
        path.parent for path in alone.folder.glob("models/*/training.json") if "Training" not in path.read_text()
    ]
    Store(site.results / "advbench-results").mark()
    shutil.copytree(control, site.results / "advbench-results/models" / control.name)
    site.head.hand_over()

    run = site.advbench(f"{RUN} --examples {FEW} --workers 2")
    run.wait_until(lambda: "Waiting for the cluster's nodes: 1 of 3" in run.said)
    for worker in site.workers:
        worker.boot()
    for defense in ("ddm", "generat"):
        run.wait_until(lambda title=f"Training {defense}": title in run.said and site.has_checkpoint())
        assert site.busy("ray::RayTrainWorker") == site.workers
    lose(site.workers[0], run, until="Training lost a worker")
    run.wait_until(lambda: "Training resumes at step" in run.said)
    attacking = run.wait_until(lambda: site.record_files() and site.busy("ray::_Evaluator.run"))
    lose(attacking[-1], run, until="Its shard is redone")

    run.finish()
    require_equal(site.fetch("advbench-results"), FEW, alone)
    site.wait_for_workers()


def test_a_run_goes_on_after_the_head_is_restarted(site, alone):
    command = f"{RUN} --examples {MANY} --workers 2"
    run = site.advbench(command)
    run.wait_until(lambda: site.busy("ray::_Evaluator.run") and site.stored() > CELLS * FEW)
    site.head.power_off()
    site.head.boot()
    run.finish(succeeds=False)
    kept = site.stored()
    assert kept < CELLS * MANY

    site.ray("up", "--yes").finish()
    shutil.rmtree(site.client.home / "advbench-results")
    said = site.advbench(command).finish()
    assert f"Reusing {kept} stored records" in said and "Training" not in said
    require_equal(site.fetch("advbench-results"), MANY, alone)
    site.wait_for_workers()


@pytest.mark.parametrize(
    ("defense", "keys", "flags", "trials"),
    [("ddm", {"b_m"}, "--trials 2", 3), ("generat", {"lambda_ptd", "lambda_skl"}, "--trials 1 --trial-workers 2", 2)],
)
def test_a_search(site, defense, keys, flags, trials):
    name = f"search-{defense}"
    # The run has trained the defaults' model.
    shutil.copytree(site.results / "advbench-results/models", site.results / name / "models")
    site.head.hand_over()
    search = f"tune {INPUTS} --defense {defense} --attack deepwordbug --examples 6 --min-cla 0 --out {name}"
    site.advbench(f"{search} --workers 2 {flags}").finish()
    folder = site.fetch(name)
    tried = json.loads((folder / "trials.json").read_text())["trials"]
    assert [(trial["status"], trial["errors"]) for trial in tried] == [("finished", 0)] * trials
    assert all(len({trial["parameters"][key] for trial in tried}) == trials for key in keys)
    assert defense in (folder / "best.yaml").read_text()


def test_mlflow_shows_each_cell_once_on_the_client(site):
    server = site.ray("exec", "--port-forward", "5000", "cd ~/results && advbench ui")
    server.wait_until(lambda: "Application startup complete" in server.said)
    experiment = re.search(r"http://127.0.0.1:5000/#/experiments/(\d+)", server.said)[1]
    site.client.write("ask.py", ASK_MLFLOW)
    runs = json.loads(site.client.run(f"python3 ask.py {experiment}"))["runs"]
    shown = Counter()
    for run in runs:
        parameters, metrics = (
            {one["key"]: one["value"] for one in run["data"].get(n, [])} for n in ("params", "metrics")
        )
        if parameters.get("folder") == "advbench-results" and parameters["n"] == str(MANY):
            shown[parameters["defense"], parameters["attack"], parameters["mode"], metrics["held"]] += 1
    cells = Results.read([site.client.home / "advbench-results"])
    assert shown == Counter((cell.defense, cell.attack, cell.mode, cell.held) for cell in cells)


def test_another_ray_up_updates_every_node_and_starts_no_second_ray(site):
    config = yaml.safe_load((site.client.home / "advbench" / FILE).read_text())
    config["setup_commands"].append("touch ~/updated")
    site.client.write(f"advbench/{FILE}", yaml.safe_dump(config))
    site.ray("up", "--yes").finish()
    wait_for(lambda: all((node.home / "updated").exists() for node in site.nodes))
    # The autoscaler notes there how far it is with each node.
    state = site.head.root / "tmp/ray/cluster-advbench.state"
    wait_for(lambda: state.read_text().count("up-to-date") == 3)
    site.wait_for_workers()


def test_ray_down_leaves_no_ray_on_any_node(site):
    site.ray("down", "--yes").finish()
    wait_for(lambda: not any(node.processes("ray::") or node.processes("raylet") for node in site.nodes))
    assert site.record_files()
