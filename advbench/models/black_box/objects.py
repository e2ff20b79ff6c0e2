"""Asking a Python object for scores, and leaving it as it was."""

from collections.abc import Sequence
from typing import Any

from advbench.core.errors import InputError
from advbench.core.imports import is_a
from advbench.core.types import Texts
from advbench.models.black_box.model import Scorer
from advbench.models.black_box.reading import Declared


def as_inputs(texts: Sequence[Texts]) -> list[str | Texts]:
    """Return inputs as strings, or as tuples for pairs, which is how TextAttack gives them to a `ModelWrapper`."""
    return [text[0] if len(text) == 1 else text for text in texts]


def check_is_model(model: Any, name: str) -> None:
    """Raise an `InputError` that calls it `name`, unless an object can be asked for scores."""
    if is_a(model, "transformers.PreTrainedModel"):
        raise InputError(f"{name} needs its tokenizer. Give the pair (model, tokenizer).")
    if isinstance(model, type) or not (callable(model) or _is_estimator(model) or _is_pair(model)):
        raise InputError(
            f"{name} is no model. Give a function from a list of texts to scores, a fitted scikit-learn estimator, "
            "an instance of a TextAttack ModelWrapper, a transformers pipeline, or a (model, tokenizer) pair."
        )


def name_of(model: Any) -> str:
    """Return what results call a model that was given as an object."""
    if _is_pair(model) or is_a(model, "transformers.Pipeline"):
        network = model[0] if _is_pair(model) else model.model
        return str(getattr(network, "name_or_path", "") or type(network).__name__)
    if is_a(model, "sklearn.Pipeline"):
        return "+".join(type(step).__name__ for _, step in model.steps if not isinstance(step, str | None))
    return str(getattr(model, "__name__", type(model).__name__)).strip("<>")


def open_object(model: Any, name: str, probes: Sequence[Texts]) -> Scorer:
    """Return a way to ask a function, an estimator, a pipeline or a pair. It may be tried on `probes`."""
    check_is_model(model, name)
    if _is_pair(model) or is_a(model, "transformers.Pipeline"):
        from advbench.models.black_box.networks import open_pair, open_pipeline

        return open_pair(*model) if _is_pair(model) else open_pipeline(model, name)
    if _is_estimator(model):
        from advbench.models.black_box.estimators import open_estimator

        return open_estimator(model, name, probes)
    declared = Declared()
    if is_a(model, "textattack.HuggingFaceModelWrapper"):
        from advbench.models.black_box.networks import declared_by

        declared = declared_by(model.model.config)
    names = getattr(model, "label_names", None)
    declared = Declared(
        declared.label_names if names is None else tuple(map(str, names)),
        multi_label=getattr(model, "multi_label", declared.multi_label),
        highest_wins=True,
    )
    return Scorer(lambda texts: model(as_inputs(texts)), declared)


def _is_pair(model: Any) -> bool:
    if not isinstance(model, tuple | list) or len(model) != 2:
        return False
    return callable(model[0]) and is_a(model[1], "transformers.PreTrainedTokenizerBase")


def _is_estimator(model: Any) -> bool:
    """What can be called is called: a wrapper may well have a `predict` that does something else."""
    return not callable(model) and any(hasattr(model, way) for way in ("predict_proba", "decision_function", "predict"))
