"""What to do about a board: which measured row to use, and what to try against what still gets past that one."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from math import inf
from statistics import fmean

from advbench.reports import commands
from advbench.reports.boards import Board
from advbench.reports.comparison import are_unequal
from advbench.reports.entries import Entry
from advbench.reports.losses import lost
from advbench.reports.paired import UNLIKELY, Change, attacked_change, clean_change, false_positive_change
from advbench.reports.tables import listed, spelled_out
from advbench.results.parts import FilterScores

_SWAP_WORDS = ("synonyms", "textfooler", "bert-attack", "pwws", "bae", "semattack")
_INCLUDE_NORMALIZE = {"normalize", "spellcheck", "steady", "guard"}
_NOTABLE_POINTS = 10
_ROUND_DOWN = Context(prec=1, rounding=ROUND_FLOOR)


@dataclass(frozen=True)
class Step:
    """One piece of advice, perhaps with a command that carries it out."""

    title: str
    text: str
    command: commands.Command | None = None
    points: float = 0
    """The share of the texts that it is about, in percent."""


def steps(board: Board) -> list[Step]:
    """Return what to do, the largest loss first. Every row but the baseline gets a yes or a no."""
    findings = {finding.code: spelled_out(finding, board.is_filter) for finding in board.subject.voiding()}
    found = [Step("First mend the test", f"{each.evidence} {each.remedy}", points=inf) for each in findings.values()]
    kept = chosen(board)
    found += [] if kept is board.baseline else [_approval(board, kept)]
    refusals = [_refusal(board, entry, kept) for entry in board.entries if entry not in (board.baseline, kept)]
    if not kept.does_its_task:
        return found + refusals
    found += [*_against_misses(board, kept), *_against_attacks(board, kept)]
    return [*sorted(found, key=lambda step: -step.points), *refusals, *_own_training(kept)]


def chosen(board: Board) -> Entry:
    """Return the best row that was shown to be better than the baseline, or else the baseline."""
    others = (entry for entry in board.entries if entry is not board.baseline)
    return next((entry for entry in others if not _objection(board, entry)), board.baseline)


def _objection(board: Board, entry: Entry) -> str | None:
    """A row must hold more texts than the baseline, and lose nothing, both beyond luck."""
    if voiding := entry.voiding():
        return f"Its figures show nothing. {spelled_out(voiding[0], board.is_filter).evidence}"
    words, attacked = board.wording, _attacked_changes(board, entry)
    if blocked := _blocks_more(board, entry):
        return f"It blocks more of everything. {words.false_positives}: {blocked}."
    clean = clean_change(board.baseline, entry)
    is_costly = any(finding.code == "clean-accuracy-cost" for finding, _ in entry.findings)
    if clean.points < 0 and (is_costly or not clean.may_be_luck()):
        return f"It does worse with no attack. {words.clean}: {clean}."
    if not attacked:
        return "It shares no direct attack with the baseline, so no gain was shown."
    if not (beyond_luck := _beyond_luck(attacked)):
        name, change = max(attacked.items(), key=lambda item: item[1].points)
        if change.points <= 0:
            return "No more texts hold under any attack."
        return f"Its largest gain may be luck: under {name}, the share that holds goes {change}. More texts would tell."
    name, change = min(beyond_luck.items(), key=lambda item: item[1].points)
    return f"Under {name}, the share that holds falls {change}." if change.points < 0 else None


def _blocks_more(board: Board, entry: Entry) -> Change | None:
    change = false_positive_change(board.baseline, entry)
    return change if change and are_unequal(change.before, change.after) and not change.may_be_luck() else None


def _refusal(board: Board, entry: Entry, kept: Entry) -> Step:
    text, command = _objection(board, entry) or f"It helps, but {kept.title} ranks higher.", None
    if entry.origin == board.baseline.origin and (blocked := _blocks_more(board, entry)):
        command = commands.at_equal_false_positives(entry, blocked.before)
    return Step(f"Use {entry.title}? No", text, command)


def _attacked_changes(board: Board, entry: Entry) -> dict[str, Change]:
    """By the attacks that queried both rows, the worst case first."""
    shared = [column for column in entry.columns if column in board.baseline.cells]
    columns = [column for mode in ("both", "direct") for column in shared if column.mode == mode]
    names = ("attack" if column.mode == "both" else column.name for column in columns)
    return {name: attacked_change(board.baseline, entry, [c]) for name, c in zip(names, columns, strict=True)}


def _beyond_luck(changes: dict[str, Change]) -> dict[str, Change]:
    """The first is the main test. The others share one allowance for luck, since there may be many."""
    shares = [1, *[len(changes) - 1] * (len(changes) - 1)]
    tests = zip(changes.items(), shares, strict=True)
    return {name: change for (name, change), share in tests if not change.may_be_luck(UNLIKELY / share)}


def _approval(board: Board, entry: Entry) -> Step:
    name, change = next(iter(_beyond_luck(_attacked_changes(board, entry)).items()))
    text = f"Under {name}, the share that holds rises {change}, which is unlikely to be luck."
    return Step(f"Use {entry.title}? Yes", text, None if entry.is_control else commands.shipping(entry), change.points)


def _against_misses(board: Board, entry: Entry) -> Iterator[Step]:
    first, missed = entry.first, 100 - entry.cla
    is_minor = missed < min(_NOTABLE_POINTS, lost(entry, entry.weakest) - missed)
    if not missed or is_minor or first.is_unlabelled:
        return
    what = "harmful texts get through" if board.is_filter else "answers are wrong"
    text = f"{missed:.1f}% of the {what} with no edit."
    if first.blocking.scores and (
        threshold := _lower_threshold(first.blocking.scores, first.figures.cla, first.blocking.fpr or 0)
    ):
        recall, fpr = (
            _share_from(threshold, scores) for scores in (first.blocking.scores.harmful, first.blocking.scores.harmless)
        )
        text += f" Recall would go from {first.figures.cla:.1f}% to about {recall:.1f}%, "
        text += f"and false positives from {first.blocking.fpr:.1f}% to {fpr:.1f}%."
        # A cure that got a no may do better at this threshold, and the run measures the bare filter beside it.
        is_cure = entry.is_control and board.subject.origin == entry.origin
        defenses = (board.subject if is_cure else entry).defenses
        command = commands.measuring(entry, "threshold", defenses, threshold=threshold, at_fpr=None)
        yield Step(f"Lower the threshold to {threshold:g}", text, command, missed)
    else:
        why = " A lower threshold would block too many harmless texts." if first.blocking.scores else ""
        yield Step("Train on more texts like these", f"{text} No defense mends that.{why}", points=missed)


def _lower_threshold(scores: FilterScores, recall: float, fpr: float) -> float | None:
    """The highest round one that catches the most, while false positives at most double, or rise by one point."""
    rounded = {float(_ROUND_DOWN.create_decimal(repr(score))) for score in scores.harmful}
    allowed = [each for each in rounded - {0, 1} if _share_from(each, scores.harmless) <= max(2 * fpr, fpr + 1)]
    best = max(allowed, key=lambda each: (_share_from(each, scores.harmful), each), default=None)
    return best if best and _share_from(best, scores.harmful) > recall + 1e-9 else None


def _share_from(threshold: float, scores: list[float]) -> float:
    return 100 * fmean(score >= threshold for score in scores)


def _against_attacks(board: Board, entry: Entry) -> Iterator[Step]:
    """Every remedy keeps the user's model, and none is offered that the board has measured on it."""
    first, losses = entry.first, _losses(entry)
    # A cascade's stage has no cell, and is never swept.
    plugins = {attack: attack for attack in losses} | {
        cell.attack: cell.setup.attack_plugin for cell in entry.all_cells
    }
    tried = {name for other in board.entries if other.origin == entry.origin for name in other.defenses}

    def attempt(defense: str, attacks: list[str], text: str, **changes: object) -> Iterator[Step]:
        if attacks and defense not in tried:
            command = commands.measuring(entry, defense, {defense: {}}, **changes)
            yield Step(f"Try {defense} against {listed(attacks)}", text, command, max(map(losses.pop, attacks)))

    if board.is_filter:
        text = "It stands before the filter, needs no training and is calibrated to keep its false positives. "
        text += "It costs latency, since it may ask the filter several times."
        yield from attempt("guard", [attack for attack in losses if not plugins[attack].startswith(_SWAP_WORDS)], text)
    elif not tried & _INCLUDE_NORMALIZE:
        text = "It undoes disguises before the model reads a text, and needs no training."
        yield from attempt("normalize", [attack for attack in losses if plugins[attack] == "disguises"], text)
    has_data = not first.is_unlabelled and (
        first.setup.data["train"]["size"] or first.setup.data["evaluation_split"] == "all"
    )
    if has_data and first.victim.given.get("can_retrain", first.cost.train_seconds is not None):
        is_threat = any(cell.breakdown.curve for cell in entry.all_cells if cell.attack in losses)
        text = "It trains your model's own weights on attacked texts too. That takes time, and may cost clean accuracy."
        yield from attempt("steady" if is_threat else "adversarial-training", list(losses), text, no_train=False)


def _losses(entry: Entry) -> dict[str, float]:
    """The attacks that broke anything, the strongest first, each with the share of the sample that it broke."""
    losses: dict[str, float] = {}
    for cell in entry.all_cells:
        own = [(cell.attack, cell.tally.outcomes["broken"])] if cell.mode in ("direct", "fixed") else []
        for attack, broke in [(stage["attack"], stage["broke"]) for stage in cell.breakdown.stages or ()] or own:
            losses[attack] = max(losses.get(attack, 0), 100 * broke / cell.tally.n)
    return {attack: losses[attack] for attack in sorted(losses, key=lambda name: -losses[name]) if losses[attack]}


def _own_training(entry: Entry) -> Iterator[Step]:
    if any(cell.tally.outcomes["broken"] for cell in entry.all_cells if cell.column.is_queried):
        text = "Add the texts that got through to your own training data, and measure the new model on other texts."
        yield Step("Train on what got through", text, commands.exporting(entry))
