"""The commands that train and attack."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

import advbench
from advbench.cli.options import Json, with_flags
from advbench.cli.output import BELOW_THRESHOLD, FAILED, console, say


@with_flags("run")
def run(*, as_json: Json = False, **flags: Any) -> None:
    """Train defenses, attack them, and print the table. Run it again to resume. A gate that fails exits with 3."""
    from advbench.reports.rendering import render
    from advbench.reports.terminal import print_run
    from advbench.results.gate import never_answered

    # Plugins and users' models may print.
    with redirect_stdout(sys.stderr):
        results = advbench.run(**flags)
    if as_json:
        print(render(results, "json"), end="")
    else:
        print_run(console(), results)
    if failed := never_answered(results):
        say(f"Error: {failed}")
        raise Exit(FAILED)
    if reasons := [reason for check in results.checks for reason in check.failures]:
        for reason in reasons:
            say(f"The gate fails: {reason}")
        raise Exit(BELOW_THRESHOLD)
    if results.checks:
        say("The gate passes.")


@with_flags("train")
def train(*, out: Annotated[Path, Option(metavar="DIR", help="The model folder to write.")], **flags: Any) -> None:
    """Train one defended model, and write a folder that can be deployed."""
    with redirect_stdout(sys.stderr):
        folder = advbench.train(out=out, **flags)
    print(folder)


@with_flags("ship")
def ship(*, out: Annotated[Path, Option(metavar="DIR", help="The shipped folder to write.")], **flags: Any) -> None:
    """Write a defended model as a folder that runs without advbench or torch."""
    with redirect_stdout(sys.stderr):
        folder = advbench.ship(out=out, **flags)
    print(folder)


@with_flags("tune")
def tune(*, as_json: Json = False, **flags: Any) -> None:
    """Search a defense's parameters on validation data, and write the best as a config."""
    from advbench_tuning.outcome import print_outcome

    with redirect_stdout(sys.stderr):
        result = advbench.tune(**flags)
    print_outcome(console(), result, as_json)
    if result.best is None:
        say(" ".join(f"{finding.evidence} {finding.remedy}" for finding in result.findings))
        raise Exit(BELOW_THRESHOLD)
