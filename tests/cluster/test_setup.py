"""The cluster files' set-up commands, in a clean home. This takes minutes, gigabytes and a package index."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from machines import copy_checkout, make_home
from support import ROOT


@pytest.fixture
def home(tmp_path):
    yield make_home(tmp_path / "home")
    shutil.rmtree(tmp_path / "home")


def test_the_set_up_gives_a_new_login_all_that_a_node_needs(home):
    aws, on_premises = (yaml.safe_load((ROOT / f"{n}.yaml").read_text()) for n in ("cluster", "cluster-on-premises"))
    assert [line.removesuffix(" boto3") for line in aws["setup_commands"]] == on_premises["setup_commands"]
    copy_checkout(home / "advbench")
    environment = {key: value for key, value in os.environ.items() if key.upper().startswith(("PIP_", "HTTP", "SSL_"))}
    # Compiling every module would double the time.
    environment |= {"HOME": str(home), "PATH": f"{Path(sys.base_prefix, 'bin')}:{os.defpath}", "PIP_COMPILE": "0"}

    def run(command):
        shell = ["bash", "-i", "-c", command]
        return subprocess.check_output(shell, env=environment, cwd=home, text=True, start_new_session=True)

    for command in aws["setup_commands"]:
        run(command)
    shutil.rmtree(home / "advbench")
    assert run("command -v advbench ray").split() == [f"{home}/advbench-env/bin/{n}" for n in ("advbench", "ray")]
    assert "generat" in run("advbench list")
    assert f"ray=={run('ray --version').split()[-1]}" in (ROOT / "constraints.txt").read_text().split()
    needed = "advbench.distributed.training, advbench_tuning.search, ray.autoscaler._private.aws.node_provider"
    run(f"python -c 'import {needed}, ray.autoscaler._private.monitor'")
