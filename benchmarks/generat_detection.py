"""Does a model folder's detector tell attacked words from the others?

Usage: python benchmarks/generat_detection.py MODEL_DIR FILE...
Each FILE has the columns `original` and `perturbed`, from texts that the model was not trained on.
"""

from pathlib import Path

import numpy as np
import typer

import advbench
from advbench.core.words import align, is_word
from advbench.data.formats import read_table


def main(model_dir: Path, files: list[Path], texts: int = 300) -> None:
    model = advbench.load(model_dir)
    for path in files:
        columns = read_table(path, ("original", "perturbed")).columns
        areas = []
        for original, perturbed in list(zip(columns["original"], columns["perturbed"], strict=True))[:texts]:
            added = {span for edit in align(original, perturbed) for span in edit.added}
            suspects = model.predict(perturbed, explain=True)[0].suspects or []
            words = [found for found in suspects if is_word(perturbed[found.start : found.end])]
            changed, kept = (
                [w.score for w in words if ((w.start, w.end) in added) == is_new] for is_new in (True, False)
            )
            if changed and kept:
                areas.append((1 + np.sign(np.subtract.outer(changed, kept)).mean()) / 2)
        error = np.std(areas, ddof=1) / len(areas) ** 0.5
        print(
            f"{path.name}: AUC {np.mean(areas):.3f}, standard error {error:.3f}, over {len(areas)} texts; chance is 0.5"
        )


if __name__ == "__main__":
    typer.run(main)
