"""A defense that is trained: its statistics, its objective and its predictor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field

from advbench.core.code_files import CodeReference
from advbench.core.contracts import BaseDefense, Need, Predictor, Statistics
from advbench.core.dependence import code_revision
from advbench.core.errors import InputError
from advbench.core.types import Example
from advbench.models.cleaned import CleanedPredictor
from advbench.models.predictor import ClassifierPredictor
from advbench.models.tokens import Tokenizer
from advbench.training.objective import Objective

if TYPE_CHECKING:
    from advbench.models.classifier import Classifier


class Defense(BaseDefense):
    """A defense of a fine-tuned classifier. Each step defaults to what an undefended model does."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset()

    @property
    def inference_helpers(self) -> tuple[str, ...]:
        """The parameters that name further models which the predictor loads. `advbench train` stores those too."""
        return ()

    def check(self, classifier: Classifier) -> None:
        """Raise `InputError` if `classifier` cannot serve, for a reason that `needs` does not cover."""

    def statistics(self, train: Sequence[Example], tokenizer: Tokenizer | None) -> Statistics:
        """Return what the predictor needs to know of the whole `train` split. A black box has no `tokenizer`."""
        return {}

    def objective(self) -> Objective:
        """Return how to train. Defenses whose objectives are equal share one trained model."""
        return Objective()

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        """Return the defended model, given the trained `classifier` and the gathered `statistics`."""
        plain = ClassifierPredictor(classifier)
        return (self.wrap(plain, statistics) if self.only_wraps else None) or plain

    def calibrate(self, predictor: Predictor, validation: Sequence[Example]) -> Statistics:
        """Return further statistics, learnt from `predictor` on `validation`. It is then built again with them too."""
        return {}

    @property
    def calibration_size(self) -> int:
        """How many validation examples `calibrate` gets at most. With none, it is not called."""
        return 0 if type(self).calibrate is Defense.calibrate else 200

    @classmethod
    def restore_parameters(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Return a model folder's `stored` parameters, with what makes one of an earlier release answer as it did."""
        return stored

    def wrap(self, victim: Predictor, statistics: Statistics) -> Predictor | None:
        """Return the black box `victim` with this defense and its `statistics` before it, or None if that cannot be."""
        return CleanedPredictor(victim, self.clean) if type(self).clean is not Defense.clean else None

    def clean(self, text: str) -> str:
        """Return what the model is given in place of `text`. A defense that only cleans text needs no other method."""
        return text

    @property
    def only_wraps(self) -> bool:
        """It leaves training alone and treats the model as a black box, so it can stand before any other."""
        return type(self).objective is Defense.objective and type(self).predictor is Defense.predictor


class Cleaning(Defense):
    """A plain function from text to text, as a defense."""

    function: Callable[[str], str] = Field(exclude=True)
    reference: CodeReference | None = Field(default=None, exclude=True)
    """Where it came from, if from FILE.py:NAME, which another process cannot import by name."""

    @classmethod
    def in_file(cls, reference: CodeReference) -> Self:
        """Return the defense whose function `reference` names."""
        return cls(function=reference.load(), reference=reference)

    def clean(self, text: str) -> str:
        return self.function(text)

    def protocol(self) -> dict[str, Any]:
        return {"function": self.reference.revision if self.reference else code_revision(self.function)}

    def _recipe(self) -> tuple[Any, ...]:
        if self.reference:
            return type(self).in_file, (self.reference,)
        return type(self).model_validate, ({"function": self.function},)


@dataclass(frozen=True)
class Front:
    """A defense that stands before another, as `normalize` does in normalize+freelb."""

    name: str
    defense: Defense
    statistics: Statistics


def behind(fronts: Sequence[Front], predictor: Predictor) -> Predictor:
    """Return `predictor` behind `fronts`, which a text passes in their order."""
    for front in reversed(fronts):
        wrapped = front.defense.wrap(predictor, front.statistics)
        if wrapped is None:
            raise InputError(f"'{front.name}' cannot stand before another defense. Put it last.")
        predictor = wrapped
    return predictor
