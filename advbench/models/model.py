"""What the harness knows of a model, whatever its source."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from advbench.core.contracts import Predictor
from advbench.core.types import Texts
from advbench.models.black_box.reading import Blocking
from advbench.models.black_box.settings import ServiceSettings

if TYPE_CHECKING:
    from advbench.models.source import ModelSource


@dataclass(frozen=True)
class Access:
    """What the user said of how to open and read a model."""

    service: ServiceSettings = field(default_factory=ServiceSettings)
    allow_pickle: bool = False
    blocking: Blocking = field(default_factory=Blocking)


class Model(ABC):
    """Says where a model is and what it can do, so that any process can load it."""

    name: str
    revision: str
    """What is known of its content without asking it."""
    weights: ModelSource | None = None
    """Its files, if it can be fine-tuned and gives gradients."""
    is_pipeline = False
    """It was given ready for use, so a run does not fine-tune it though it could."""
    is_remote = False
    """Each text costs a request."""
    max_calls: int | None = None
    is_fallback: ClassVar[bool] = False
    """This kind is asked to `find` a model only when no other has."""

    @classmethod
    def find(cls, thing: object, access: Access) -> Model | None:
        """Return the model that `thing` is or names, if it is of this kind. Nothing is run or sent yet."""
        return None

    @abstractmethod
    def classes(self, probes: Sequence[Texts], data_labels: Sequence[str], time_limit: float) -> tuple[list[str], bool]:
        """Return its label names, and whether each has a verdict of its own. Raise `InputError` if it has none.

        It may be asked about `probes`, for `time_limit` seconds, and `data_labels` may complete its classes.
        """

    @abstractmethod
    def predictor(self, probes: Sequence[Texts], max_length: int | None, device: str) -> Predictor:
        """Return it without any defense, on `device`, reading `max_length` word pieces, where it has a choice."""

    @property
    def is_classifier(self) -> bool:
        """False for an encoder that has no head yet."""
        return True

    @property
    def is_digested(self) -> bool:
        """Whether `revision` covers all that decides the answers. Code and services can change behind it."""
        return False

    @property
    def reads_pairs(self) -> bool | None:
        """Whether it takes two texts. None if it does not say."""
        return None

    @property
    def scale_threshold(self) -> float | None:
        """The score against which its answers are read, if the user said that they are on a scale of its own."""
        return None

    def blocking_from(self, threshold: float) -> Model:
        """Return it with its scale read against `threshold`, or itself if it has no scale."""
        return self

    @property
    def sent(self) -> int:
        """Texts that this process has sent to it, with probes and retries, where they are counted."""
        return 0
