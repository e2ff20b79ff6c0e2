import pytest
import yaml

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


def test_aws_nodes_get_no_default_rights_or_ports():
    config = read("cluster.yaml")
    head, gpu = (config["available_node_types"][name] for name in ("head", "gpu"))
    assert all(node["node_config"]["SecurityGroupIds"] for node in (head, gpu))
    assert head["node_config"]["IamInstanceProfile"] and gpu["min_workers"] == 0
    # The schema lets a misspelt provider key pass.
    assert set(config["provider"]) == {"type", "region", "cache_stopped_nodes"}
