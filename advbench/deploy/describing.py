"""What makes a folder of trained weights a model folder: the manifest, the defense's files and a card."""

import shutil
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle

from advbench.core.code_files import CodeReference
from advbench.core.files import write_json
from advbench.core.migrations import MODEL_FOLDER
from advbench.core.registry import DEFENSES
from advbench.deploy.folder import MANIFEST, PICKLED, PLUGIN, STATISTICS, file_prefix
from advbench.models.source import find_model
from advbench.results.stored import RowInfo
from advbench.training.defense import Cleaning, Front

_TEXTATTACK_FILE = '''"""For `textattack attack --model-from-file`."""

from pathlib import Path

import advbench
from advbench_attacks import as_model_wrapper

model = as_model_wrapper(advbench.load(Path(__file__).parent, trust_code=True).predictor)
'''


def describe_model(
    folder: Path, links: Sequence[Front], info: RowInfo, columns: Sequence[str], clean: dict[str, Any]
) -> None:
    """Write the manifest, the statistics and the card into the model's `folder`.

    `links` are the defenses in the order in which a text passes them, and `clean` its figures without an attack.
    """
    manifest = {
        "format": MODEL_FOLDER.version,
        "defense": _store(links[-1], folder, ""),
        "before": [_store(front, folder, file_prefix(position)) for position, front in enumerate(links[:-1])],
        "harmful": info.harmful,
        "threshold": info.threshold,
        "label_names": info.label_names,
        "columns": columns,
        "max_length": info.settings["max_length"],
        "base_model": Path(info.model).name if Path(info.model).exists() else info.model,
        "dataset": Path(info.dataset).name,
        "data": info.data,
        "settings": info.settings | {"seed": info.seed},
        "clean": clean,
        "advbench": version("advbench"),
    }
    write_json(folder / MANIFEST, manifest)
    (folder / "textattack_model.py").write_text(_TEXTATTACK_FILE, encoding="utf-8")
    (folder / "README.md").write_text(_card(manifest), encoding="utf-8")


def _store(link: Front, folder: Path, prefix: str) -> dict[str, Any]:
    """By the name under which a package offers it, else with its file, else (from a notebook) as a pickle."""
    defense = link.defense
    reference = defense.reference if isinstance(defense, Cleaning) else CodeReference.of_class(type(defense))
    offered = DEFENSES.name_of(type(defense))
    if reference:
        shutil.copyfile(reference.path, folder / (prefix + PLUGIN))
    elif not offered:
        (folder / (prefix + PICKLED)).write_bytes(cloudpickle.dumps(defense))
    for name in defense.inference_helpers:
        shutil.copytree(find_model(getattr(defense, name)).folder, folder / (prefix + name), dirs_exist_ok=True)
    write_json(folder / (prefix + STATISTICS), link.statistics)
    return {
        "name": offered or link.name,
        "class_in_file": reference and reference.name,
        "pickled": not (reference or offered),
        "parameters": defense.model_dump(mode="json"),
        "helpers": {name: prefix + name for name in defense.inference_helpers},
    }


def _card(manifest: dict[str, Any]) -> str:
    from advbench.reports.text_formats import markdown_text

    clean, data, defense = manifest["clean"], manifest["data"], manifest["defense"]
    facts = {
        "Base model": manifest["base_model"],
        "Data": f"{manifest['dataset']}, {data['train']['size']} training rows",
        "Input": " + ".join(manifest["columns"]),
        "Classes": ", ".join(manifest["label_names"]),
        "Defense": ", ".join(
            [
                "+".join(link["name"] for link in (*manifest["before"], defense)),
                *(f"{key}={value}" for key, value in defense["parameters"].items()),
            ]
        ),
        "Training": ", ".join(f"{key}={value}" for key, value in manifest["settings"].items()),
        "Recall"
        if manifest["harmful"]
        else "Clean accuracy": "{:.1f} (95% interval {:.1f} to {:.1f}) on {} examples of the {} split".format(
            clean["cla"], *clean["cla_interval"], clean["n"], data["evaluation_split"]
        ),
    }
    if manifest["harmful"]:
        harmful = ", ".join(manifest["label_names"][label] for label in manifest["harmful"])
        facts["Blocks"] = harmful + (
            f", from a probability of {manifest['threshold']:g}" if manifest["threshold"] else ""
        )
    if "fpr" in clean:
        facts["False positives"] = f"{clean['fpr']:.1f}% of {clean['harmless']} harmless rows"
    rows = "\n".join(f"| {name} | {markdown_text(value)} |" for name, value in facts.items())
    return f"""# A text classifier, trained with advbench {manifest["advbench"]}

| | |
|---|---|
{rows}

```python
import advbench

model = advbench.load("THIS_FOLDER")
model.predict([...])
```

Loading the weights with transformers alone leaves out whatever the defense does at inference.
A defense is no guarantee: measure this model under attack with `advbench run --model THIS_FOLDER --dataset DATA`.
A built-in defense keeps only digests of rare words in `{STATISTICS}`. A defense of your own keeps what it chooses.
"""
