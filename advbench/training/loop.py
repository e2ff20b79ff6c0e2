"""The training loop."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from advbench.core.errors import InputError
from advbench.core.files import replacing
from advbench.core.identity import derive_seed
from advbench.core.progress import log, progress_bar
from advbench.core.settings import TrainSettings
from advbench.core.types import Example
from advbench.models.classifier import Classifier
from advbench.models.linear import speed_up_training
from advbench.training.history import History
from advbench.training.objective import Objective, Step
from advbench.training.schedule import bucketed_batches, learning_rate

CHECKPOINT_SECONDS = 60.0
_POINTS_PER_CURVE = 200
_VALIDATION_CHUNK = 2048


class Trainer:
    """Fine-tunes a classifier in place, and leaves it with the weights of its best epoch.

    Every random draw is seeded from the step, so a run resumed from `checkpoint` ends as an unbroken one would.
    """

    def __init__(
        self, classifier: Classifier, objective: Objective, settings: TrainSettings, seed: int, checkpoint: Path
    ) -> None:
        self.classifier = classifier
        self.objective = objective
        self.settings = settings
        self.seed = seed
        self.checkpoint = checkpoint
        self.history = History()
        self._best_weights: dict[str, Tensor] | None = None
        speed_up_training(classifier)
        self._weights = [weight for weight in classifier.parameters() if weight.requires_grad]
        groups = [
            {"params": [weight for weight in self._weights if weight.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [weight for weight in self._weights if weight.ndim <= 1], "weight_decay": 0.0},
        ]
        self._optimizer = torch.optim.AdamW(groups, fused=True)
        on_cuda = classifier.device.type == "cuda"
        half = torch.float16 if on_cuda and not torch.cuda.is_bf16_supported(False) else torch.bfloat16
        self._autocast = torch.autocast(classifier.device.type, dtype=half, enabled=on_cuda)
        self._scaler = torch.GradScaler(enabled=half == torch.float16)

    def fit(self, train: Sequence[Example], validation: Sequence[Example], title: str) -> History:
        self._resume()
        history, settings = self.history, self.settings
        lengths = [len(self.classifier.tokenizer.encode([example.texts])[0].tokens.ids) for example in train]
        steps_per_epoch = math.ceil(len(train) / settings.batch_size)
        total_steps = steps_per_epoch * settings.epochs
        steps_per_point = math.ceil(min(total_steps, 3 * steps_per_epoch) / _POINTS_PER_CURVE)
        self._ticked = self._saved = time.monotonic()
        losses: list[Tensor] = []
        with progress_bar(title, total_steps, history.steps, "step") as bar:
            for epoch in range(history.steps // steps_per_epoch + 1, settings.epochs + 1):
                if epoch - 1 - history.best_epoch >= settings.patience:
                    log.info("Stopping early: epoch %d had the best validation accuracy.", history.best_epoch)
                    break
                batches = bucketed_batches(lengths, settings.batch_size, self._rng("order", epoch))
                self.classifier.train()
                for batch in batches[history.steps % steps_per_epoch :]:
                    losses.append(self._update([train[index] for index in batch], total_steps))
                    epoch_ends = history.steps % steps_per_epoch == 0
                    if epoch_ends or history.steps % steps_per_point == 0:
                        self._note_loss(losses)
                    if epoch_ends:
                        self._validate(validation, epoch, history.steps / total_steps)
                    self._tick(may_save=history.steps < total_steps)
                    bar.update()
        self.classifier.zero_grad()
        if self._best_weights is not None:
            self.classifier.load_state_dict(self._best_weights)
        self.classifier.eval()
        return history

    def _rng(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.seed, *purpose))

    def _update(self, examples: list[Example], total_steps: int) -> Tensor:
        classifier, number = self.classifier, self.history.steps
        torch.manual_seed(derive_seed(self.seed, "dropout", number))
        step = Step(self._rng("step", number), number / total_steps)
        encoded = classifier.tokenizer.encode([example.texts for example in examples])
        batch = classifier.pad(self.objective.inputs(classifier, encoded, step))
        labels = torch.tensor([example.label for example in examples], device=classifier.device)
        for group in self._optimizer.param_groups:
            group["lr"] = learning_rate(self.settings, number, total_steps)
        self._optimizer.zero_grad()
        with self._autocast:
            loss = self.objective.loss(classifier, batch, labels, step)
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimizer)
        if self.settings.clip == "norm":
            torch.nn.utils.clip_grad_norm_(self._weights, 1.0)
        else:
            torch.nn.utils.clip_grad_value_(self._weights, 1.0)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self.history.steps += 1
        return loss.detach()

    def _note_loss(self, losses: list[Tensor]) -> None:
        loss = float(torch.stack(losses).mean())
        losses.clear()
        if not math.isfinite(loss):
            raise InputError(f"Training diverged at step {self.history.steps}. Lower train.learning_rate.")
        self.history.add("train_loss", loss)
        self.history.add("learning_rate", self._optimizer.param_groups[0]["lr"])

    def _validate(self, validation: Sequence[Example], epoch: int, progress: float) -> None:
        """Inputs are the objective's and not a predictor's, since defenses with other predictors share the model."""
        classifier = self.classifier.eval()
        step = Step(self._rng("validation"), progress)
        correct = 0
        for start in range(0, len(validation), _VALIDATION_CHUNK):
            chunk = validation[start : start + _VALIDATION_CHUNK]
            encoded = classifier.tokenizer.encode([example.texts for example in chunk])
            predictions = classifier.logits(self.objective.inputs(classifier, encoded, step)).argmax(1)
            correct += int((predictions == [example.label for example in chunk]).sum())
        accuracy = 100 * correct / len(validation)
        self.history.add("validation_accuracy", accuracy)
        if accuracy > self.history.best_accuracy:
            self.history.best_accuracy, self.history.best_epoch = accuracy, epoch
            is_last = epoch == self.settings.epochs
            self._best_weights = (
                None if is_last else {name: w.to("cpu", copy=True) for name, w in classifier.state_dict().items()}
            )

    def _tick(self, may_save: bool) -> None:
        now = time.monotonic()
        self.history.seconds += now - self._ticked
        self._ticked = now
        if may_save and now >= self._saved + CHECKPOINT_SECONDS:
            state = {
                "weights": self.classifier.state_dict(),
                "best_weights": self._best_weights,
                "optimizer": self._optimizer.state_dict(),
                "scaler": self._scaler.state_dict(),
                "history": asdict(self.history),
            }
            with replacing(self.checkpoint) as scratch, scratch.open("wb") as file:
                torch.save(state, file)
            # A large model waits longer, so that saving stays a small share of the time.
            self._saved = time.monotonic() + 20 * (time.monotonic() - now)

    def _resume(self) -> None:
        if self.checkpoint.exists():
            state = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
            self.classifier.load_state_dict(state["weights"])
            self._best_weights = state["best_weights"]
            self._optimizer.load_state_dict(state["optimizer"])
            self._scaler.load_state_dict(state["scaler"])
            self.history = History(**state["history"])
            log.info("Training resumes at step %d.", self.history.steps)
