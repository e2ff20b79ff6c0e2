"""A transformer with a classification head: differentiable for training, cached and batched for attacks."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from advbench.core.batching import Batched
from advbench.core.contracts import Logits, Need
from advbench.core.errors import InputError
from advbench.models.batches import LengthBatcher, Padded, Rows, unpack
from advbench.models.loading import load_model, load_tokenizer
from advbench.models.packed import PackedEncoder
from advbench.models.positions import first_position, position_table, using_positions
from advbench.models.source import ModelSource
from advbench.models.tokens import Tokenizer, Tokens

_CACHED_INPUTS = 100_000


class Classifier(nn.Module):
    def __init__(self, model: Any, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.model = model
        self.tokenizer = tokenizer
        self._inference: Batched[bytes, Logits] | None = None

    @classmethod
    def load(cls, source: ModelSource, max_length: int, label_names: Sequence[str]) -> Self:
        """A model whose head does not fit the labels gets a new one, drawn from torch's global random state."""
        model, _ = load_model(
            "AutoModelForSequenceClassification",
            source,
            id2label=dict(enumerate(label_names)),
            label2id={name: index for index, name in enumerate(label_names)},
            ignore_mismatched_sizes=True,
        )
        table = position_table(model)
        if table is not None and max_length > (limit := table.num_embeddings - first_position(table)):
            raise InputError(f"'{source.name}' reads at most {limit} word pieces. Use --set max_length={limit}.")
        return cls(model, load_tokenizer(source, max_length)).eval()

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.pretrained.save_pretrained(folder)

    @property
    def device(self) -> torch.device:
        return torch.device(self.model.device)

    def offers(self, need: Need) -> bool:
        if need is Need.MASK_TOKEN:
            return self.tokenizer.mask_id is not None
        return position_table(self.model) is not None

    def pad(self, inputs: Sequence[Tokens]) -> Padded:
        return Padded.of([unpack(tokens.pack()) for tokens in inputs], self.tokenizer.pad_id, self.device)

    def forward(self, batch: Padded) -> Tensor:
        inputs = {"input_ids": batch.ids, "attention_mask": batch.attention}
        if hasattr(getattr(self.model.base_model, "embeddings", None), "token_type_embeddings"):
            inputs["token_type_ids"] = batch.type_ids
        table = position_table(self.model)
        with using_positions(table, batch.positions) if table and batch.has_own_positions else nullcontext():
            logits: Tensor = self.model(**inputs).logits
        return logits

    def train(self, mode: bool = True) -> Self:
        # Cached answers and the packed copy of the weights do not outlive training.
        self._inference = None
        return super().train(mode)

    @property
    def inference(self) -> Batched[bytes, Logits]:
        if self._inference is None:
            packed = PackedEncoder(self.model.base_model) if PackedEncoder.supports(self.model.config) else None
            batcher = LengthBatcher(self.device)

            def compute(batch: list[Rows]) -> list[Logits]:
                if packed is None:
                    logits = self(Padded.of(batch, self.tokenizer.pad_id, self.device))
                else:
                    logits = self._head(packed.first_rows(batch))
                return list(logits.cpu().numpy().copy())

            self._inference = Batched(
                lambda keys: batcher.map(compute, [unpack(key) for key in keys]), _CACHED_INPUTS, is_victim=True
            )
        return self._inference

    def logits(self, inputs: Sequence[Tokens]) -> Logits:
        """Float32 logits without gradients. Each distinct input is computed once."""
        rows = self.inference([tokens.pack() for tokens in inputs])
        return np.array(rows, dtype=np.float32).reshape(len(inputs), self.model.config.num_labels)

    def _head(self, first_rows: Tensor) -> Tensor:
        model = self.model
        if model.config.model_type == "distilbert":
            features = model.pre_classifier(first_rows).relu()
        elif model.config.model_type == "bert":
            features = model.base_model.pooler(first_rows[:, None])
        else:
            features = first_rows[:, None]
        logits: Tensor = model.classifier(features)
        return logits
