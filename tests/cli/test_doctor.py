"""`advbench doctor`, and the choice of device. A script stands in for nvidia-smi."""

import logging
import os
import re
from pathlib import Path

import pytest
import torch

from advbench import InputError
from advbench.cli import doctor
from advbench.models import devices
from support import ROOT

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040)."


@pytest.fixture
def idle_gpu(monkeypatch):
    program = Path("bin/nvidia-smi").absolute()
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho 'NVIDIA T4, 550.54'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    devices._best_device.cache_clear()
    yield
    devices._best_device.cache_clear()


def statuses(ran):
    return {line[7:].partition(": ")[0]: line[:7].strip() for line in ran.out.splitlines()}


def test_doctor_tells_what_is_ready_absent_and_broken(cli, tiny):
    Path("empty").mkdir()
    found = statuses(cli("doctor", "--model", tiny.folder, "--model", "empty", "--model", "nobody/nothing", code=1))
    assert [name for name, status in found.items() if status == "FAILED"] == ["model empty"]
    assert found["model nobody/nothing"] == "absent"
    assert {found[name] for name in ("versions", "plugins", "attacks", f"model {tiny.folder}")} == {"ok"}


@pytest.mark.parametrize(
    ("built_for", "failure", "visible", "expected"),
    [
        (None, None, None, "Install a CUDA build"),
        ("13.0", OLD_DRIVER, None, f"a driver for CUDA 13.0 (RuntimeError: {OLD_DRIVER}). Update the driver"),
        ("13.0", OLD_DRIVER, "0", "Update the driver"),
        ("13.0", "No CUDA GPUs are available", "", "CUDA_VISIBLE_DEVICES='' hides it"),
    ],
)
def test_why_a_gpu_is_not_used(idle_gpu, cli, monkeypatch, caplog, built_for, failure, visible, expected):
    def fail():
        raise RuntimeError(failure)

    monkeypatch.setattr(torch.version, "cuda", built_for)
    monkeypatch.setattr(torch.cuda, "init", fail)
    # With an old driver, torch still counts the GPU.
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with caplog.at_level(logging.WARNING):
        assert devices.choose_device("auto").type == "cpu"
    assert (expected in caplog.text) == (visible != "")
    with pytest.raises(InputError) as refusal:
        devices.choose_device("cuda")
    assert expected in str(refusal.value)

    for slow in ("_attacks", "_dataset", "_plugins"):
        monkeypatch.setattr(doctor, slow, lambda *_: "left out")
    ran = cli("doctor")
    assert statuses(ran)["device"] == "note" and "NVIDIA T4 (driver 550.54)" in ran.out and expected in ran.out


def test_auto_follows_the_device_of_the_run(monkeypatch):
    monkeypatch.setattr(devices, "_best_device", lambda: torch.device("cuda"))
    with devices.running_on("cpu"):
        assert devices.choose_device("auto").type == "cpu"
    assert devices.choose_device("auto").type == "cuda"


def test_the_version_is_the_newest_in_the_changelog(cli):
    newest = re.search(r"^## (.+)$", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"), re.M)[1]
    assert cli("--version").out == f"advbench {newest}\n"
