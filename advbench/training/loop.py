"""The training loop."""

import io
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from advbench.core.errors import InputError
from advbench.core.identity import derive_seed
from advbench.core.migrations import migrate_checkpoint
from advbench.core.settings import TrainSettings
from advbench.core.types import Example
from advbench.data.splits import stratified_sample
from advbench.messages.progress import log, progress_bar
from advbench.models.classifier import Classifier
from advbench.models.fast.allocator import return_freed_memory, tune_memory
from advbench.models.fast.linear import speed_up_linear_layers
from advbench.training.dropout import ExampleDropout
from advbench.training.group import Checkpoints, Group
from advbench.training.history import History
from advbench.training.objective import Objective, Step
from advbench.training.precision import half_precision
from advbench.training.schedule import bucketed_batches, learning_rate

_POINTS_PER_CURVE = 200
_VALIDATION_CHUNK = 2048
_STEPS_PER_TRIM = 10


@dataclass(frozen=True)
class _Resumed:
    optimizer: dict[str, Any]
    train: list[Example]
    """The phase's examples, if its objective had replaced them."""
    examples: list[Example]
    """The same for the epoch's."""


class Trainer:
    """Fine-tunes a classifier in place. Each phase leaves it with the weights of its best epoch.

    Every random draw is seeded from the step and the example. So a resumed run ends as an unbroken one would, and
    several workers as one would.
    """

    def __init__(
        self,
        classifier: Classifier,
        objective: Objective,
        settings: TrainSettings,
        seed: int,
        tools: Any = None,
        group: Group | None = None,
    ) -> None:
        self.classifier = classifier
        self.tools = tools
        self.group = group or Group()
        self.memory: dict[str, Tensor] = {}
        self._phases, self._given_settings, self._given_seed = objective.training_phases(), settings, seed
        self._finished = History()
        self._next_save = 0.0
        speed_up_linear_layers(classifier)
        self._dropout = ExampleDropout(classifier)
        self._weights: list[Tensor] = [weight for weight in classifier.parameters() if weight.requires_grad]
        half = half_precision(classifier, settings.mixed_precision)
        self._autocast = torch.autocast(classifier.device.type, dtype=half, enabled=half is not None)
        self._scaler = torch.GradScaler(enabled=half == torch.float16)
        self._enter_phase(0)

    def fit(
        self,
        train: Sequence[Example],
        validation: Sequence[Example],
        title: str,
        checkpoints: Checkpoints,
        checkpoint_seconds: float = 60,
    ) -> History:
        """Train on `train`, choose epochs on `validation`, and return the history. `title` names the progress bar.

        It resumes from `checkpoints`, and writes to them about every `checkpoint_seconds`.
        """
        tune_memory()
        resumed = self._resume(checkpoints)
        self._next_save = time.monotonic() + checkpoint_seconds
        trainable = [weight for weight in self.classifier.parameters() if weight.requires_grad]
        for number in range(self._phase_number, len(self._phases)):
            if resumed is None:
                self._enter_phase(number)
            name, size = self._phase.name, self._phase.train_size
            given = train if size is None else stratified_sample(train, size, 0)
            shown = f"{title}: {name}" if name else title
            self._fit_phase(given, validation, shown, checkpoints, checkpoint_seconds, resumed)
            self._finished.extend(self.history, name)
            self._train_only(trainable)
            resumed = None
        self._dropout.remove()
        return self._finished

    def _enter_phase(self, number: int) -> None:
        self._phase_number, self._phase = number, self._phases[number]
        self.objective, self.settings = self._phase.objective, self._phase.settings(self._given_settings)
        # A first phase that is plain gives the very model of plain fine-tuning.
        self.seed = derive_seed(self._given_seed, "phase", number) if number else self._given_seed
        self.history = History()
        self._best_weights: dict[str, Tensor] | None = None

    def _fit_phase(
        self,
        given: Sequence[Example],
        validation: Sequence[Example],
        title: str,
        checkpoints: Checkpoints,
        checkpoint_seconds: float,
        resumed: _Resumed | None,
    ) -> None:
        history, settings, ticked = self.history, self.settings, time.monotonic()
        if resumed is None:
            train = self.objective.before_training(self.classifier.eval(), given, self._shared_step(0, "before"))
            examples = train
        else:
            train = resumed.train or given
            examples = resumed.examples or train
        self._build_optimizer(resumed)
        lengths = [len(self.classifier.tokenizer.encode([example.texts])[0].tokens.ids) for example in train]
        steps_per_epoch = math.ceil(len(train) / settings.batch_size)
        total_steps = steps_per_epoch * settings.epochs
        steps_per_point = math.ceil(min(total_steps, 3 * steps_per_epoch) / _POINTS_PER_CURVE)
        losses: list[Tensor] = []
        with progress_bar(title, total_steps, history.steps, "step") as bar:
            for epoch in range(history.steps // steps_per_epoch + 1, settings.epochs + 1):
                if self._phase.is_validated and epoch - 1 - history.best_epoch >= settings.patience:
                    log.info("Stopping early: epoch %d had the best validation accuracy.", history.best_epoch)
                    break
                if history.steps % steps_per_epoch == 0:
                    step = self._shared_step(history.steps / total_steps, "examples", epoch)
                    examples = self.objective.examples(self.classifier.eval(), train, epoch, step) or train
                batches = bucketed_batches(lengths, settings.batch_size, self._rng("order", epoch))
                self.classifier.train()
                for batch in batches[history.steps % steps_per_epoch :]:
                    losses.append(self._update([examples[index] for index in batch], total_steps))
                    epoch_ends = history.steps % steps_per_epoch == 0
                    if epoch_ends or history.steps % steps_per_point == 0:
                        self._note_loss(losses)
                    if epoch_ends and self._phase.is_validated:
                        self._validate(validation, epoch, history.steps / total_steps)
                    previous, ticked = ticked, time.monotonic()
                    history.seconds += ticked - previous
                    if self.group.rank == 0 and ticked >= self._next_save and history.steps < total_steps:
                        self._save(checkpoints, () if train is given else train, () if examples is train else examples)
                        # A large model waits longer, so that saving stays a small share of the time.
                        self._next_save = ticked + checkpoint_seconds * (1 + (time.monotonic() - ticked) / 3)
                    bar.update()
        self._optimizer.zero_grad()
        if self._best_weights is not None:
            self.classifier.load_state_dict(self._best_weights)
        self.objective.after_training(self.classifier.eval(), train, self._shared_step(1, "after"))

    def _build_optimizer(self, resumed: _Resumed | None) -> None:
        rates = self.objective.trained_weights(self.classifier, self._shared_step(0, "weights"))
        self._train_only(list(rates))
        self._rates, groups = [], []
        for rate in dict.fromkeys(rates.values()):
            for is_matrix in (True, False):
                weights = [weight for weight in rates if rates[weight] == rate and (weight.ndim > 1) == is_matrix]
                groups.append({"params": weights, "weight_decay": self.settings.weight_decay if is_matrix else 0.0})
                self._rates.append(rate)
        self._optimizer = torch.optim.AdamW(groups, fused=True)
        if resumed is not None:
            self._optimizer.load_state_dict(resumed.optimizer)
            # Or this copy would take up memory until the phase ends.
            resumed.optimizer.clear()

    def _train_only(self, weights: Sequence[Tensor]) -> None:
        self.classifier.requires_grad_(False)
        self._weights = [weight.requires_grad_() for weight in weights]

    def compute_gradients(self, examples: Sequence[Example], progress: float) -> Tensor:
        """Leave the gradients of the batch `examples` on the weights, and return this worker's part of its loss.

        `progress` is the share of the planned steps that is done.
        """
        classifier, number = self.classifier, self.history.steps
        for trained in self._weights:
            trained.grad = None
        own = self.group.share(examples)
        weight = len(own) / len(examples)
        # A worker with no example still goes through the step, at no weight, since the others may wait for it.
        own = own or examples[:1]
        torch.manual_seed(derive_seed(self.seed, "torch", number, self.group.rank))
        self._dropout.rngs = [self._rng("dropout", number, example.id) for example in own]
        step = replace(
            self._step(own, number, progress),
            backward=lambda part: self._scaler.scale(part * weight).backward(),
            batch_mean=lambda mean: self.group.total(mean.detach() * weight),
            batch_examples=examples,
            batch_rows=lambda rows: self.group.batch_rows(rows, len(examples)),
        )
        encoded = classifier.tokenizer.encode([example.texts for example in own])
        batch = classifier.pad(self.objective.inputs(classifier, encoded, step))
        labels = torch.tensor([example.label for example in own], device=classifier.device)
        with self._autocast:
            loss = self.objective.loss(classifier, batch, labels, step)
        step.backward(loss)
        self.group.sum_gradients(self._weights)
        return loss.detach().float() * weight

    def _rng(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.seed, *purpose))

    def _step(self, examples: Sequence[Example], name: object, progress: float) -> Step:
        rngs, shared = [self._rng("step", name, example.id) for example in examples], self._rng("batch", name)
        return Step(rngs, progress, self.tools, memory=self.memory, examples=examples, batch_rng=shared)

    def _shared_step(self, progress: float, *purpose: object) -> Step:
        """For a hook that every worker runs alike."""
        rng = self._rng(*purpose)
        return Step([rng], progress, self.tools, spread=self.group.spread, memory=self.memory, batch_rng=rng)

    def _update(self, examples: list[Example], total_steps: int) -> Tensor:
        progress = self.history.steps / total_steps
        loss = self.compute_gradients(examples, progress)
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * learning_rate(self.settings, self.history.steps, total_steps)
        self._scaler.unscale_(self._optimizer)
        step = self._shared_step(progress, "gradients", self.history.steps)
        self.objective.adjust_gradients(self.classifier, replace(step, clip=self._clip))
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self.history.steps += 1
        if self.history.steps % _STEPS_PER_TRIM == 0:
            return_freed_memory()
        return loss

    def _clip(self) -> None:
        if self.settings.clip == "norm":
            torch.nn.utils.clip_grad_norm_(self._weights, 1.0)
        else:
            torch.nn.utils.clip_grad_value_(self._weights, 1.0)

    def _note_loss(self, losses: list[Tensor]) -> None:
        loss = float(self.group.total(torch.stack(losses).mean()))
        losses.clear()
        if not math.isfinite(loss):
            rate = (
                f"the learning rate of its {self._phase.name}" if self._phase.learning_rate else "train.learning_rate"
            )
            raise InputError(f"Training diverged at step {self.history.steps}. Lower {rate}.")
        self.history.add("train_loss", loss)
        self.history.add("learning_rate", self._optimizer.param_groups[0]["lr"])

    def _validate(self, validation: Sequence[Example], epoch: int, progress: float) -> None:
        classifier = self.classifier.eval()
        own = self.group.share(validation)
        correct = torch.zeros((), device=classifier.device)
        for start in range(0, len(own), _VALIDATION_CHUNK):
            chunk = own[start : start + _VALIDATION_CHUNK]
            encoded = classifier.tokenizer.encode([example.texts for example in chunk])
            logits = self.objective.validation_logits(classifier, encoded, self._step(chunk, "validation", progress))
            correct += int((logits.argmax(1) == [example.label for example in chunk]).sum())
        accuracy = 100 * float(self.group.total(correct)) / len(validation)
        self.history.add("validation_accuracy", accuracy)
        if accuracy > self.history.best_accuracy or epoch <= self.objective.min_epochs:
            self.history.best_accuracy, self.history.best_epoch = accuracy, epoch
            is_last = epoch == self.settings.epochs
            self._best_weights = (
                None if is_last else {name: w.to("cpu", copy=True) for name, w in classifier.state_dict().items()}
            )

    def _save(self, checkpoints: Checkpoints, train: Sequence[Example], examples: Sequence[Example]) -> None:
        state = {
            "weights": self.classifier.state_dict(),
            "best_weights": self._best_weights,
            "optimizer": self._optimizer.state_dict(),
            "scaler": self._scaler.state_dict(),
            "history": asdict(self.history),
            "examples": [(example.id, example.texts, example.label) for example in examples],
            "phase": self._phase_number,
            "finished": asdict(self._finished),
            "train": [(example.id, example.texts, example.label) for example in train],
            "memory": self.memory,
        }
        return_freed_memory()
        content = io.BytesIO()
        torch.save(state, content)
        checkpoints.write(content.getvalue())

    def _resume(self, checkpoints: Checkpoints) -> _Resumed | None:
        content = checkpoints.read()
        if content is None:
            return None
        state = migrate_checkpoint(torch.load(io.BytesIO(content), map_location="cpu", weights_only=True))
        self._enter_phase(state["phase"])
        self.classifier.load_state_dict(state["weights"])
        self._best_weights = state["best_weights"]
        self._scaler.load_state_dict(state["scaler"])
        self.history, self._finished = History(**state["history"]), History(**state["finished"])
        self.memory = {name: kept.detach().to(self.classifier.device) for name, kept in state["memory"].items()}
        log.info("Training resumes at step %d.", self._finished.steps + self.history.steps)
        train, examples = ([Example(*fields) for fields in state[name]] for name in ("train", "examples"))
        return _Resumed(state["optimizer"], train, examples)
