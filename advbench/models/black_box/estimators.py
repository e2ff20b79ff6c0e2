"""Asking a scikit-learn estimator, or anything with its methods."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from advbench.core.errors import InputError
from advbench.core.types import Texts
from advbench.models.black_box.model import Scorer
from advbench.models.black_box.objects import as_inputs
from advbench.models.black_box.reading import Declared
from advbench_runtime.replies import Answer


def open_estimator(estimator: Any, name: str, probes: Sequence[Texts]) -> Scorer:
    """Return a way to ask an estimator for the best scores that it has. `probes` show whether it is multi-label.

    The margins of `decision_function` are taken as logits, so their probabilities are not calibrated.
    """
    method = _method(estimator)
    classes = getattr(estimator, "classes_", None)
    if classes is None:
        names = tuple(map(str, getattr(estimator, "label_names", ())))
        declared = Declared(names, "logits" if method == "decision_function" else "auto")
        return Scorer(lambda texts: getattr(estimator, method)(_inputs(estimator, texts)), declared)
    has_threshold = any(hasattr(_last_step(estimator), field) for field in ("best_threshold_", "threshold"))
    prediction = estimator.predict(_inputs(estimator, probes[:1])) if hasattr(estimator, "predict") else None
    multi_label = any(size > 1 for size in getattr(prediction, "shape", ())[1:])
    if multi_label and any(np.ndim(values) and not set(values) <= {0, 1} for values in classes):
        raise InputError(f"{name} predicts several targets that are not 0 or 1. Give a function that scores one.")

    def ask(texts: Sequence[Texts]) -> Any:
        answer = getattr(estimator, method)(_inputs(estimator, texts))
        if multi_label and isinstance(answer, list):
            # One table for each label, with a column for each value that the label had in training.
            return np.column_stack([table @ np.asarray(values) for table, values in zip(answer, classes, strict=True)])
        answer = answer.toarray() if hasattr(answer, "toarray") else answer
        if method == "predict" and not multi_label:
            return (np.reshape(answer, (-1, 1)) == np.asarray(classes)).astype(float)
        if has_threshold and not multi_label:
            verdicts = map(list(classes).index, estimator.predict(_inputs(estimator, texts)))
            rows = np.reshape(answer, (len(texts), -1)).tolist()
            return [Answer(row, verdict=verdict) for row, verdict in zip(rows, verdicts, strict=True)]
        return answer

    names = () if multi_label and not isinstance(classes[0], str) else tuple(map(_label_name, classes))
    return Scorer(ask, Declared(names, "logits" if method == "decision_function" else "probabilities", multi_label))


def _method(estimator: Any) -> str:
    if hasattr(estimator, "predict_proba"):
        return "predict_proba"
    # Such a machine scores pairs of classes, and three pairs would pass for three classes.
    is_one_against_one = getattr(_last_step(estimator), "decision_function_shape", None) == "ovo"
    if hasattr(estimator, "decision_function") and not (is_one_against_one and len(estimator.classes_) > 2):
        return "decision_function"
    return "predict"


def _last_step(estimator: Any) -> Any:
    if hasattr(estimator, "steps"):
        return _last_step(estimator.steps[-1][1])
    return _last_step(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else estimator


def _inputs(estimator: Any, texts: Sequence[Texts]) -> Any:
    """A table for an estimator that was fitted on one."""
    columns = getattr(estimator, "feature_names_in_", None)
    if columns is None:
        return as_inputs(texts)
    if len(columns) != len(texts[0]):
        raise ValueError(f"it reads the columns {list(columns)[:8]}, and gets only texts")
    import pandas as pd

    return pd.DataFrame(list(texts), columns=columns)


def _label_name(value: Any) -> str:
    return str(int(value) if isinstance(value, float | np.floating) and value == int(value) else value)
