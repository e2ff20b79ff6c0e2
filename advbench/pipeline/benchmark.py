"""The main job."""

from pathlib import Path

from advbench.core.files import write_json
from advbench.pipeline.executor import LocalExecutor, open_executor
from advbench.pipeline.grid import Grid, has_work
from advbench.pipeline.plan import Plan
from advbench.results import tracking
from advbench.results.cell import Cell
from advbench.results.folder import MODELS, read_folder, read_marker
from advbench.results.store import Store
from advbench.results.stored import StoredRow
from advbench.results.summary import summarize

SUMMARY_FILE = "cells.json"


def run_plan(plan: Plan) -> list[Cell]:
    out = plan.options.out.expanduser().absolute()
    store, models = Store(out), out / MODELS
    is_needed = has_work(plan, store)
    if is_needed:
        prepare(plan, models)
    with store.writing():
        if is_needed:
            with open_executor(plan.options, plan.settings, plan.plugin_modules) as executor:
                rows = Grid(plan, store, models, executor).fill()
        else:
            rows = Grid(plan, store, models, LocalExecutor()).fill()
        write_json(out / SUMMARY_FILE, [cell.as_dict() for cell in summarize(read_folder(out))])
        cells = summarize(rows)
        if plan.settings.mlflow:
            _track(out, cells, rows)
    return cells


def prepare(plan: Plan, models: Path) -> None:
    """These import torch and TextAttack, which a run that finds all its results stored never pays for."""
    if plan.options.address:
        from advbench.distributed.cluster import require_answer

        require_answer(plan.options.address)
    from advbench.pipeline.briefing import brief
    from advbench.pipeline.checks import check_plan

    check_plan(plan)
    brief(plan, models)


def _track(out: Path, cells: list[Cell], rows: list[StoredRow]) -> None:
    with tracking.tolerating_failure():
        tracking.Tracker(out.name, str(read_marker(out).get("id", out.name))).log_cells(cells, rows)
