"""Few-shot classification by an LLM, and DDM's adaptation to it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import urlsplit

import numpy as np
from pydantic import Field

from advbench.plugin import (
    Batched,
    Dataset,
    InputError,
    Logits,
    Predictor,
    StandaloneDefense,
    Statistics,
    Suspect,
    Texts,
    find_model,
    splice,
    stratified_sample,
)
from advbench_defenses.llm import prompts
from advbench_defenses.llm.endpoint import Endpoint
from advbench_defenses.masking import mask_count, plain_words

if TYPE_CHECKING:
    from advbench_defenses.llm.local import LocalModel

_CACHED_TEXTS = 20_000
_DETECTION_EXEMPLARS = 4
_TOKENS_PER_SUSPECT = 6


class LLM(StandaloneDefense):
    """A language model that classifies from a few examples, undefended."""

    version = 3
    passes_per_query: ClassVar[float] = 100

    llm: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    """An instruction-tuned model: on the hub, in a folder, or by the endpoint's name for it."""
    shots: int = Field(default=8, ge=0)
    """Training examples in the prompt."""
    endpoint: str | None = None
    """The base URL of an OpenAI-compatible server. Without one, the model runs here."""
    key_variable: str = "OPENAI_API_KEY"
    """The environment variable that holds the endpoint's key."""
    timeout: float = Field(default=60, gt=0)
    """Seconds to wait for one reply."""
    retries: int | None = Field(default=None, ge=0)
    """Further tries of one request. By default 5, and five minutes of them for a server that is busy or starting."""
    requests_per_minute: float = Field(default=600, gt=0)
    """The most requests that one worker sends."""

    @property
    def model_name(self) -> str:
        return self.llm

    def protocol(self) -> dict[str, Any]:
        if self.endpoint is None:
            return {"llm": find_model(self.llm).stamp}
        url = urlsplit(self.endpoint)
        if url.scheme not in ("http", "https") or not url.hostname or url.username or url.password or url.query:
            raise InputError(f"Write the endpoint as http(s)://HOST/PATH, and put its key in {self.key_variable}.")
        return {}

    def statistics(self, dataset: Dataset) -> Statistics:
        if self.shots and not dataset.train:
            raise InputError("The prompt's examples come from training data, and there is none. Use --set shots=0.")
        chosen = stratified_sample(dataset.train, self.shots, 0)
        return {"labels": dataset.label_names, "exemplars": [(example.texts, example.label) for example in chosen]}

    def predictor(self, statistics: Statistics, device: str) -> Predictor:
        return Prompted(self._backend(device), statistics, None)

    def _backend(self, device: str) -> Endpoint | LocalModel:
        if self.endpoint is None:
            return _local_model(self.llm, device)
        limits = self.model_dump(include={"timeout", "retries", "requests_per_minute"})
        return Endpoint(self.endpoint, self.llm, self.key_variable, **limits)


class MaskingLLM(LLM):
    """The LLM sees examples with masks, names the suspicious words, and classifies with those masked."""

    companions = ("llm",)

    b_m: float = Field(default=0.2, gt=0, le=1)
    """The share of words that is masked."""

    def predictor(self, statistics: Statistics, device: str) -> Predictor:
        return Prompted(self._backend(device), statistics, self.b_m)


@cache
def _local_model(name: str, device: str) -> LocalModel:
    from advbench_defenses.llm.local import LocalModel

    return LocalModel(name, device)


class Prompted(Predictor):
    """Asks a language model for each text's class. With `b_m`, it first asks which words to mask."""

    def __init__(self, backend: Endpoint | LocalModel, statistics: Statistics, b_m: float | None) -> None:
        self._backend = backend
        self._b_m = b_m
        self._labels = statistics["labels"]
        self._clean = [tuple(texts) for texts, _ in statistics["exemplars"]]
        self._exemplars = [
            (prompts.with_leading_masks(tuple(texts), b_m) if b_m else tuple(texts), label)
            for texts, label in statistics["exemplars"]
        ]
        backend.check_fits(prompts.classification_chat(self._labels, self._exemplars, ("",)))
        self._counts: Counter[str] = Counter()
        self._classified = Batched(self._classify, _CACHED_TEXTS, is_victim=True)
        self._detected = Batched(self._detect, _CACHED_TEXTS, is_victim=True)

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        if self._b_m:
            texts = [
                splice(text, [(*plain_words(text)[index].place, prompts.MASK) for index in suspects])
                for text, suspects in zip(texts, self._detected(texts), strict=True)
            ]
        scores = self._classified(texts)
        if any(row is None for row in scores):
            raise ValueError("The LLM's reply named no class")
        return np.array(scores)

    def suspects(self, texts: Texts, rng: np.random.Generator) -> list[Suspect] | None:
        if not self._b_m:
            return None
        named = self._detected([texts])[0]
        return [
            Suspect(*word.place, float(index in named), "masked" if index in named else None)
            for index, word in enumerate(plain_words(texts))
        ]

    def counters(self) -> dict[str, int]:
        return dict(self._counts)

    def _classify(self, inputs: list[Texts]) -> list[list[float] | None]:
        chats = [prompts.classification_chat(self._labels, self._exemplars, texts) for texts in inputs]
        scores = self._backend.label_scores(chats, self._labels)
        self._counts.update(classification_replies=len(scores), unparsed_classification_replies=scores.count(None))
        return scores

    def _detect(self, inputs: list[Texts]) -> list[list[int]]:
        """A reply that cannot be read masks nothing, and is counted."""
        assert self._b_m is not None
        words = [plain_words(texts) for texts in inputs]
        counts = [mask_count(self._b_m, len(own)) for own in words]
        chats = [prompts.detection_chat(self._clean[:_DETECTION_EXEMPLARS], texts, self._b_m) for texts in inputs]
        replies = self._backend.replies(chats, [_TOKENS_PER_SUSPECT * max(count, 1) for count in counts])
        found = list(map(prompts.parse_suspects, replies, words, counts))
        self._counts.update(detection_replies=len(found), unparsed_detection_replies=found.count(None))
        return [indices or [] for indices in found]
