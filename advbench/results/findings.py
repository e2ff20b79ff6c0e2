"""Warnings about a number. docs/findings.md gives each one's cause and remedy."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from advbench.core.migrations import may_be_untested
from advbench.core.types import Finding
from advbench.language.english import is_english
from advbench.results.cell import Cell
from advbench.results.stored import StoredRow
from advbench.results.worst_case import has_fallen

REMEDIES = {
    "unknown-outcomes": "Mend the cause or raise time_limit, and run again.",
    "stopped-early": "Run the same command without the gate to attack the rest.",
    "untested": "They count as lost unless they survived a wider threat. Use an attack that has edits for them.",
    "nothing-to-replay": "They count as lost in this transfer figure, and do not lower the worst case.",
    "wrong-language": "Its edits are English words. Use --attack typos,disguises,padding, which fit any language.",
    "unverified-survivors": "Run the same command again: only these examples are attacked anew.",
    "no-labels": "Harm that it misses as it stands is not counted. Add labels to measure that, and false alarms.",
    "one-class": "A constant answer would score 100. Add rows of another class.",
    "lopsided-classes": "The overall figure hides the rare class, so read the figures by class.",
    "outside-limits": "They count as survived, and fail a gate. Make the attack keep to its declared limits.",
    "out-of-budget": "Raise queries_per_word (and max_queries, if set), and see whether CAA falls.",
    "unparsed-replies": "Use a stronger model, or more shots.",
    "direct-weaker-than-transfer": "The search is being misled. Report the worst case, and run --attack audit.",
    "labels-only-stronger": "The scores mislead searches. Report the audit's worst case.",
    "flat-scores": "Return real scores, or rely on --attack audit, which includes a labels-only attack.",
    "saturated-scores": "Attacks that search on probabilities stall. Rely on --attack audit.",
    "undeclared-randomness": "It is scored over many draws. If that is not meant, put the model in eval mode.",
    "constant-predictions": "A constant answer cannot be attacked. Train longer, or check the labels.",
    "chance-accuracy": "Robustness means nothing at this accuracy. Train longer, or check the data.",
    "permuted-labels": "Check the order of the classes; --set label_map renames them.",
    "clean-accuracy-cost": "Weigh the gain under attack against this loss; advbench tune can hold a floor.",
    "truncation": "The model does not read the rest, so harm may hide there. --attack padding measures that.",
    "train-test-overlap": "Remove them from the training data: they inflate every figure.",
    "untrained-defense": "Leave out --no-train to measure the defense as published.",
}
# Differences of fewer examples than this are noise.
_FEW = 3
_LOPSIDED = 2.5


def _finding(code: str, evidence: str) -> Finding:
    return Finding(code, evidence, REMEDIES[code])


def of_cell(cell: Cell, row_cells: Sequence[Cell], english_only: bool) -> Iterator[Finding]:
    """Yield the findings about `cell`, whose row has `row_cells`, and whose attack may be for `english_only`."""
    if cell.tally.planned_n:
        reached = f"{cell.tally.n} of {cell.tally.planned_n}"
        evidence = f"The gate was sure to fail, so only the first {reached} examples were attacked."
        yield _finding("stopped-early", evidence)
    if cell.tally.errors:
        first = next(record.error for record in cell.records if record.outcome.unknown)
        low, high = cell.figures.caa_range
        evidence = (
            f"{cell.tally.errors} errors or time-outs count as lost, so CAA is {low:.1f} to {high:.1f}. First: {first}"
        )
        yield _finding("unknown-outcomes", evidence)
    if cell.tally.untested:
        what = "had no text made against none" if cell.mode == "transfer" else "gave the attack nothing to try"
        code = "nothing-to-replay" if cell.mode == "transfer" else "untested"
        yield _finding(code, f"{cell.tally.untested} of the {cell.tally.n} examples {what}.")
    if cell.mode == "direct" and (wider := [record.method for record in cell.records if record.method]):
        evidence = f"It has no edit for {len(wider)} examples that count as held, since they survived {wider[0]}."
        yield _finding("untested", evidence)
    if doubtful := sum(may_be_untested(record, cell.mode) for record in cell.records):
        evidence = f"advbench 0.1 stored {doubtful} survivors on which the attack may have had nothing to try."
        yield _finding("unverified-survivors", evidence)
    if english_only and not is_english(" ".join(text for record in cell.records for text in record.original or ())):
        yield _finding("wrong-language", f"{cell.attack} is for English, and these texts are not.")
    if rejected := [record.rejected for record in cell.records if record.rejected]:
        yield _finding("outside-limits", f"{len(rejected)} final texts were refused; the first for {rejected[0]}.")
    stopped = cell.tally.outcomes["out_of_budget"]
    held = stopped + cell.tally.outcomes["survived"]
    if stopped >= max(_FEW, held / 4) and cell.mode == "direct":
        yield _finding("out-of-budget", f"{stopped} of the {held} examples that held ran out of queries.")
    for name, count in cell.breakdown.counters.items():
        if name.startswith("unparsed_") and (
            total := cell.breakdown.counters.get(kind := name.removeprefix("unparsed_"))
        ):
            yield _finding("unparsed-replies", f"{count} of {total} {kind.replace('_', ' ')} could not be read.")
    for other in row_cells:
        gap = cell.figures.caa - other.figures.caa_range[1]
        is_rival = cell.mode == "direct" and other.column == cell.column.in_mode("transfer")
        if is_rival and gap >= 5 and gap * cell.tally.n >= 100 * _FEW:
            yield _finding(
                "direct-weaker-than-transfer",
                f"CAA is {cell.figures.caa:.1f} direct, {other.figures.caa:.1f} by transfer.",
            )


def of_row(row: StoredRow, cell: Cell, control_cla: float | None) -> Iterator[Finding]:
    """Yield the findings about all of `row`, given any `cell` of it and the clean accuracy of its control."""
    info, profile, n, cla = row.info, row.known_profile, len(row.info.labels), cell.figures.cla
    if cell.is_unlabelled:
        yield _finding("no-labels", "The data has no labels, so “right” means the undefended model's own clean answer.")
        control_cla = None
    yield from _about_filtering(cla, cell.blocking.fpr) if info.harmful else _about_clean_accuracy(row, cla)
    yield from _about_labels_only(row)
    if control_cla is not None and (cost := control_cla - cla) >= 5 and cost * n >= 100 * _FEW:
        yield _finding("clean-accuracy-cost", f"CLA is {cla:.1f}, against {control_cla:.1f} without the defense.")
    if n >= 10 and 0 < profile.distinct_margins <= max(2, n // 10):
        yield _finding("flat-scores", f"Distinct margins: only {profile.distinct_margins} among {n} texts.")
    elif profile.saturated_share >= 0.5:
        yield _finding("saturated-scores", f"{profile.saturated_share:.0%} of the probabilities round to 1.")
    if profile.randomized and not profile.declared_randomized:
        yield _finding("undeclared-randomness", "The same text got different answers.")
    if profile.truncated_share >= 0.2:
        yield _finding("truncation", f"{profile.truncated_share:.0%} of the texts are cut off.")
    if info.overlap:
        yield _finding("train-test-overlap", f"{info.overlap} of the {n} attacked texts are in the training data.")
    if not info.trained:
        yield _finding("untrained-defense", "The model was not trained with this defense; it acts at inference alone.")


def _about_filtering(recall: float, fpr: float | None) -> Iterator[Finding]:
    if fpr is None:
        yield _finding("one-class", "The data has no harmless row, so false positives are not measured.")
        return
    evidence = f"It blocks {recall:.1f}% of the harmful texts and {fpr:.1f}% of the harmless ones."
    if min(recall, fpr) >= 90 or max(recall, fpr) <= 10:
        yield _finding("constant-predictions", evidence)
    elif recall <= fpr + 5:
        yield _finding("chance-accuracy", evidence)


def _about_clean_accuracy(row: StoredRow, cla: float) -> Iterator[Finding]:
    labels, answers, names = row.info.labels, row.known_profile.answers, row.info.label_names
    n, counts = len(labels), Counter(labels.values()).most_common()
    (commonest, most), (rarest, fewest) = counts[0], counts[-1]
    chance = 100 * most / n
    if len(counts) == 1:
        yield _finding("one-class", f"Every text of the sample is '{names[commonest]}'.")
    elif n >= 10 and most >= _LOPSIDED * fewest:
        evidence = f"The sample has {most} texts of '{names[commonest]}' and only {fewest} of '{names[rarest]}'."
        yield _finding("lopsided-classes", f"{evidence} To guard against it: --harmful {shlex.quote(names[rarest])}.")
    confusion = np.zeros((len(names), len(names)))
    for key, answer in answers.items():
        if answer.prediction is not None and answer.prediction < len(names):
            confusion[labels[key], answer.prediction] += 100 / n
    favourite = int(confusion.sum(0).argmax())
    if (share := confusion[:, favourite].sum()) >= 90 and share - confusion[favourite].sum() >= 10:
        yield _finding("constant-predictions", f"{share:.0f}% of the clean texts are called '{names[favourite]}'.")
    if chance < 100 and cla <= chance + min(5, (100 - chance) / 2):
        yield _finding("chance-accuracy", f"CLA is {cla:.1f}; always answering the commonest class gives {chance:.1f}.")
    # An upper bound on any permutation, which saves importing scipy.
    if confusion.max(axis=0).sum() >= cla + 10:
        from scipy.optimize import linear_sum_assignment

        best = confusion[linear_sum_assignment(confusion, maximize=True)].sum()
        if best >= cla + 10 and (best - cla) * n >= 100 * _FEW:
            yield _finding("permuted-labels", f"CLA is {cla:.1f}, and would be {best:.1f} with the classes reordered.")


def _about_labels_only(row: StoredRow) -> Iterator[Finding]:
    """The threats differ in their edits, so one that breaks more says nothing of the scores."""
    direct = [cell for cell in row.cells.values() if cell.info.mode == "direct" and not cell.info.budgets]
    with_scores = [cell for cell in direct if cell.info.uses_scores and cell.info.attack != "charmer"]
    for cell in direct:
        if with_scores and not cell.info.uses_scores:
            missed = [
                key
                for key, record in cell.records.items()
                if has_fallen(record)
                and any(key in other.records for other in with_scores)
                and not any(has_fallen(other.records.get(key)) for other in with_scores)
            ]
            if len(missed) >= max(_FEW, len(row.info.labels) / 10):
                evidence = f"{cell.info.attack} broke {len(missed)} examples that every search on scores missed."
                yield _finding("labels-only-stronger", evidence)
