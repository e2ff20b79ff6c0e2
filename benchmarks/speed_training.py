"""One epoch by advbench and by transformers' `Trainer`, with the same model, data, batch size and schedule."""

import tempfile
import time
from pathlib import Path

import transformers

from advbench.models.classifier import Classifier
from advbench.training.group import CheckpointFile
from advbench.training.task import TrainingTask


def by_advbench(task: TrainingTask) -> tuple[float, float]:
    """Seconds, and validation accuracy."""
    trainer = task.trainer()
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        trainer.fit(task.train, task.validation[:2], "Training", CheckpointFile(Path(folder) / "checkpoint"))
        return time.perf_counter() - started, _accuracy(trainer.classifier, task)


def by_transformers(task: TrainingTask) -> tuple[float, float]:
    transformers.set_seed(task.seed)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        task.source.folder, num_labels=len(task.label_names)
    )
    tokenizer, settings = Classifier.load(task.source, task.max_length, task.label_names).tokenizer, task.settings
    rows = [
        {**tokenizer.pretrained(*example.texts, truncation=True, max_length=task.max_length), "labels": example.label}
        for example in task.train
    ]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=settings.batch_size,
            num_train_epochs=settings.epochs,
            learning_rate=settings.learning_rate,
            weight_decay=settings.weight_decay,
            warmup_ratio=settings.warmup,
            lr_scheduler_type="cosine",
            save_strategy="no",
            report_to=[],
            use_cpu=True,
            disable_tqdm=True,
            seed=task.seed,
        )
        collator = transformers.DataCollatorWithPadding(tokenizer.pretrained)
        trainer = transformers.Trainer(model, arguments, collator, rows)
        trainer.remove_callback(transformers.PrinterCallback)
        started = time.perf_counter()
        trainer.train()
        return time.perf_counter() - started, _accuracy(Classifier(model, tokenizer, task.source), task)


def _accuracy(classifier: Classifier, task: TrainingTask) -> float:
    encoded = classifier.tokenizer.encode([example.texts for example in task.validation])
    labels = classifier.eval().logits([text.tokens for text in encoded]).argmax(1)
    return 100 * float((labels == [example.label for example in task.validation]).mean())
