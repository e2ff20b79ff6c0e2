"""The frozen masked-LM that goes with a classifier: its own pre-trained weights, or a published generator."""

from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from advbench.core.errors import InputError, describe
from advbench.models.batches import Padded
from advbench.models.fast.linear import speed_up_linear_layers
from advbench.models.loading import load_model
from advbench.models.masked_lm import head_transform
from advbench.models.source import BERT_TYPES, IN_MEMORY, ModelSource, find_model, pickle_refusal

_DEBERTA_FILES = ("generator_config.json", "pytorch_model.generator.bin")
_DECODING_STEPS = 2


class Generator(nn.Module):
    """The frozen masked language model that goes with a classifier."""

    def __init__(self, encoder: Any, head: nn.Sequential) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head
        self.requires_grad_(False).eval()
        speed_up_linear_layers(self)

    @property
    def embedding_shape(self) -> torch.Size:
        shape: torch.Size = self.encoder.get_input_embeddings().weight.shape
        return shape

    def forward(self, batch: Padded, normalised: Tensor, places: Tensor) -> Tensor:
        """Return vocabulary logits at `places`, with `normalised` standing for the output of its embedding layer."""
        with self.encoder.embeddings.LayerNorm.register_forward_hook(lambda *_: normalised):
            hidden = self._last_states(batch)
        logits: Tensor = self.head(hidden[places])
        return logits

    def _last_states(self, batch: Padded) -> Tensor:
        states: Tensor = self.encoder(**batch.for_model(self.encoder)).last_hidden_state
        return states


class _EnhancedMaskDecoder(Generator):
    """DeBERTa's layers know only relative positions. The absolute ones join just before a mask is filled.

    The last layer runs twice on the states that it would read. Its first query is those states plus the absolute
    positions, and its second is its own first answer (He et al., 2021).
    """

    def __init__(self, encoder: Any, head: nn.Sequential, positions: Tensor) -> None:
        super().__init__(encoder, head)
        self.positions = nn.Parameter(positions.float(), requires_grad=False)

    def _last_states(self, batch: Padded) -> Tensor:
        stack = self.encoder.encoder
        context = self.encoder(**batch.for_model(self.encoder), output_hidden_states=True).hidden_states[-2]
        mask, relative = stack.get_attention_mask(batch.attention), stack.get_rel_pos(context)
        query: Tensor = context + self.positions[: context.shape[1]]
        for _ in range(_DECODING_STEPS):
            query = stack.layer[-1](
                context, mask, query_states=query, relative_pos=relative, rel_embeddings=stack.get_rel_embedding()
            )[0]
        return query


def load_generator(classifier: ModelSource, name: str | None = None, allow_pickle: bool = False) -> Generator:
    """Return the generator that the classifier's kind implies, or the one that `name` names."""
    classifier = classifier.base or classifier
    kind = classifier.config.get("model_type")
    if name is None and kind in ("deberta-v2", "electra") and classifier.name.endswith(IN_MEMORY):
        raise InputError(f"The generator of '{classifier.name}' is published beside it. Give the model by its name.")
    if name is None and kind == "deberta-v2":
        return _load_deberta(classifier, allow_pickle)
    if name is None and kind == "electra":
        if "discriminator" not in classifier.name:
            raise InputError(f"Cannot tell the generator of '{classifier.name}'. Name it with --set generator=NAME.")
        name = "generator".join(classifier.name.rsplit("discriminator", 1))
    source = classifier if name is None else find_model(name, allow_pickle=allow_pickle)
    model, missing = load_model("AutoModelForMaskedLM", source)
    if missing or model.config.model_type not in (*BERT_TYPES, "electra"):
        raise InputError(f"'{source.name}' has no masked-LM weights of a known kind. Use --set generator=NAME.")
    transform = model.generator_predictions if model.config.model_type == "electra" else head_transform(model)
    return Generator(model.base_model, nn.Sequential(transform, model.get_output_embeddings()))


def _load_deberta(source: ModelSource, allow_pickle: bool) -> Generator:
    """DeBERTa-v3's repositories hold the generator in the authors' own layout, which transformers does not load."""
    if not allow_pickle:
        raise pickle_refusal(f"The generator of {source.name}")
    config_file, weights_file = (_beside(source, name) for name in _DEBERTA_FILES)
    config = transformers.DebertaV2Config.from_json_file(config_file)
    weights = torch.load(weights_file, map_location="cpu", weights_only=True)
    config.vocab_size, width = weights["deberta.embeddings.word_embeddings.weight"].shape
    encoder = transformers.DebertaV2Model(config)
    dense, norm = nn.Linear(config.hidden_size, width), nn.LayerNorm(width, config.layer_norm_eps)
    decoder = nn.Linear(width, config.vocab_size)
    weights["decoder.weight"] = weights["deberta.embeddings.word_embeddings.weight"]
    weights["decoder.bias"] = weights.get("lm_predictions.lm_head.bias")
    head = "lm_predictions.lm_head."
    parts = {"deberta.": encoder, f"{head}dense.": dense, f"{head}LayerNorm.": norm, "decoder.": decoder}
    for prefix, module in parts.items():
        if absent := [prefix + name for name in module.state_dict() if weights.get(prefix + name) is None]:
            raise InputError(f"{weights_file} lacks {absent[0]}. Give the generator that DeBERTa-v3 publishes.")
        module.load_state_dict({name: weights[prefix + name] for name in module.state_dict()})
    vocabulary = nn.Sequential(dense, nn.GELU(), norm, decoder)
    if config.position_biased_input:
        return Generator(encoder, vocabulary)
    if (positions := weights.get(name := "deberta.embeddings.position_embeddings.weight")) is None:
        raise InputError(f"{weights_file} lacks {name}. Give the generator that DeBERTa-v3 publishes.")
    return _EnhancedMaskDecoder(encoder, vocabulary, positions)


def _beside(source: ModelSource, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    if (source.folder / name).is_file():
        return source.folder / name
    if Path(source.name).expanduser().is_dir():
        raise InputError(f"'{source.name}' has no {name}. Copy it there from the model's repository.")
    try:
        return Path(hf_hub_download(source.name, name))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot get {name} of '{source.name}' ({describe(error)}). Use a DeBERTa-v3.") from error
