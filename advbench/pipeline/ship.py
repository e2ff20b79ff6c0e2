"""`advbench ship`: one defended model, in a folder that advbench-runtime loads."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from advbench.config.request import make_request
from advbench.core.errors import InputError
from advbench.core.registry import CONTROL, DEFENSES
from advbench.deploy.exporting import check_shipped, write_shipped
from advbench.deploy.shipped import is_shipped
from advbench.messages.progress import log
from advbench.pipeline.plan import Plan, make_plan
from advbench.pipeline.row import PlannedRow
from advbench.pipeline.train import building
from advbench.training.history import TRAINED_ON_FILE
from advbench_runtime import shipped

_CHECKED = 50
"""So many of the sample, and as many harmless rows, are put to the shipped folder."""


def ship(flags: Mapping[str, Any]) -> Path:
    """Do what `advbench ship` does with these `flags`, and return the folder that the runtime loads."""
    plan = make_plan(make_request(flags), purpose="ship")
    row = _only_row(plan)
    with building(plan, row) as built:
        folder = built.work / "shipped"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        links = [link for link in built.links if DEFENSES.name_of(type(link.defense)) != CONTROL]
        facts = {"label_names": row.info.label_names, "columns": row.data.dataset.columns, "clean": built.clean}
        write_shipped(folder, built.victim, links, facts)
        (folder / TRAINED_ON_FILE).write_text("\n".join(sorted(row.trained_on)), encoding="utf-8")
        examples = *row.data.sample[:_CHECKED], *row.data.harmless[:_CHECKED]
        count = check_shipped(folder, built.victim, [example.texts for example in examples])
        folder.replace(built.out)
    log.info("The folder gives the measured verdicts on %d texts.", count)
    if shipped.read_manifest(built.out)["transformer"]:
        log.info("Load it with advbench_runtime.load(%r).", str(plan.options.out))
    else:
        log.info(
            "It holds no model. Load it with advbench_runtime.load(%r, model=YOUR_FUNCTION).", str(plan.options.out)
        )
    return built.out


def _only_row(plan: Plan) -> PlannedRow:
    rows, manifest = plan.rows, plan.rows[0].model.manifest
    if manifest and is_shipped(manifest.folder):
        raise InputError(f"'{manifest.folder}' is shipped already. Give --model what it was made from.")
    if manifest:
        # A plan has a model folder's own defense beside those that were asked for.
        rows = [row for row in rows if (row.name == manifest.name) == (plan.options.defense is None)] or rows
    if len(rows) != 1:
        raise InputError(
            f"That would be {len(rows)} models. Give one defense, data set, seed and value of each setting."
        )
    (row,) = rows
    if any(DEFENSES.name_of(type(defense)) not in (CONTROL, *shipped.DEFENSES) for defense in row.defenses):
        raise InputError(
            f"'{row.name}' cannot be shipped. Give --defense one of {', '.join(shipped.DEFENSES)} or {CONTROL}, "
            "or use `advbench train`, whose folder needs advbench."
        )
    is_from_earlier = manifest and row.planned.is_shipped and not (manifest.folder / TRAINED_ON_FILE).is_file()
    if is_from_earlier and (row.statistics or any(front.statistics for front in row.fronts)):
        raise InputError(
            f"'{row.model.name}' is from an earlier release, and lists rare words of its training texts. Train it anew."
        )
    return row
