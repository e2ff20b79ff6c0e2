"""What was understood, and what it will cost, said before the long run."""

from collections import Counter
from pathlib import Path
from statistics import fmean

from advbench.core.types import Example
from advbench.core.words import count_words
from advbench.evaluation.probing import REMOTE_PROBES, TIMED_TEXTS
from advbench.messages.progress import log
from advbench.models.tokens import Tokenizer
from advbench.pipeline.check import Checked
from advbench.pipeline.plan import Plan, PlannedAttack
from advbench.pipeline.row import PlannedRow
from advbench.pipeline.time_left import spoken, training_operations, training_rate, untrained

_INSPECTED_TEXTS = 500
# A cascade's later stages see few examples.
_REACHING_A_STAGE = 0.05


def announce(plan: Plan, checked: Checked, models: Path) -> None:
    """Say which models, data and device `plan` uses, what it will send to a service, and how long it will train.

    `models` is the folder of trained models. The attacks' time is not guessed: `TimeLeft` measures it.
    """
    if plan.part:
        log.info("Part: %s", plan.part)
    operations, texts = 0.0, Counter[str]()
    for rows in plan.groups():
        model = rows[0].model
        log.info("Model: %s, %s", model.name, "as it is" if model.is_finished else "to be fine-tuned")
        tokens = _describe_data(rows[0], checked.tokenizers.get(model.name))
        operations += sum(training_operations(task, tokens) for task in untrained(rows, models))
        texts[model.name] += sum(_texts_sent(plan, row) for row in rows)
    for name, source in plan.models.items():
        if source.is_remote or source.max_calls:
            limit = source.max_calls
            cap = (
                f"never more than {limit:,} (max_calls)" if limit else "with no limit unless you add --set max_calls=N"
            )
            log.info("Texts to send to %s: roughly %s, less whatever is stored, and %s", name, f"{texts[name]:,}", cap)
    log.info("Device: %s", checked.device or f"the workers at {plan.options.address}")
    if checked.device is not None and operations:
        log.info("Time to train: about %s", spoken(operations / training_rate(checked.device)))


def _texts_sent(plan: Plan, row: PlannedRow) -> int:
    sample = row.data.sample
    clean = TIMED_TEXTS + REMOTE_PROBES + len(sample) + len(row.data.harmless) + len(row.calibration_sample)
    clean += len(row.harmless_validation) if row.at_fpr else 0
    attacked = sum(1 + _queries(attack, example) for attack in plan.attacks.values() for example in sample)
    return round((clean + attacked) * row.defense.passes_per_query)


def _describe_data(row: PlannedRow, tokenizer: Tokenizer | None) -> float:
    """Return the mean length in tokens."""
    dataset, sample = row.data.dataset, row.data.sample
    log.info("Data: %s, text in %s", dataset.name, " + ".join(map(repr, dataset.columns)))
    counts = Counter(
        example.label for split in (dataset.train, dataset.validation, dataset.evaluation) for example in split
    )
    labels = (f"{index} = {name} ({counts[index]:,})" for index, name in enumerate(dataset.label_names))
    log.info("  Labels: %s", ", ".join(labels))
    used = min(len(dataset.train), row.training.settings.train_size or len(dataset.train)) if row.training else 0
    log.info(
        "  Splits: %s train (%s used), %s validation, %s evaluation ('%s'); the sample has %s",
        *(f"{count:,}" for count in (len(dataset.train), used, len(dataset.validation), len(dataset.evaluation))),
        dataset.evaluation_split,
        f"{len(sample):,}",
    )
    if harmful := [dataset.label_names[label] for label in row.data.decision.harmful]:
        rule = row.data.decision.rule
        if row.at_fpr is not None:
            rule = f"its probability passes that of all but {row.at_fpr:g}% of the harmless validation rows"
        log.info("  Harmful: %s, blocked where %s. Only such rows are attacked.", " or ".join(harmful), rule)
    if tokenizer is None:
        return 0
    inspected = dataset.evaluation[:_INSPECTED_TEXTS]
    encoded = tokenizer.encode([example.texts for example in inspected])
    log.info("  Cut off at %d word pieces: %.0f%%", row.max_length, 100 * fmean(text.truncated for text in encoded))
    return fmean(len(text.tokens.ids) for text in encoded)


def _queries(attack: PlannedAttack, example: Example) -> float:
    typical = attack.plugin.typical_queries_per_word * count_words(example.texts)
    return min(typical, attack.plugin.query_budget(example) or typical) * (1 if attack.asked else _REACHING_A_STAGE)
