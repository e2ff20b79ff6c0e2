"""`advbench predict`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import advbench
from advbench.cli import options as flag
from advbench.cli.output import say
from advbench.core.errors import InputError, unknown_name
from advbench.messages.escaping import printable

if TYPE_CHECKING:
    from advbench.core.types import Texts
    from advbench_runtime.predicting import LoadedModel, Prediction

_SETTINGS = ("text_columns", "encoding", "device", "trust_code", "wrapped_model")
_TEXTS_AT_ONCE = 256


def predict(
    model_dir: Annotated[Path, Argument(help="A folder that `advbench train` or `advbench ship` wrote.")],
    texts: Annotated[list[str] | None, Argument(help="Texts; for a model of pairs, two for each input.")] = None,
    input: Annotated[Path | None, Option(metavar="FILE", help="A table, or a .txt or - with a text a line.")] = None,
    explain: Annotated[bool, Option("--explain", help="Show what the defense suspected, and read.")] = False,
    seed: Annotated[int | None, Option(min=0, help="Fix a randomized defense's draws.")] = None,
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help=", ".join(_SETTINGS))] = None,
    as_json: flag.Json = False,
) -> None:
    """Classify texts with a defended model."""
    from advbench.core.settings import DataSettings, ModelSettings
    from advbench.data.unlabelled import stream_texts

    if bool(texts) == (input is not None):
        raise InputError("Give either texts or --input FILE.")
    values = flag.key_values(settings)
    if unknown := values.keys() - set(_SETTINGS):
        raise unknown_name("setting", min(unknown), _SETTINGS)
    trust_code = ModelSettings.parse({"trust_code": values.pop("trust_code", False)}, "").trust_code
    wrapped, device = values.pop("wrapped_model", None), values.pop("device", "auto")
    model = advbench.load(model_dir, model=wrapped, device=device, seed=seed, trust_code=trust_code)
    width, listed = len(model.columns), texts or []
    inputs: Iterator[Texts] = (tuple(listed[at : at + width]) for at in range(0, len(listed), width))
    if input is not None:
        inputs = stream_texts(input, model.columns, DataSettings.parse(values, ""))
    count = empty = 0
    for text, prediction in _predictions(model, inputs, explain):
        if as_json:
            sys.stdout.write((",\n" if count else "[\n") + json.dumps(_as_dict(text, prediction, explain)))
        else:
            print(_as_line(text, prediction))
        count, empty = count + 1, empty + (prediction is None)
    if as_json:
        print("\n]" if count else "[]")
    if empty:
        say(f"Warning: {empty} of {count} inputs are empty and got no label.")


def _predictions(
    model: LoadedModel, inputs: Iterator[Texts], explain: bool
) -> Iterator[tuple[Texts, Prediction | None]]:
    """An empty text keeps its place in the output."""
    while part := list(islice(inputs, _TEXTS_AT_ONCE)):
        answers = model.stream([texts for texts in part if any(map(str.strip, texts))], explain=explain)
        yield from ((texts, next(answers) if any(map(str.strip, texts)) else None) for texts in part)


def _as_dict(texts: Texts, prediction: Prediction | None, explain: bool) -> dict[str, object]:
    shown: dict[str, object] = dict(zip(("text", "text_pair"), texts, strict=False))
    shown |= {name: prediction and getattr(prediction, name) for name in ("label", "index", "probabilities")}
    if prediction and prediction.blocked is not None:
        shown["blocked"] = prediction.blocked
    if explain:
        suspects = (prediction and prediction.suspects) or []
        shown["words"] = [{"word": texts[found.field][found.start : found.end]} | asdict(found) for found in suspects]
        shown["reading"] = prediction and prediction.reading
    return shown


def _as_line(texts: Texts, prediction: Prediction | None) -> str:
    if prediction is None:
        return "\t".join(["", "", *map(printable, texts)])
    # A multi-label model has no score for the case that no label fires.
    probability = prediction.probabilities.get(prediction.label, 1 - max(prediction.probabilities.values()))
    lines = ["\t".join(map(printable, [prediction.label, f"{probability:.3f}", *texts]))]
    if prediction.suspects is not None:
        acted = [f"{texts[s.field][s.start : s.end]} ({s.action})" for s in prediction.suspects if s.action]
        lines.append(f"  suspected: {printable(', '.join(acted)) or 'nothing'}")
    if prediction.reading not in (None, texts):
        lines.append("  read as: " + "\t".join(map(printable, prediction.reading or ())))
    return "\n".join(lines)
