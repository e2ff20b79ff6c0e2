"""How long a run will take: its training by counting operations, and its attacks from the examples so far."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from advbench.core.words import count_words
from advbench.messages.progress import log
from advbench.pipeline.plan import Plan
from advbench.pipeline.row import PlannedRow
from advbench.pipeline.wanted import lacking
from advbench.results.stored import StoredRow
from advbench.training.task import TrainingTask

# The share of the float32 rate that training reaches. It lies between that of training in 32 bits and in 16.
_TRAINING_EFFICIENCY = 0.55
# Even the shortest text costs a search about as much as so many words more do.
_WORDS_PER_EXAMPLE = 20


class TimeLeft:
    """Scales the time that the turns so far took to the work that the `stored` rows of `plan` still lack.

    `models` is the folder of trained models.
    """

    def __init__(self, plan: Plan, stored: Mapping[tuple[str, str, str, int], StoredRow], models: Path) -> None:
        self._plan = plan
        self._stored = stored
        self._models = models
        self._cost = self._seconds = 0.0

    def cost(self, rows: Sequence[PlannedRow], part: slice) -> float:
        """Return the work that `rows` lack in a `part` of their samples: the words to attack, once for each pass."""
        total = 0.0
        for row in rows:
            stored = self._stored[row.info.slot]
            answers = stored.profile.answers if stored.profile else {}
            words = {
                example.id: _WORDS_PER_EXAMPLE + min(count_words(example.texts), row.max_length)
                for example in row.data.sample[part]
                if example.id not in answers or answers[example.id].right
            }
            direct = (key for info, ids in lacking(self._plan, row, stored) if info.mode == "direct" for key in ids)
            total += row.defense.passes_per_query * sum(words.get(key, 0) for key in direct)
        return total

    def note(self, cost: float, seconds: float, *, is_first: bool) -> None:
        """Learn that a turn of that `cost` took `seconds`. A row's first starts afresh, as its model may differ."""
        if is_first and cost:
            self._cost = self._seconds = 0
        self._cost, self._seconds = self._cost + cost, self._seconds + seconds

    def say(self, rows: Sequence[PlannedRow], done: int, later: Sequence[PlannedRow]) -> None:
        """Log the time that `rows` need after their first `done` examples, with the `later` rows and their training."""
        cost = self.cost(rows, slice(done, None)) + self.cost(later, slice(None))
        if self._plan.purpose == "run" and self._cost and cost:
            seconds = cost * self._seconds / self._cost + self._training_seconds(later)
            log.info("Time left%s: about %s", " in this part" if self._plan.part else "", spoken(seconds))

    def _training_seconds(self, rows: Sequence[PlannedRow]) -> float:
        """At the pace of the trainings that have ended."""
        ended = [
            history["seconds"] / row.training.example_passes
            for row in self._plan.rows
            if row.training and (history := self._stored[row.info.slot].training)
        ]
        return sum(task.example_passes * ended[-1] for task in untrained(rows, self._models)) if ended else 0


def untrained(rows: Sequence[PlannedRow], models: Path) -> list[TrainingTask]:
    """Return the distinct trainings of `rows` whose model is not yet in the folder `models`."""
    tasks = {row.training.key: row.training for row in rows if row.training}
    return [task for key, task in tasks.items() if not (models / key).exists()]


def training_operations(task: TrainingTask, tokens: float) -> float:
    """Return the arithmetic of `task` on texts of `tokens` word pieces. A step counts as three forward passes."""
    config = task.source.config
    width = config.get("hidden_size", config.get("dim", 0))
    layers = config.get("num_hidden_layers", config.get("n_layers", 0))
    return float(3 * task.example_passes * tokens * 24 * layers * width**2)


def training_rate(device: str) -> float:
    """Return the operations a second that training may reach on `device`, by timing a matrix product there."""
    import torch

    from advbench.models.fast.linear import FrozenLinear

    size = 768 if device == "cpu" else 4096
    product, rows = FrozenLinear(torch.nn.Linear(size, size, device=device)), torch.ones(size, size, device=device)
    seconds = []
    for _ in range(6):
        started = time.perf_counter()
        float(product(rows)[0, 0])
        seconds.append(time.perf_counter() - started)
    return _TRAINING_EFFICIENCY * 2 * size**3 / min(seconds)


def spoken(seconds: float) -> str:
    """Return a time in words, such as "40 seconds" or "3 hours"."""
    if seconds < 180:
        return f"{5 * max(1, round(seconds / 5))} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours"
