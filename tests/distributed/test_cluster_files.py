import json
import logging
import os
import subprocess
import tomllib
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from packaging.requirements import Requirement

import advbench
from advbench.core.settings import RunSettings
from support import ROOT


def read(name):
    return yaml.safe_load((ROOT / name).read_text())


@pytest.mark.parametrize("name", ["cluster.yaml", "cluster-on-premises.yaml"])
def test_a_cluster_file_fits_rays_schema(name):
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(read(name))
    validate_config(config)
    # Ray fills what is left out with commands that install its nightly build.
    assert all("nightly" not in line and "wheels" not in line for line in config["head_setup_commands"])
    assert any("--constraint ~/advbench/constraints.txt ~/advbench" in line for line in config["worker_setup_commands"])
    assert "ray==" in (ROOT / "constraints.txt").read_text()


def test_the_head_is_not_given_the_users_main_key():
    assert "id_" not in read("cluster-on-premises.yaml")["auth"]["ssh_private_key"]


def test_aws_nodes_get_no_default_rights_or_ports():
    config = read("cluster.yaml")
    head, gpu = (config["available_node_types"][name] for name in ("head", "gpu"))
    assert all(node["node_config"]["SecurityGroupIds"] for node in (head, gpu))
    assert head["node_config"]["IamInstanceProfile"] and gpu["min_workers"] == 0
    # The schema lets a misspelt provider key pass.
    assert set(config["provider"]) == {"type", "region", "cache_stopped_nodes", "use_internal_ips"}


@pytest.mark.parametrize("is_public", [False, True])
def test_ray_accepts_any_aws_subnet(is_public):
    from ray.autoscaler._private.aws.config import _usable_subnet_ids

    subnet = SimpleNamespace(
        subnet_id="subnet", vpc_id="vpc", state="available", availability_zone="a", map_public_ip_on_launch=is_public
    )
    is_internal = read("cluster.yaml")["provider"].get("use_internal_ips", False)
    assert _usable_subnet_ids([subnet], [subnet], None, "vpc", is_internal, "head") == (["subnet"], "vpc")


def test_a_head_without_workers_counts_on_those_of_its_cluster_file(tmp_path, monkeypatch):
    from ray.autoscaler._private.util import prepare_config

    from advbench.distributed.cluster import _divide
    from advbench.distributed.supply import Share, Supply, launchable_nodes

    monkeypatch.setattr("ray.nodes", lambda: [{"Alive": True, "Resources": {"memory": 1e9}}])
    monkeypatch.setenv("HOME", str(tmp_path))
    assert launchable_nodes() == ()
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(prepare_config(read("cluster.yaml"))))
    supply = Supply(launchable_nodes())
    assert _divide(supply, None, RunSettings(), False) == (4, 4, Share(1, 1, 1), Share(1, 1, 1))
    assert _divide(supply, 8, RunSettings(), False) == (8, 4, Share(1, 0.5, 1), Share(1, 1, 1))
    with pytest.raises(advbench.InputError, match="at most 32 CPUs and 4 usable GPUs"):
        _divide(supply, 4, RunSettings(train_workers=5), False)


def on_premises():
    from ray.autoscaler._private.util import prepare_config

    config = read("cluster-on-premises.yaml")
    config["provider"]["worker_ips"] = ["first", "second", "third"]
    return prepare_config(config)


def started(kind, running=""):
    """The autoscaler's setting and the arguments that `ray` gets on a node where the command lines `running` run."""
    from ray.autoscaler._private.util import with_envs

    (programs := Path("advbench-env/bin").absolute()).mkdir(parents=True, exist_ok=True)
    for name, line in {"ray": "echo $RAY_enable_autoscaler_v2 $@", "pgrep": 'grep -qE -- "$4" processes'}.items():
        (programs / name).write_text(f"#!/bin/sh\n{line}\n")
        (programs / name).chmod(0o755)
    # This is what `ray up` makes of the command.
    given = {"RAY_enable_autoscaler_v2": "1", "RAY_HEAD_IP": "192.0.2.1"}
    (command,) = with_envs(on_premises()[f"{kind}_start_ray_commands"], given)
    Path("processes").write_text(f"bash -c {command}\n{running}\n")
    login = {"HOME": str(Path.cwd()), "PATH": f"{programs}:{os.defpath}", "SSH_CONNECTION": "192.0.2.9 4 192.0.2.7 22"}
    return subprocess.check_output(command, shell=True, env=login, text=True).split()


@pytest.mark.parametrize("kind", ["head", "worker"])
def test_a_node_takes_the_address_at_which_ssh_reached_it(kind):
    assert "--node-ip-address=192.0.2.7" in started(kind)


def test_ray_is_started_only_where_this_clusters_is_not_running():
    monitor, raylet = "python monitor.py --autoscaling-config={}", "raylet --raylet_socket_name=s --gcs-address={}"
    assert not started("head", monitor.format("~/ray_bootstrap_config.yaml")) and started("head", "python monitor.py")
    assert not started("worker", raylet.format("192.0.2.1:6379")) and started("worker", raylet.format("127.0.0.1:6379"))


@pytest.mark.parametrize(
    ("age", "counts", "said"),
    [
        (0, [4], []),
        (0, [1, 2, 4], ["1 of 4 have joined"]),
        (897, [1, 3, 3, 3], ["1 of 4", "Only 3"]),
        (901, [3], ["Only 3"]),
    ],
)
def test_a_run_waits_for_the_machines_of_a_new_cluster(age, counts, said, tmp_path, monkeypatch, caplog):
    """`counts` are the running nodes, second by second. A machine that is down does not hold up an old cluster."""
    from advbench.distributed import supply

    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(on_premises()))
    born, slept = datetime(2026, 3, 4, 5, 6, 7).timestamp(), []
    monkeypatch.setattr(supply, "time", SimpleNamespace(time=lambda: born + age + sum(slept), sleep=slept.append))
    monkeypatch.setattr("ray.nodes", lambda: [{"Alive": False}] + [{"Alive": True}] * counts[len(slept)])
    session = SimpleNamespace(get_session_name=lambda: "session_2026-03-04_05-06-07_123456_89")
    monkeypatch.setattr("ray.get_runtime_context", lambda: session)
    caplog.set_level(logging.INFO, "advbench")
    supply.await_nodes(900)
    assert len(slept) == len(counts) - 1
    assert all(part in message for part, message in zip(said, caplog.messages, strict=True))


def test_every_machine_on_premises_gets_work():
    from ray.autoscaler._private.resource_demand_scheduler import _add_min_workers_nodes

    config = on_premises()
    assert started("head")[0] == "0"
    kinds, kind = config["available_node_types"], config["head_node_type"]
    *_, added = _add_min_workers_nodes([], {kind: 1}, kinds, config["max_workers"], kind, [], None)
    assert added == {kind: 3}


def test_no_later_ray_is_allowed_than_the_tested_one():
    import ray

    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (allowed,) = [found.specifier for found in map(Requirement, dependencies) if found.name == "ray"]
    major, minor, _ = ray.__version__.split(".")
    assert ray.__version__ in allowed and f"{major}.{int(minor) + 1}" not in allowed
