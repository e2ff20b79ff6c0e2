"""The stored formats, and all that turns what an earlier release stored into today's shape as it is read.

No other module knows of an earlier format. A plugin migrates its own parameters, with `Defense.restore_parameters`.
"""

from dataclasses import dataclass
from typing import Any

from advbench.core.errors import InputError
from advbench.core.types import Mode, Record

Values = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """A kind of thing that users store, and the version of it that is written."""

    version: int

    def require(self, found: object, place: object) -> None:
        """Raise `InputError` unless `found`, the version that `place` states, is one that can be read."""
        if str(found) not in map(str, range(1, self.version + 1)):
            raise InputError(f"'{place}' has format {found}; this advbench reads up to {self.version}. Upgrade it.")


RESULT_FOLDER = Format(3)
MODEL_FOLDER = Format(2)
SEARCH_FOLDER = Format(1)
CONFIG = Format(1)

STORED_CLASS_NAMES = {
    "AdversarialAugmentation": "OwnAttacks",
    "ContextualizedAscent": "Contextual",
    "InformationBottleneck": "Informed",
    "NoiseConsistency": "Steady",
    "RewriterTraining": "Correcting",
    "TaskDrivenChild": "InformedChild",
    "TaskFreeChild": "RandomChild",
}
"""Built-in objectives whose trained models are stored under a digest of another name."""


def migrate_row(values: Values) -> Values:
    """Return the content of a row.json, with what formats 2 and 3 added."""
    name, _, sweep = values["info"]["defense"].partition("[")
    given = {"defenses": {name: values["info"]["parameters"] if sweep else {}}}
    added: Values = {"calibration": None, "threshold": None, "unfinished": [], "stopped_after": None}
    return added | values | {"info": {"given": given} | values["info"]}


def migrate_cell(info: Values) -> Values:
    """Return the `info` of a cell.json, with what format 3 added."""
    return {"plugin": info["attack"].partition("[")[0]} | info


def suite_as_given(name: str) -> str:
    """Return the --attack behind a suite's stored `name`, such as audit-1, for a row that did not store its flags."""
    return name.partition("[")[0].rpartition("-")[0]


def migrate_record(values: Values) -> Values:
    """Return a Parquet row, with the columns that formats 2 and 3 added."""
    return {"margin": None, "exact_to": 0, "proved": False, "edits": [], "tricks": [], "provenance": None} | values


def migrate_manifest(values: Values) -> Values:
    """Return a model folder's manifest, with what format 2 added."""
    *before, defense = ({"pickled": False} | link for link in (*values.get("before", ()), values["defense"]))
    return {"harmful": [], "threshold": None} | values | {"before": before, "defense": defense}


def migrate_checkpoint(state: Values) -> Values:
    """Return the state of an interrupted training. One of format 1 had a single phase, and no memory."""
    return {"phase": 0, "finished": {}, "train": [], "memory": {}} | state


def may_be_untested(record: Record, mode: Mode) -> bool:
    """Format 1 has an example on which nothing was tried as a survivor. Return whether `record` could be one."""
    if record.provenance is not None or not record.outcome.held or record.perturbed != record.original:
        return False
    # The clean text and a probe for each word come before the first candidate.
    return mode == "transfer" or (mode == "direct" and record.queries <= record.words + 1)
