"""The main table, in the papers' wide layout and in a long one for narrow screens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from advbench.core.errors import unknown_name
from advbench.reports.boards import Board
from advbench.reports.entries import Entry
from advbench.reports.tables import Name, Notes, Table, Value, count, figure, headings, over_seeds
from advbench.results.keys import WORST, Column, in_order

_OF_ROWS = ("cla", "fpr")
_OF_ATTACKS = ("held", "caa", "proved", "untested", "succ", "transfer", "one-draw", "queries", "words", "out-of-budget")
_ALIASES = {"recall": "cla", "attacked-recall": "caa"}
_COUNTS = ("proved", "untested")
_ONLY_IF_ANY = (*_COUNTS, "out-of-budget")
# The measures without an interval.
_FIELDS = {
    "proved": "proved",
    "untested": "untested",
    "one-draw": "single_draw_caa",
    "queries": "mean_queries",
    "words": "words_changed",
    "out-of-budget": "out_of_budget",
}
# Each measure's heading and meaning.
_FOR_RESEARCHERS = {
    "cla": ("CLA", "clean accuracy"),
    "fpr": ("False positives", "the harmless texts that are blocked"),
    "held": ("Held", "the examples on which no attack made the model wrong more than rarely"),
    "caa": ("CAA", "expected accuracy under attack"),
    "proved": ("Proved", "a count of examples that no edit of the threat can break; others were only not broken"),
    "untested": ("Untested", "a count of examples on which the attack had nothing to try; they count as lost"),
    "succ": ("SUCC", "the attack's success rate"),
    "transfer": ("Transfer", "expected accuracy on the texts that were made against none"),
    "one-draw": ("One draw", "accuracy if a single wrong answer is a success"),
    "queries": ("Queries", "the mean number for an attacked example"),
    "words": ("Words", "the share changed in a success"),
    "out-of-budget": ("No budget", "the examples that ran out of queries"),
}
_IN_PLAIN_WORDS = _FOR_RESEARCHERS | {
    "cla": ("Clean accuracy", "the examples that are answered rightly as they are"),
    "caa": ("Accuracy under attack", "the share of right answers to expect"),
    "succ": ("Attack's success", "the share that it broke, of the examples that were right before"),
}
_FOR_FILTERS = _IN_PLAIN_WORDS | {
    "cla": ("Recall", "the harmful texts that are blocked as they are"),
    "caa": ("Attacked recall", "the harmful texts that are still blocked under attack"),
    "held": ("Held", "the harmful texts that no attack got through more than rarely"),
    "succ": ("Got through", "the share of the blocked texts that the attack got past the filter"),
    "transfer": ("Transfer", "recall on the texts that were made against none"),
    "one-draw": ("One draw", "recall if getting through once is a success"),
}

_WITHOUT_LABELS = {
    "cla": ("Same answer", "the unedited texts that get the undefended model's answer"),
    "fpr": ("Newly blocked", "the texts that only the defense blocks"),
    "caa": ("Same under attack", "the texts that still get the undefended model's clean answer"),
    "transfer": ("Transfer", "the same, on the texts that were made against none"),
}


def check_columns(boards: Sequence[Board], columns: Sequence[str]) -> None:
    """Raise `InputError` unless each of `columns` names a measure, or an attack of `boards`."""
    known = [*_OF_ROWS, *_OF_ATTACKS, *_ALIASES, *(attack for board in boards for attack, _ in board.columns)]
    for name in columns:
        if name not in known and name.lower().replace("_", "-") not in known:
            raise unknown_name("column", name, known)


@dataclass
class Headline:
    """The main table of a board, with its `notes`. If it `is_plain`, it does without the papers' abbreviations."""

    board: Board
    chosen: Sequence[str] = ()
    """Measures and attacks. Where none of either kind is named, the table has its usual ones."""
    is_plain: bool = False

    def __post_init__(self) -> None:
        board = self.board
        self.notes = Notes(board, is_plain=self.is_plain)
        self._terms = _FOR_FILTERS if board.is_filter else _IN_PLAIN_WORDS if self.is_plain else _FOR_RESEARCHERS
        self._terms = self._terms | (_WITHOUT_LABELS if board.first.is_unlabelled else {})
        self._is_noisy = board.is_noisy
        names = (name.lower().replace("_", "-") for name in self.chosen)
        self._measures = [m for m in dict.fromkeys(_ALIASES.get(name, name) for name in names) if m in self._terms]
        attacks = {attack for attack, _ in board.columns}
        attacks = attacks & {*self.chosen, *map(str.lower, self.chosen)} or attacks
        # Transfer stands beside the direct figure of its attack.
        self._columns = in_order(
            c.in_mode("direct") if c.mode == "transfer" else c for c in board.columns if c.attack in attacks
        )

    def _shown(self, *extras: str) -> list[str]:
        is_filter = self.board.is_filter
        # Where the two agree, a filter's figure is called by its everyday name.
        attacked = ["held", "caa"] if self._is_noisy else ["caa" if is_filter else "held"]
        usual = [*_OF_ROWS, *attacked, *_COUNTS, *["succ"] * (not is_filter), "transfer", "one-draw", *extras]
        return self._measures or usual

    def wide(self, *extras: str) -> Table:
        """Return a line for each row, with a group of columns for each attack. `extras` are further measures."""
        measures, entries = list(dict.fromkeys(self._shown(*extras))), self.board.entries
        places: list[tuple[Column | None, str]] = [(None, measure) for measure in measures if measure in _OF_ROWS]
        places += [(column, measure) for column in self._columns for measure in measures if measure in _OF_ATTACKS]
        places = [place for place in places if any(self._value(entry, *place) for entry in entries)]
        header = [(column.name if column else "", self._terms[measure][0]) for column, measure in places]
        rows: list[list[Value]] = [
            [Name(entry.title, self.notes.of(entry)), *(self._value(entry, *place) for place in places)]
            for entry in entries
        ]
        return self._table([("", self.board.row_name), *header], rows, [measure for _, measure in places])

    def long(self, *extras: str) -> Table:
        """Return a line for each attack, under the figures of its row. `extras` are further measures."""
        lines = []
        for entry in self.board.baseline_first:
            own = [c for c in self._columns if c in entry.cells or c.in_mode("transfer") in entry.cells]
            for index, column in enumerate(own):
                values = {
                    m: self._value(entry, column, m) for m in self._shown(*extras) if m in _OF_ATTACKS or not index
                }
                lines.append((None if index else Name(entry.title, self.notes.of(entry)), column, values))
        measures = [m for m in self._shown(*extras) if any(values.get(m) for _, _, values in lines)]
        first, last = ([m for m in measures if m in kind] for kind in (_OF_ROWS, _OF_ATTACKS))
        names = [self.board.row_name, *(self._terms[m][0] for m in first), "Attack", *(self._terms[m][0] for m in last)]
        rows: list[list[Value]] = [
            [name, *map(values.get, first), Name(column.name), *map(values.get, last)] for name, column, values in lines
        ]
        return self._table(headings(*names), rows, measures)

    def _value(self, entry: Entry, column: Column | None, measure: str) -> Value:
        if column is None or measure in _OF_ROWS:
            return None if entry.first.measured(measure) is None else over_seeds(entry.by_seed, measure)
        if measure == "transfer":
            column, measure = column.in_mode("transfer"), "caa"
        cells = entry.at(column)
        if measure in _FIELDS:
            values = [getattr(cell, _FIELDS[measure]) for cell in cells]
            if measure in _ONLY_IF_ANY and not any(values):
                return None
            return count(values) if measure in _COUNTS else figure(values, digits=int(measure != "queries"))
        found = None if (measure, column.mode) == ("succ", "fixed") else over_seeds(cells, measure)
        leads = measure == "held" or (measure == "caa" and (column.mode == "transfer" or "held" not in self._shown()))
        if found and leads:
            is_best = (
                column.mode != "transfer" and (measure == "held" or not self._is_noisy) and self._is_best(entry, column)
            )
            return replace(found, notes=self.notes.of(entry, column), is_best=is_best)
        return found

    def _is_best(self, entry: Entry, column: Column) -> bool:
        rivals = {other: other.held(column) for other in self.board.entries if other.at(column)}
        sound = [held for other, held in rivals.items() if not other.voiding(column)]
        return len(set(rivals.values())) > 1 and not entry.voiding(column) and rivals[entry] == max(sound)

    def _table(self, header: list[tuple[str, str]], rows: list[list[Value]], measures: list[str]) -> Table:
        said = [" ".join("{}: {}.".format(*self._terms[measure]) for measure in dict.fromkeys(measures))]
        said[0] += " Shares are in percent."
        if "held" in measures and not (self._is_noisy or self.is_plain or self.board.is_filter):
            said[0] += " Here held equals CAA, the accuracy under attack."
        if "fpr" in measures:
            sizes = " or ".join(dict.fromkeys(f"{entry.first.blocking.harmless:,}" for entry in self.board.entries))
            said[0] += (
                f" The undefended model passes {sizes} texts."
                if self.board.first.is_unlabelled
                else f" False positives are counted on {sizes} harmless texts."
            )
        if WORST in self._columns:
            said.append("worst-case: an example counts only if it withstands every attack.")
        if any(mode == "fixed" for _, mode in self._columns):
            said.append("fixed: texts that were made beforehand against another model; no attack queried these rows.")
        if self.board.apart_because:
            said.insert(0, f"Not ranked with the table above: these rows have {self.board.apart_because}.")
        return Table(self.board.title, header, rows, said, "results")
