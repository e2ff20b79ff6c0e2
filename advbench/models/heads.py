"""What a finished classifier's outputs mean, read from its files without torch."""

import re

from advbench.core.errors import InputError
from advbench.models.source import BERT_TYPES, ModelSource
from advbench.models.weights import CONFIG, read_settings, weight_shapes

AS_FUNCTION = "write a function from a list of texts to their scores, and give --model FILE.py:FUNCTION"
_MULTI_LABEL = "multi_label_classification"
_OUTPUT_LAYER = re.compile(r"base_model\.model\.(classifier|score|logits_proj|\w+\.out_proj)\.weight")


def label_names(source: ModelSource) -> list[str]:
    """Return the classes of a finished classifier. One logit stands for two: its absence, then its presence."""
    _require_finished(source)
    names = output_names(source)
    if len(names) > 1:
        return names
    return ["LABEL_0", "LABEL_1"] if names == ["LABEL_0"] else [f"not {names[0]}", names[0]]


def is_classifier(source: ModelSource) -> bool:
    """Return whether the files hold a trained head whose outputs are classes."""
    try:
        _require_finished(source)
    except InputError:
        return False
    return bool(source.config.get("architectures") or _adapter_outputs(source))


def is_multi_label(source: ModelSource) -> bool:
    """Return whether a model has two or more outputs, each with a sigmoid of its own."""
    return source.config.get("problem_type") == _MULTI_LABEL and len(output_names(source)) > 1


def output_names(source: ModelSource) -> list[str]:
    """Return a name for each output of the head."""
    config = source.config
    named = config.get("id2label") or {}
    # An adapter is saved without a config, and its head may have another size than its base model's.
    count = _adapter_outputs(source) or len(named) or config.get("num_labels", 2)
    if len(named) != count:
        return [f"LABEL_{index}" for index in range(count)]
    return [str(named[key]) for key in sorted(named, key=int)]


def revision_as_read(source: ModelSource) -> str:
    """Return a name for a model's files, and for the way in which they are read."""
    return source.revision if (version := _reading_version(source)) == 1 else f"{source.revision}-{version}"


def _reading_version(source: ModelSource) -> int:
    """Raise it for a family when the same files come to give other answers, or to train another model."""
    cuts_left = read_settings(source.tokenizer_folder / "tokenizer_config.json").get("truncation_side") == "left"
    return 1 if source.config.get("model_type") in (*BERT_TYPES, "albert", "electra") and not cuts_left else 2


def _adapter_outputs(source: ModelSource) -> int | None:
    shapes = weight_shapes(source.folder) if source.base else {}
    return next((shape[0] for name, shape in shapes.items() if _OUTPUT_LAYER.fullmatch(name)), None)


def _require_finished(source: ModelSource) -> None:
    name, config = source.name, source.config
    if any((source.folder / file).exists() for file in ("config_setfit.json", "model_head.pkl")):
        raise InputError(
            f"'{name}' is a SetFit model, whose head only SetFit can load. In m.py, put `import setfit` and "
            f"`model = setfit.SetFitModel.from_pretrained({name!r}).predict_proba`. Then give --model m.py:model."
        )
    kinds = config.get("architectures") or ["ForSequenceClassification"]
    if not (_adapter_outputs(source) or any(kind.endswith("ForSequenceClassification") for kind in kinds)):
        raise InputError(
            f"'{name}' is no finished classifier, but a {kinds[0]}. Leave out --no-train to fine-tune it. "
            f"If code of your own classifies with it, {AS_FUNCTION}."
        )
    is_similarity = len(output_names(source)) == 1 and "sts" in str(config.get("finetuning_task")).lower()
    if config.get("problem_type") == "regression" or (is_similarity and config.get("problem_type") is None):
        raise InputError(
            f"'{name}' is a regression model, and has no classes. If its outputs are logits after all, set "
            f'"problem_type": "{_MULTI_LABEL}" in its {CONFIG}. To set a threshold yourself, {AS_FUNCTION}.'
        )
