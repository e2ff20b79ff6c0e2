import json
import subprocess
import tomllib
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


def test_every_machine_on_premises_gets_work(tmp_path):
    from ray.autoscaler._private.resource_demand_scheduler import _add_min_workers_nodes
    from ray.autoscaler._private.util import prepare_config, with_envs

    config = read("cluster-on-premises.yaml")
    config["provider"]["worker_ips"] = ["first", "second", "third"]
    config = prepare_config(config)
    (ray := Path("advbench-env/bin/ray")).parent.mkdir(parents=True)
    ray.write_text("#!/bin/sh\necho $RAY_enable_autoscaler_v2\n")
    ray.chmod(0o755)
    # This is what `ray up` makes of the command.
    (command,) = with_envs(config["head_start_ray_commands"], {"RAY_enable_autoscaler_v2": "1"})
    assert subprocess.check_output(command, shell=True, env={"HOME": str(tmp_path)}) == b"0\n"
    kinds, kind = config["available_node_types"], config["head_node_type"]
    *_, added = _add_min_workers_nodes([], {kind: 1}, kinds, config["max_workers"], kind, [], None)
    assert added == {kind: 3}


def test_no_later_ray_is_allowed_than_the_tested_one():
    import ray

    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (allowed,) = [found.specifier for found in map(Requirement, dependencies) if found.name == "ray"]
    major, minor, _ = ray.__version__.split(".")
    assert ray.__version__ in allowed and f"{major}.{int(minor) + 1}" not in allowed
