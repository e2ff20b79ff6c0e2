"""`advbench train`: one defended model, in a folder that stands on its own."""

import shutil
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from advbench.core.code_files import CodeReference
from advbench.core.contracts import Defense
from advbench.core.errors import InputError
from advbench.core.files import write_json
from advbench.core.progress import log
from advbench.evaluation.tasks import ProfileTask
from advbench.models import shipped
from advbench.models.source import find_model
from advbench.pipeline.benchmark import announce, check
from advbench.pipeline.executor import open_executor
from advbench.pipeline.plan import Plan
from advbench.pipeline.row import Row
from advbench.pipeline.trained_models import ensure_trained
from advbench.results import tracking
from advbench.results.metrics import wilson_interval
from advbench.results.store import locked
from advbench.training.history import History

_TEXTATTACK_FILE = '''"""For `textattack attack --model-from-file`."""

from pathlib import Path

import advbench
from advbench_attacks import as_model_wrapper

model = as_model_wrapper(advbench.load(Path(__file__).parent, trust_code=True).predictor)
'''


def ship(plan: Plan) -> Path:
    out = plan.options.out.expanduser().absolute()
    row = _only_row(plan)
    assert row.training is not None
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"'{out}' is not empty. Give --out a new folder, or remove this one.")
    # Beside the model, so that an interrupted training resumes and the folder appears whole.
    work = out.with_name(f".{out.name}.training")
    check(plan)
    announce(plan, work)
    with locked(work):
        with open_executor(plan.options, plan.settings, plan.plugin_modules) as executor:
            trained = ensure_trained(row.training, work, executor)
            ((_, (profile,)),) = executor.evaluate([ProfileTask(row.victim(work), row.material.sample, row.seed)])
        right, n = sum(answer.accuracy for answer in profile.answers.values()), len(profile.answers)
        clean = {"cla": 100 * right / n, "cla_interval": wilson_interval(right, n), "n": n}
        _describe(trained, row, clean)
        trained.replace(out)
    shutil.rmtree(work)
    log.info("Clean accuracy with the defense on: %.1f on %d examples.", clean["cla"], n)
    if plan.settings.mlflow:
        with tracking.tolerating_failure():
            _track(out, row, 100 * right / n)
    return out


def _only_row(plan: Plan) -> Row:
    if len(plan.rows) != 1:
        raise InputError(
            f"That would be {len(plan.rows)} models. Give one defense, data set, seed and value of each setting."
        )
    if plan.rows[0].training is None:
        raise InputError(
            f"There is nothing to train for '{plan.rows[0].name}' here. Give a pre-trained encoder as --model."
        )
    return plan.rows[0]


def _describe(folder: Path, row: Row, clean: dict[str, Any]) -> None:
    defense, info = row.defense, row.info
    assert isinstance(defense, Defense)
    if reference := CodeReference.of_class(type(defense)):
        shutil.copyfile(reference.path, folder / shipped.PLUGIN)
    for name in defense.inference_helpers:
        shutil.copytree(find_model(getattr(defense, name)).folder, folder / name, dirs_exist_ok=True)
    described = {
        "name": row.name,
        "class_in_file": reference and reference.name,
        "parameters": info.parameters,
        "helpers": {name: name for name in defense.inference_helpers},
    }
    manifest = {
        "format": shipped.FORMAT,
        "defense": described,
        "label_names": info.label_names,
        "columns": row.material.dataset.columns,
        "max_length": row.max_length,
        "base_model": Path(info.model).name if Path(info.model).exists() else info.model,
        "dataset": Path(info.dataset).name,
        "data": info.data,
        "settings": info.settings | {"seed": row.seed},
        "clean": clean,
        "advbench": version("advbench"),
    }
    write_json(folder / shipped.STATISTICS, row.statistics)
    write_json(folder / shipped.MANIFEST, manifest)
    (folder / "textattack_model.py").write_text(_TEXTATTACK_FILE, encoding="utf-8")
    (folder / "README.md").write_text(_card(manifest), encoding="utf-8")


def _card(manifest: dict[str, Any]) -> str:
    from advbench.reports.text_formats import markdown_text

    clean, data, defense = manifest["clean"], manifest["data"], manifest["defense"]
    facts = {
        "Base model": manifest["base_model"],
        "Data": f"{manifest['dataset']}, {data['train']['size']} training rows",
        "Input": " + ".join(manifest["columns"]),
        "Classes": ", ".join(manifest["label_names"]),
        "Defense": ", ".join([defense["name"], *(f"{key}={value}" for key, value in defense["parameters"].items())]),
        "Training": ", ".join(f"{key}={value}" for key, value in manifest["settings"].items()),
        "Clean accuracy": "{:.1f} (95% interval {:.1f} to {:.1f}) on {} examples of the {} split".format(
            clean["cla"], *clean["cla_interval"], clean["n"], data["evaluation_split"]
        ),
    }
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
`{shipped.STATISTICS}` may list every word of the training data, so share it as you would that data.
"""


def _track(out: Path, row: Row, cla: float) -> None:
    from advbench.results.serving import log_model

    info = row.info
    tracker = tracking.Tracker(out.name, f"model-{info.victim}")
    params = {"defense": info.defense, "dataset": info.dataset, "model": info.model} | info.parameters | info.settings
    run_id = tracker.log_child(
        f"train {row.name}", info.victim, params, {"cla": cla}, {}, asdict(History.read(out))["curves"]
    )
    if run_id is not None:
        log.info("Serve it with: mlflow models serve --env-manager local -m %s", log_model(out, run_id))
        tracker.finish(run_id)
