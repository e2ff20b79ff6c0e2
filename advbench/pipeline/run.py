"""The main job, from top to bottom: request, plan, check, run, results."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

from advbench.config.request import make_requests
from advbench.core.errors import InputError
from advbench.core.files import write_json
from advbench.messages.progress import log
from advbench.models.black_box.model import CallsSpent
from advbench.pipeline.announce import announce
from advbench.pipeline.check import Checked, check
from advbench.pipeline.executor import LocalExecutor, open_executor
from advbench.pipeline.gating import check_gate
from advbench.pipeline.mlflow_store import making_store
from advbench.pipeline.plan import Plan, make_plan
from advbench.pipeline.reuse import Review, review, say_what_is_reused
from advbench.pipeline.schedule import Schedule
from advbench.reports.results import Results
from advbench.results import tracking
from advbench.results.cell import Cell
from advbench.results.folder import MODELS, read_folder, read_marker
from advbench.results.gate import GATE_FILE, store_checks
from advbench.results.store import Store
from advbench.results.stored import StoredRow
from advbench.results.summary import summarize

SUMMARY_FILE = "cells.json"


def run(flags: Mapping[str, Any]) -> Results:
    """Do what `advbench run` does with these `flags`, and return the cells with the gate's verdict.

    A config's parts each get a result folder inside --out, and share its trained models. All are checked first.
    """
    plans = [make_plan(request) for request in make_requests(flags)]
    for plan in plans:
        check_gate(plan)
    out = plans[0].options.out.expanduser().absolute()
    whole = Store(out)
    with _counting_texts(plans):
        reviews = [review(plan, Store(out / plan.part) if plan.part else whole, out / MODELS) for plan in plans]
        is_slow_to_start = any(found.has_work for found in reviews)
        with making_store() if is_slow_to_start and plans[0].settings.mlflow else nullcontext():
            checks = [check(plan) if found.has_work else None for plan, found in zip(plans, reviews, strict=True)]
        whole.mark()
        (out / GATE_FILE).unlink(missing_ok=True)
        for found in reviews:
            with found.store.writing():
                found.set_aside()
        tables = [_fill(*steps, out) for steps in zip(plans, reviews, checks, strict=True)]
    verdicts = [v for plan, cells in zip(plans, tables, strict=True) if plan.gate for v in plan.gate.checks(cells)]
    if verdicts:
        store_checks(out, verdicts)
    return Results(chain.from_iterable(tables), verdicts)


def _fill(plan: Plan, found: Review, checked: Checked | None, out: Path) -> list[Cell]:
    store, models = found.store, out / MODELS
    say_what_is_reused(plan, store)
    if checked:
        announce(plan, checked, models)
    with store.writing():
        with open_executor(plan) if checked else nullcontext(LocalExecutor()) as executor:
            rows = Schedule(plan, store, models, executor).fill()
        stored = summarize(read_folder(store.folder), plan.part)
        write_json(store.folder / SUMMARY_FILE, [cell.as_dict() for cell in stored])
        cells = summarize(rows, plan.part)
        if plan.settings.mlflow:
            _track(f"{out.name}/{plan.part}" if plan.part else out.name, store.folder, cells, rows)
    sent = {name: model.sent for name, model in plan.models.items() if model.is_remote}
    return [cell.changed(texts_sent=sent.get(cell.model)) for cell in cells]


@contextmanager
def _counting_texts(plans: list[Plan]) -> Iterator[None]:
    try:
        yield
    except CallsSpent as spent:
        raise InputError(f"{spent} The finished records are kept: raise max_calls, and run again to go on.") from None
    finally:
        for name, model in (item for plan in plans for item in plan.models.items()):
            if model.is_remote:
                log.info("Sent %s texts to %s, with probes and retries.", f"{model.sent:,}", name)


def _track(name: str, folder: Path, cells: list[Cell], rows: list[StoredRow]) -> None:
    with tracking.tolerating_failure():
        tracking.Tracker(name, str(read_marker(folder).get("id", name))).log_cells(cells, rows)
