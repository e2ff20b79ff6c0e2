"""The two resource sets. Each resource is loaded once in a process, whichever recipes use it."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from advbench import plugin
from advbench.plugin import Batched, InputError, Thesaurus, file_digest, find_model, part_of_speech
from advbench_attacks.resources import reference
from advbench_attacks.resources.neighbours import Neighbours, read_neighbours

MINILM, BERT = "sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased"

Resource = Literal["neighbours", "wordnet", "tagger", "encoder", "masked_lm"]


def _cosine_of_angular(similarity: float) -> float:
    return math.cos(math.pi * (1 - similarity))


MIN_COSINES = {
    "reference": {
        "textfooler": _cosine_of_angular(0.840845057),
        "textbugger": _cosine_of_angular(0.8),
        "bert-attack": 0.2,
        "bae": 0.936338023,
    },
    # From benchmarks/calibrate_similarity.py, which has the method.
    "portable": {"textfooler": 0.81, "textbugger": 0.70, "bert-attack": 0.24, "bae": 0.90},
}


@dataclass(frozen=True)
class Resources:
    """The resource set `name`, on `device`. The file `synonyms` takes the place of its neighbours."""

    name: str
    synonyms: Path | None
    device: str

    def protocol(self, used: Collection[Resource]) -> dict[str, Any]:
        """Return an exact name for each `used` resource, without loading it."""
        is_portable = self.name == "portable"
        stamp = {"resources": self.name}
        if "neighbours" in used and self.synonyms is not None:
            path = self.synonyms.expanduser()
            if not path.is_file():
                raise InputError(f"There is no file '{path}'. Mend --set synonyms.")
            stamp |= {"resources": f"{self.name}+{path.name}", "neighbours": file_digest(path)[:12]}
        elif "neighbours" in used:
            stamp["neighbours"] = f"wordnet@{Thesaurus.revision()}" if is_portable else "counter-fitted"
        if "wordnet" in used:
            stamp["wordnet"] = Thesaurus.revision()
        if "tagger" in used:
            stamp["tagger"] = "pattern"
        if "encoder" in used:
            stamp["encoder"] = find_model(MINILM).stamp if is_portable else "universal-sentence-encoder/3"
        if "masked_lm" in used:
            stamp["masked_lm"] = find_model(BERT).stamp
        return stamp

    def load(self, used: Collection[Resource]) -> None:
        """Load the `used` resources, or raise `InputError`."""
        if self.name == "reference" and "encoder" in used:
            reference.require_extra()
        # The masked LM is held twice while it loads. Loading it first keeps the others out of that peak.
        for resource in sorted(used, key=lambda resource: resource != "masked_lm"):
            if resource == "tagger":
                part_of_speech("load")
            else:
                getattr(self, resource)

    def min_cosine(self, recipe: str) -> float:
        """Return a recipe's limit on sentence similarity under this set's encoder."""
        return MIN_COSINES[self.name][recipe]

    @cached_property
    def neighbours(self) -> Neighbours:
        if self.synonyms is not None:
            path = self.synonyms.expanduser()
            return _from_file(path, file_digest(path))
        return Thesaurus.shared() if self.name == "portable" else _reference_vectors()

    @property
    def wordnet(self) -> Thesaurus:
        return Thesaurus.shared()

    @property
    def encoder(self) -> Batched[str, Any]:
        return plugin.load_sentence_encoder(MINILM, self.device) if self.name == "portable" else _reference_encoder()

    @property
    def rough_encoder(self) -> Batched[str, Any] | None:
        return plugin.load_rough_sentence_encoder(MINILM, self.device) if self.name == "portable" else None

    @cached_property
    def masked_lm(self) -> plugin.MaskedLM:
        return plugin.load_masked_lm(BERT, self.device)


_reference_vectors = cache(reference.load_vectors)
_reference_encoder = cache(reference.load_encoder)


@cache
def _from_file(path: Path, _content_digest: str) -> Neighbours:
    return read_neighbours(path)
