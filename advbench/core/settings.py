"""The harness's own parameters, one class for each section of `--set`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from advbench.core.parameters import Parameters

Precision = Literal["float32", "bfloat16"]


def split_commas(value: object) -> object:
    """Let `a,b` and a lone value stand for a list."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value if isinstance(value, list | tuple | range) else [value]


def _split_pairs(value: object) -> object:
    if isinstance(value, dict):
        return {str(old): str(new) for old, new in value.items()}
    pairs = [part.split(":") for part in str(value).split(",")]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("write it as OLD:NEW,OLD:NEW")
    return {old.strip(): new.strip() for old, new in pairs}


class DataSettings(Parameters):
    """How files are read, and the sample drawn."""

    text_columns: Annotated[tuple[str, ...], BeforeValidator(split_commas), Field(max_length=2)] = ()
    """The text column of a file, or two, such as subject,body. Found if left out."""
    pairs: bool | None = None
    """Whether the model reads two text columns as a pair, or joined into one text. Found if left out."""
    label_column: str | None = None
    """The label column of a file, its yes-or-no columns (A,B), or `none` for texts alone. Found if left out."""
    encoding: str | None = None
    """The encoding of a text file, if it is not UTF-8, UTF-16 or Windows-1252."""
    label_map: Annotated[dict[str, str], BeforeValidator(_split_pairs)] = Field(default_factory=dict)
    """Renames a file's labels, for instance to a model's own: pos:POSITIVE,neg:NEGATIVE."""
    min_words: int = Field(default=0, ge=0)
    """Attack only texts of at least this many words."""
    sample_seed: int = 0
    """Picks the attacked sample, which every cell and seed of a run shares."""


class ModelSettings(Parameters):
    """How models are loaded."""

    max_length: int | None = Field(default=None, ge=8)
    """Word pieces that the model reads. By default all that a finished one can, and in training what the data needs."""
    inference_precision: Precision = "float32"
    """The type in which the attacked model answers. bfloat16 rounds more, and is faster on hardware that has it."""
    allow_pickle: bool = False
    """Accept weights in pytorch_model.bin, a pickle, where there are no safetensors."""
    trust_code: bool = False
    """Run the plugin file that a model folder carries."""
    wrapped_model: str | None = None
    """For a shipped folder that holds no model: the one that it wraps, as FILE.py:NAME, a file or a URL."""


class TrainSettings(Parameters):
    """Fine-tuning. DEFENSE.KEY sets one for that defense alone. The preset's values override these defaults."""

    epochs: int = Field(default=3, ge=1)
    """The most passes over the training examples."""
    train_size: int | None = Field(default=None, ge=2)
    """Train on a fixed stratified subset of at most this many examples."""
    validation_size: int | None = Field(default=None, ge=2)
    """Validate on a fixed stratified subset of at most this many examples."""
    batch_size: int = Field(default=32, ge=1)
    """Examples in one step. If neither it nor max_length is given, long texts get a half or a quarter of 32."""
    learning_rate: float = Field(default=5e-5, gt=0)
    """The peak, reached when warm-up ends."""
    final_learning_rate: float = Field(default=1e-6, ge=0)
    """Where the cosine decay ends."""
    warmup: float = Field(default=0.1, ge=0)
    """Linear warm-up: a share of all steps if under 1, else a number of steps."""
    weight_decay: float = Field(default=0.01, ge=0)
    """AdamW's decay of weight matrices."""
    clip: Literal["norm", "value"] = "norm"
    """Clip the gradient's norm to 1, or each of its values to [-1, 1]."""
    patience: int = Field(default=2, ge=1)
    """Stop after this many epochs without a better validation accuracy."""
    mixed_precision: bool | None = None
    """Train with 16-bit products; by default on CUDA, and on a CPU that has bfloat16."""


class RunSettings(Parameters):
    """None of these is part of a cell's identity: changing one keeps the stored records."""

    device: str = "auto"
    """auto (CUDA if there is one), cpu, cuda or cuda:N."""
    time_limit: float = Field(default=600, gt=0)
    """Seconds of computing that one example may take under one attack."""
    in_flight: int = Field(default=64, ge=1)
    """Examples attacked at once."""
    modes: Literal["both", "transfer"] = "both"
    """transfer: attack only `none` directly, and replay its texts on the other defenses."""
    train_workers: int | None = Field(default=None, ge=1)
    """Ray Train workers for one training, if not --workers."""
    attack_gpus: float | None = Field(default=None, ge=0, le=1)
    """GPUs for each attack worker; a fraction shares one. By default the cluster's GPUs are divided among them."""
    shard_size: int = Field(default=32, ge=1)
    """Examples that an attack worker takes at once."""
    cluster_timeout: float = Field(default=900, gt=0)
    """Seconds to wait for a cluster to supply workers."""
    checkpoint_seconds: float = Field(default=60, ge=0)
    """Training time between checkpoints."""
    mlflow: bool = True
    """Copy the results to MLflow."""
