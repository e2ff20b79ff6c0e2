import re
import shlex
import shutil
from pathlib import Path

import pytest

import advbench
from advbench.testing import check_attack
from support import ROOT, review_rows, write_csv


@pytest.mark.slow
def test_the_guide_goes_from_a_classifier_to_a_gate(cli, tiny):
    """As written, on a tiny stand-in for the pre-trained encoder, which is too weak for the gate."""
    page = (ROOT / "docs/your-data.md").read_text()
    write_csv(Path("reviews.csv"), review_rows(80)[:60])
    write_csv(Path("held-out.csv"), review_rows(80)[60:])
    trained = advbench.train(dataset="reviews.csv", defense="none", model=tiny.folder, out="t", set={"mlflow": False})
    shutil.copytree(trained, "my-classifier", ignore=shutil.ignore_patterns("advbench-*"))
    Path("my_model.py").write_text(re.search(r"```python\n(# my_model.*?)```", page, re.S)[1])
    for command in re.findall(r"^advbench (.+)$", page, re.M):
        quietly = ["--set", "mlflow=false"] * command.startswith(("run", "train"))
        cli(*shlex.split(command), *quietly, code=3 if "--fail-under" in command else 0)
    assert {cell.model for cell in advbench.read("proof")} == {"my-classifier", "defended"}
    assert Path("report.html").exists() and Path("attacked.jsonl").exists()


@pytest.mark.slow
def test_the_documented_attack_keeps_the_contract():
    page = (ROOT / "docs/plugins.md").read_text()
    Path("my_attack.py").write_text(re.search(r"```python\n(# my_attack.*?)```", page, re.S)[1])
    check_attack("my_attack.py:Shout")
