"""Figures from records."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, pstdev

from advbench.core.types import Outcome, Record
from advbench.core.words import align, word_spans

_Z = 1.959964
LEAST_SAMPLE = 10
Interval = tuple[float, float]


def sample_needed(percent: float) -> int:
    """Return the size of a sample in which one example is no more than `percent`. A limit of 0 is sized as one of 1."""
    return 1 if percent >= 100 else max(LEAST_SAMPLE, math.ceil(100 / (percent or 1) - 1e-9))


def wilson_interval(successes: float, trials: float) -> Interval:
    """Return Wilson's 95% interval in percent. For `successes` that are fractions, it errs on the wide side."""
    share, spread = min(max(successes / trials, 0), 1), _Z**2 / trials
    half_width = math.sqrt(spread * (share * (1 - share) + spread / 4))
    low, high = ((share + spread / 2 + sign * half_width) / (1 + spread) for sign in (-1, 1))
    return 100 * max(low, 0), 100 * min(high, 1)


def paired_interval(before: Sequence[float], after: Sequence[float]) -> Interval:
    """Return the 95% interval, in points, of the mean gain between two lists of shares for the same examples.

    It is Bonett and Price's: a gain and a loss are added, so that a few lucky examples do not pass for a sure gain.
    """
    gains = [*(new - old for old, new in zip(before, after, strict=True)), 1, -1]
    mean, half_width = fmean(gains), _Z * pstdev(gains) / math.sqrt(len(gains))
    return 100 * max(mean - half_width, -1), 100 * min(mean + half_width, 1)


def was_attacked(record: Record) -> bool:
    """Return whether the example of `record` was answered rightly when clean, and so had something to lose."""
    return record.outcome is not Outcome.MISCLASSIFIED and record.clean_accuracy > 0.5


def is_shown(record: Record) -> bool:
    """Return whether `record` held against a search that came to its end, and whose final text was put to the model."""
    return record.held and record.outcome is Outcome.SURVIVED and not record.rejected


def only_adds(record: Record) -> bool:
    """Return whether the edits of `record` add text and change none."""
    return bool(record.edits) and all(edit.start == edit.end for edit in record.edits)


def accuracy_within(record: Record, is_affordable: bool) -> float:
    """Return the accuracy of `record` under a tighter limit, within which its attack's text `is_affordable` or not."""
    return record.accuracy if is_affordable or not record.outcome.has_verdict else record.clean_accuracy


def accuracy_curve(records: Sequence[Record], budgets: Sequence[str]) -> dict[str, float] | None:
    """Return the accuracy of `records` for each of `budgets`, the numbers of words that the attacker may touch."""
    return {
        budget: 100 * fmean(accuracy_within(r, budget == "all" or r.words_changed <= int(budget)) for r in records)
        for budget in budgets
    } or None


def examples_by_trick(records: Sequence[Record]) -> tuple[Counter[str], Counter[str]]:
    """Return how many examples of `records` each trick broke alone, and how many have it in their smallest success."""
    fallen = [record for record in records if was_attacked(record) and record.outcome.has_verdict and not record.held]
    alone = {(trick, record.example_id) for record in records for trick in record.tricks}
    used = {(edit.trick, record.example_id) for record in fallen for edit in record.edits}
    return Counter(trick for trick, _ in alone), Counter(trick for trick, _ in used)


def successes_by_trick(records: Sequence[Record]) -> dict[str, dict[str, int]] | None:
    """Return `examples_by_trick` of `records` by each trick's name, the most effective first."""
    alone, used = examples_by_trick(records)
    tricks = sorted(alone | used, key=lambda trick: (-alone[trick], -used[trick], trick))
    return {trick: {"alone": alone[trick], "in_smallest": used[trick]} for trick in tricks} or None


def figures_by_class(records: Sequence[Record], label_names: Sequence[str]) -> dict[str, dict[str, float]]:
    """Return the count, CLA, CAA and held of `records` for each of `label_names` that they have."""
    groups = {name: [record for record in records if record.label == label] for label, name in enumerate(label_names)}
    return {
        name: {
            "n": len(group),
            "cla": 100 * fmean(record.clean_accuracy for record in group),
            "caa": 100 * fmean(record.accuracy for record in group),
            "held": 100 * fmean(record.held for record in group),
        }
        for name, group in groups.items()
        if group
    }


def lost_accuracy(records: Sequence[Record]) -> tuple[float, float]:
    """Return the accuracy that was taken from those `records` that have a verdict, and what there was to take."""
    attacked = [record for record in records if was_attacked(record) and record.outcome.has_verdict]
    clean = sum(record.clean_accuracy for record in attacked)
    return max(0.0, clean - sum(record.accuracy for record in attacked)), clean


def certified_accuracy(radii: Sequence[int] | None, n: int) -> list[float] | None:
    """Return the percentage of `n` examples whose `radii` reach each radius from 0. None without certificates."""
    if radii is None:
        return None
    return [100 * sum(radius >= least for radius in radii) / n for least in range(max(radii, default=0) + 1)]


def positive_f1(records: Sequence[Record]) -> float | None:
    """Return the F1 score of class 1 over `records`, in percent."""
    hits = sum(record.accuracy for record in records if record.label == 1)
    misses = sum(1 - record.accuracy for record in records)
    return 200 * hits / (2 * hits + misses) if hits or misses else None


def accuracy_by_method(records: Sequence[Record]) -> dict[str, dict[str, float]] | None:
    """Return the count and the CAA of a fixed set's `records` for each method that made them."""
    groups = defaultdict(list)
    for record in records:
        if record.method:
            groups[record.method].append(record.accuracy)
    return {method: {"n": len(group), "caa": 100 * fmean(group)} for method, group in sorted(groups.items())} or None


def detection_quality(records: Sequence[Record]) -> dict[str, float] | None:
    """Return how well a defense's suspects in `records` match the words that the attacks put there.

    It counts the words and punctuation of changed texts. None if those are all positive or all negative.
    """
    counts = {(changed, flagged): 0 for changed in (True, False) for flagged in (True, False)}
    for record in records:
        if record.suspects is None or record.original is None or record.original == record.perturbed:
            continue
        for field, (before, after) in enumerate(zip(record.original, record.perturbed, strict=True)):
            added = {span for edit in align(before, after) for span in edit.added}
            for start, end in word_spans(after, punctuation=True):
                flagged = any(s.field == field and s.start < end and start < s.end for s in record.suspects)
                counts[(start, end) in added, flagged] += 1
    tp, fn, fp, tn = counts.values()
    if not (tp + fn and fp + tn):
        return None
    weighted_f1 = sum((right + missed) * 2 * right / (2 * right + fp + fn) for right, missed in ((tp, fn), (tn, fp)))
    rates = {"recall": tp / (tp + fn), "fpr": fp / (fp + tn), "fnr": fn / (tp + fn)}
    rates["weighted_f1"] = weighted_f1 / sum(counts.values())
    return {"tp": tp, "fp": fp, "fn": fn, "tn": tn} | {name: 100 * rate for name, rate in rates.items()}
