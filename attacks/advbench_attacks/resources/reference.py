"""TextAttack's own resources: counter-fitted vectors and the Universal Sentence Encoder."""

from importlib import import_module
from typing import Any

from advbench.plugin import Batched, InputError, describe, import_textattack
from advbench_attacks.resources.neighbours import WordVectors

_CACHED_TEXTS = 10_000
_OR_PORTABLE = "or use --set resources=portable"


def require_extra() -> None:
    """Raise `InputError` unless TensorFlow Hub can be imported."""
    try:
        import_module("tensorflow_hub")
    except ImportError as error:
        if error.name == "pkg_resources":
            cause, mend = "TensorFlow Hub needs pkg_resources, which this setuptools lacks", "'setuptools<81'"
        else:
            cause = f"The reference resources need TensorFlow ({describe(error)})"
            mend = "'.[reference]' in advbench's folder"
        raise InputError(f"{cause}. Run pip install {mend}, {_OR_PORTABLE}.") from error


def load_vectors() -> WordVectors:
    """Return the counter-fitted vectors, which TextAttack downloads at the first call."""
    try:
        embedding = import_textattack().shared.WordEmbedding.counterfitted_GLOVE_embedding()
    except Exception as error:
        raise InputError(
            f"Cannot download TextAttack's counter-fitted vectors ({describe(error)}). "
            f"Give a copy with --set synonyms=FILE, {_OR_PORTABLE}."
        ) from error
    matrix = embedding.embedding_matrix
    return WordVectors([embedding.index2word(row) for row in range(len(matrix))], matrix)


def load_encoder() -> Batched[str, Any]:
    """Return the Universal Sentence Encoder as a cached function of texts."""
    encoder = import_textattack().constraints.semantics.sentence_encoders.UniversalSentenceEncoder()
    try:
        encoder.encode(["The model loads at the first call."])
    except Exception as error:
        raise InputError(
            f"Cannot load the Universal Sentence Encoder ({describe(error)}). "
            f"Put a copy in TFHUB_CACHE_DIR, {_OR_PORTABLE}."
        ) from error
    return Batched(lambda texts: list(encoder.encode(texts)), _CACHED_TEXTS)
