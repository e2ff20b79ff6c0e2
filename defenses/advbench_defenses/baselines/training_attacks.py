"""Attacks on the model that is being trained, for texts to train on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from advbench.plugin import Attack, AttackContext, Classifier, ClassifierPredictor, Example, Step

TrainingAttack = Literal["textfooler", "bert-attack", "deepwordbug", "textbugger", "pwws"]
EXAMPLES_PER_ROUND = 128


def successful_attacks(
    attack: Attack, classifier: Classifier, examples: Sequence[Example], context: AttackContext, step: Step
) -> dict[str, Example]:
    """Return the attacked form of each example that the attack broke, by its id. The workers share the work."""
    victim = ClassifierPredictor(classifier)

    def break_some(share: Sequence[Example]) -> list[Example]:
        changed = []
        for attempt in attack.run(victim, share, context):
            if attempt.error is not None:
                raise RuntimeError(f"{context.name} failed on a training text: {attempt.error}")
            if attempt.texts != attempt.example.texts:
                changed.append(replace(attempt.example, texts=attempt.texts))
        answers = victim.logits([example.texts for example in changed], step.batch_rng).argmax(1)
        return [example for example, answer in zip(changed, answers, strict=True) if answer != example.label]

    return {example.id: example for example in step.spread(break_some, examples)}
