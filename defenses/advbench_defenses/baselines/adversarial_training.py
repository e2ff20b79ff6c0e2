"""Retraining on the model's own successful attacks, after A2T (Yoo and Qi, 2021).

An attacked text replaces its original, where A2T adds it. The first epoch is a clean one, so it needs two.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import Field

from advbench.plugin import (
    Attack,
    AttackContext,
    Classifier,
    Defense,
    Example,
    Objective,
    Range,
    Space,
    Step,
    load_attack,
    plugin_identity,
    progress_bar,
    share_of,
)
from advbench_defenses.baselines.training_attacks import EXAMPLES_PER_ROUND, TrainingAttack, successful_attacks


class AdversarialTraining(Defense):
    """Before each epoch but the first, attacks the model and trains on the texts that broke it."""

    search_space: ClassVar[Space] = {"attacked_share": Range(0.1, 0.6)}

    training_attack: TrainingAttack = "textfooler"
    """The attack that makes the texts. Judge the defense by other attacks too."""
    attacked_share: float = Field(default=0.2, gt=0, le=1)
    """The share of an epoch's examples that give way to their attacked form."""
    training_queries: int = Field(default=200, ge=2)
    """The most queries for one training text."""

    def protocol(self) -> dict[str, Any]:
        return {"attack": plugin_identity(self.objective().build_attack())}

    def check(self, classifier: Classifier) -> None:
        self.objective().prepare(classifier, [])

    def objective(self) -> "AdversarialAugmentation":
        version = load_attack(self.training_attack).version
        return AdversarialAugmentation(self.training_attack, version, self.attacked_share, self.training_queries)


@dataclass(frozen=True)
class AdversarialAugmentation(Objective):
    """In each epoch but the first, `share` of the examples give way to their attacked form."""

    attack: str
    attack_version: int
    share: float
    queries: int

    min_epochs = 2

    @property
    def passes_per_step(self) -> float:
        return 1 + self.share * self.queries / 12

    def build_attack(self) -> Attack:
        """Return the attack that makes the training texts."""
        return load_attack(self.attack, max_queries=self.queries)

    def prepare(self, classifier: Classifier, train: Sequence[Example]) -> Attack:
        attack = self.build_attack()
        attack.prepare(str(classifier.device))
        return attack

    def examples(self, classifier: Classifier, train: Sequence[Example], epoch: int, step: Step) -> Sequence[Example]:
        if epoch < self.min_epochs:
            return train
        rng, wanted = step.rngs[0], share_of(self.share, len(train))
        context = AttackContext(self.attack, int(rng.integers(2**32)))

        shuffled = [train[index] for index in rng.permutation(len(train))]
        broken: dict[str, Example] = {}
        with progress_bar("Attacking training texts", wanted, 0, "text") as bar:
            while shuffled and (count := min(EXAMPLES_PER_ROUND, wanted - len(broken))):
                part, shuffled = shuffled[:count], shuffled[count:]
                found = successful_attacks(step.tools, classifier, part, context, step)
                broken |= found
                bar.update(len(found))
        return [broken.get(example.id, example) for example in train]
