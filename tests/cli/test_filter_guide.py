import re
import runpy
import shlex
from pathlib import Path

import pytest

import advbench
from support import ROOT, cell_of


@pytest.mark.slow
def test_the_filter_guide_goes_from_a_csv_to_a_shipped_filter(cli, capsys):
    page = (ROOT / "docs/filters.md").read_text()
    make_filter, serve = re.findall(r"```python\n(.*?)```", page, re.S)
    runpy.run_path(str(ROOT / "examples/make_messages.py"))
    exec(make_filter, {})
    commands = re.findall(r"^advbench (.+)$", page.replace("\\\n", " "), re.M)
    for command in commands:
        quietly = ["--set", "mlflow=false"] * command.startswith("run")
        cli(*shlex.split(command, comments=True), *quietly, code=3 if "exits with 3" in command else 0)
    assert len(commands) == 7 and 'failures="0"' in Path("gate.xml").read_text()
    for attack in ("typos", "disguises", "padding"):
        bare, guarded = (cell_of(advbench.read("guarded"), name, attack, "direct") for name in ("none", "guard"))
        assert guarded.held > bare.held and guarded.fpr <= bare.fpr
    exec(serve, {})
    assert capsys.readouterr().out == "True False\n"
