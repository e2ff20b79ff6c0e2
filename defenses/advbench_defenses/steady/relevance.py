"""Making the mean of a classifier's logits say whether a passage is padding."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from advbench.plugin import Classifier, InputError, Texts

# The ridge penalty, in units of the features' mean variance.
_PENALTY = 2.0
_BATCH = 32


def output_layer(classifier: Classifier) -> nn.Linear:
    """Return the linear layer that gives the logits."""
    classes = classifier.model.config.num_labels
    layers = [
        each for each in classifier.model.modules() if isinstance(each, nn.Linear) and each.out_features == classes
    ]
    if not layers:
        raise InputError(f"steady needs a linear output layer, which '{classifier.source.name}' lacks. Use normalize.")
    return layers[-1]


@torch.no_grad()
def fit_relevance(classifier: Classifier, real: Sequence[Texts], padding: Sequence[Texts]) -> None:
    """Make the mean logit a ridge regression that is higher for `real` than for `padding`.

    Every class's weights move alike, so no probability changes.
    """
    layer = output_layer(classifier)
    positive, negative = (_features(classifier, layer, inputs) for inputs in (real, padding))
    covariance = torch.cat([positive, negative]).T.cov()
    # The smallest term keeps it solvable for a model that gives all texts the same features.
    ridge = (_PENALTY * covariance.diagonal().mean() + 1e-12) * torch.eye(len(covariance))
    direction = torch.linalg.solve(covariance + ridge, positive.mean(0) - negative.mean(0))
    layer.weight -= layer.weight.mean(0)
    # No longer than the classes' own weights, which it would otherwise drown once they are quantized.
    layer.weight += nn.functional.normalize(direction, dim=0).to(layer.weight) * layer.weight.norm(dim=1).mean()


def _features(classifier: Classifier, layer: nn.Linear, inputs: Sequence[Texts]) -> Tensor:
    tokens = sorted((text.tokens for text in classifier.tokenizer.encode(inputs)), key=lambda each: len(each.ids))
    seen: list[Tensor] = []
    rows = []
    with layer.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
        for start in range(0, len(tokens), _BATCH):
            classifier(batch := classifier.pad(tokens[start : start + _BATCH]))
            # A decoder scores every token, and then picks one.
            features = seen.pop()
            rows.append(classifier.text_vectors(batch, features) if features.ndim == 3 else features)
    return torch.cat(rows).cpu().double()
