"""Measuring a victim on clean text, and probing it for what would mislead an attack."""

import statistics
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from advbench.core.contracts import Predictor
from advbench.core.draws import are_alike
from advbench.core.identity import derive_seed
from advbench.core.profile import Profile
from advbench.core.types import Example, Texts
from advbench.evaluation.judge import Judge
from advbench.evaluation.victims import VictimSpec

_PROBED_TEXTS, _PROBING_CALLS = 16, 16
PROBES = 1024
"""They catch a slip of one answer in 200 with a chance of over 99%."""
REMOTE_PROBES = 64
"""A service charges for each text. A slip too rare for these to catch is too rare to change what is held."""
TIMED_TEXTS = 6
SATURATED_MARGIN = 17
"""Beyond it, 1 - p rounds to 0 in float32."""


def profile_victim(
    predictor: Predictor, victim: VictimSpec, sample: Sequence[Example], harmless: Sequence[Example], seed: int
) -> Profile:
    """Return how `predictor`, loaded from `victim`, answers the clean `sample` and a filter's `harmless` rows.

    The profile also says how fast it is, and whether its answers vary. `seed` seeds its draws.
    """
    rng = np.random.default_rng(derive_seed(seed, "probe"))
    # First, while nothing is cached.
    latency = _latency_ms(predictor, [example.texts for example in sample[:TIMED_TEXTS]], rng)
    judge = Judge(predictor, derive_seed(seed, "clean"), False, victim.decision)
    answers = judge.answers(sample)
    margins = np.abs([answer.margin for answer in answers.values() if answer.margin is not None])
    usable = [example.texts for example in sample if answers[example.id].error is None]
    probes = REMOTE_PROBES if victim.is_remote else PROBES
    randomized = victim.randomized or _varies(predictor, usable[:_PROBED_TEXTS], probes, rng)
    if randomized:
        answers = replace(judge, randomized=True).answers(sample)
    # One draw for each, which is all that a rate over many rows needs.
    passed = judge.answers(harmless)
    truncated = sum(predictor.visible_lengths(texts) != tuple(map(len, texts)) for texts in usable)
    answered = [example for example in sample if answers[example.id].error is None]
    return Profile(
        answers=answers,
        randomized=randomized,
        declared_randomized=victim.randomized,
        latency_ms=latency,
        truncated_share=truncated / len(sample),
        distinct_margins=len(set(margins.tolist())),
        saturated_share=float((margins > SATURATED_MARGIN).sum() / len(sample)),
        certified_radii=_certified_radii(predictor, answered, seed) if victim.decision.is_plain else None,
        harmless=len(harmless),
        blocked=[key for key, answer in passed.items() if not answer.right],
        harmless_errors=sum(answer.error is not None for answer in passed.values()),
        harmless_scores=[answer.harm for answer in passed.values() if answer.harm is not None],
    )


def _certified_radii(predictor: Predictor, sample: Sequence[Example], seed: int) -> list[int] | None:
    radii = []
    for example in sample:
        rng = np.random.default_rng(derive_seed(seed, "certificate", example.id))
        if (certificate := predictor.certificate(example.texts, rng)) is None:
            return None
        if certificate.label == example.label and certificate.radius is not None:
            radii.append(certificate.radius)
    return radii if sample else None


def _varies(predictor: Predictor, texts: Sequence[Texts], probes: int, rng: np.random.Generator) -> bool:
    """Several calls with many copies each, since a model may draw once a text or once a call."""
    first = None
    for _ in range(min(_PROBING_CALLS, probes // len(texts)) if texts else 0):
        copies = max(1, probes // _PROBING_CALLS // len(texts))
        try:
            logits = predictor.checked_logits(list(texts) * copies, rng).reshape(copies, len(texts), -1)
        except Exception:
            continue
        first = logits[0] if first is None else first
        if not are_alike(logits, first):
            return True
    return False


def _latency_ms(predictor: Predictor, texts: Sequence[Texts], rng: np.random.Generator) -> float | None:
    seconds = []
    for text in texts:
        started = time.perf_counter()
        with suppress(Exception):
            predictor.logits([text], rng)
            seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds[1:] or seconds) if seconds else None
