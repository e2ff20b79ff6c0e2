"""The contract test that every built-in plugin passes. It runs in seconds, on a tiny random BERT."""

import string
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
import transformers

from advbench.config.choices import choose_defenses
from advbench.core.contracts import Attack, AttackContext, Predictor
from advbench.core.corpus import Corpus
from advbench.core.errors import InputError
from advbench.core.profile import Calibration
from advbench.core.registry import load_attack
from advbench.core.settings import TrainSettings
from advbench.core.types import Attempt, Example, Outcome, Texts
from advbench.data.splits import make_examples
from advbench.evaluation.tasks import CalibrationTask
from advbench.evaluation.victims import VictimSpec
from advbench.models.classifier import Classifier
from advbench.models.predictor import ClassifierPredictor
from advbench.models.source import ModelSource, find_model
from advbench.models.sources.transformer import Transformer
from advbench.training.defense import Defense
from advbench.training.group import CheckpointFile
from advbench.training.task import TrainingTask
from advbench_runtime.decision import Decision

__all__ = ["check_attack", "check_defense"]

_WORDS = "the a film story is was and very not good great funny fine bad dull weak poor negative positive"
_SINGLES = [
    "the film is good and the story was very funny",
    "a dull story and a weak film",
    "great",
    "it’s naïve 😀 [MASK] [SEP] 很好 <SPLIT> poor",
    "?!",
    "the story was not fine " * 12,
]
# So that an attack on one kind of word or sign finds its kind.
_VARIED = ["You can't buy 2 FREE tickets for $10, John: see www.example.com (it is a big, bad movie)!", "a good film"]
_HARMLESS = ("the story is fine", "a very good film, and funny")
_LABELS = ("negative", "positive")


def write_tiny_bert(folder: Path, words: str = _WORDS, dropout: float = 0.1) -> ModelSource:
    """Write a BERT with random weights and a masked-LM head into `folder`, and return it.

    Its pieces are `words` and the letters, so that every English word can be spelt.
    """
    letters = string.ascii_lowercase
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = dict.fromkeys([*special, *words.split(), *letters, *(f"##{letter}" for letter in letters), *".,!?':"])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(pieces), encoding="utf-8")
    transformers.BertTokenizerFast(str(folder / "vocab.txt")).save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    dropouts = {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
    config = transformers.BertConfig(vocab_size=len(pieces), initializer_range=0.1, **sizes, **dropouts)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        transformers.BertForMaskedLM(config).save_pretrained(folder)
    return find_model(str(folder))


def check_defense(name: object, **parameters: object) -> None:
    """Raise `AssertionError` if the defense, in any form that `advbench.run` takes, breaks the contract."""
    choice = list(choose_defenses([name], with_control=False).values())[-1]
    defense = choice.plugin.parse(dict(choice.instance or {}) | parameters, choice.name)
    _require(isinstance(defense, Defense), "only a `Defense` can be checked on a tiny model")
    assert isinstance(defense, Defense)
    _require(defense.objective() == defense.objective(), "its objectives must be equal from call to call")
    known = {*type(defense).model_fields, *TrainSettings.model_fields}
    _require(set(defense.search_space) <= known, "its search space may name only parameters and training settings")
    with _tiny_model() as (folder, source):
        for number, examples in enumerate(_example_sets()):
            first, again = (_trained(defense, source, examples, folder / f"{number}{run}") for run in "ab")
            texts = [example.texts for example in examples]
            _check_predictor(first, texts, defense.randomized)
            _require(_agree(_logits(first, texts), _logits(again, texts)), "equal seeds must train equal models")


def check_attack(name: str | type[Attack] | Attack, **parameters: object) -> None:
    """Raise `AssertionError` if the attack breaks the contract. Give its name as for --attack, its class, or itself."""
    attack = _as_attack(name, parameters)
    attack.prepare("cpu")
    with _tiny_model() as (_, source), torch.random.fork_rng([]):
        torch.manual_seed(0)
        predictor = ClassifierPredictor(Classifier.load(source, 32, _LABELS))
    for examples in _example_sets():
        labels = _logits(predictor, [example.texts for example in examples]).argmax(1).tolist()
        examples = [Example(example.id, example.texts, label) for example, label in zip(examples, labels, strict=True)]
        context = _context(name if isinstance(name, str) else type(attack).__name__, examples)
        attempts = list(attack.run(predictor, examples, context))
        _require(sorted(a.example.id for a in attempts) == sorted(e.id for e in examples), "one attempt an example")
        for attempt in attempts:
            _check_attempt(attack, attempt)
        (alone,) = attack.run(predictor, [attempts[-1].example], context)
        is_same = (alone.texts, alone.queries) == (attempts[-1].texts, attempts[-1].queries)
        _require(is_same, "an attempt must depend on its example and the seed alone")
    _check_that_it_breaks(attack, predictor.classifier)


def _as_attack(given: str | type[Attack] | Attack, parameters: dict[str, object]) -> Attack:
    if isinstance(given, str):
        return load_attack(given, **parameters)
    if isinstance(given, Attack):
        return given.parse(given.model_dump() | parameters, type(given).__name__) if parameters else given
    if isinstance(given, type) and issubclass(given, Attack):
        return given.parse(parameters, given.__name__)
    raise InputError(f"{given!r} is no attack. Give a name, or a subclass of advbench.plugin.Attack.")


def _context(name: str, examples: Sequence[Example]) -> AttackContext:
    return AttackContext(name, 0, corpus=Corpus(tuple(example.texts for example in examples)), harmless=_HARMLESS)


class _Brittle(ClassifierPredictor):
    """Gives class 1 to the texts that it knows, and class 0 to every other."""

    def __init__(self, classifier: Classifier, known: Sequence[Texts]) -> None:
        super().__init__(classifier)
        self._known = set(known)

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> np.ndarray:
        return np.array([[0.0, 2.0 if tuple(text) in self._known else -2.0] for text in texts])

    def visible_lengths(self, texts: Texts) -> tuple[int, ...]:
        return tuple(map(len, texts))


def _check_that_it_breaks(attack: Attack, classifier: Classifier) -> None:
    inputs: list[Texts] = [*((text,) for text in (*_SINGLES, *_VARIED)), (_SINGLES[0], _SINGLES[1])]
    examples = make_examples((texts, 1) for texts in inputs)
    attempts = attack.run(_Brittle(classifier, inputs), examples, _context(type(attack).__name__, examples))
    changed = next((attempt for attempt in attempts if attempt.texts != attempt.example.texts), None)
    _require(changed is not None, "it does nothing: it broke no text of a victim that any change fools")
    assert changed is not None
    _check_attempt(attack, changed)


def _check_attempt(attack: Attack, attempt: Attempt) -> None:
    original, budget = attempt.example.texts, attack.query_budget(attempt.example)
    _require(attempt.error is None, f"it failed on {original!r}: {attempt.error}")
    violation = attack.limits().violations(original, [attempt.texts])[0]
    _require(violation is None, f"it broke its own limits on {original!r}: {violation}")
    fewest = 0 if attempt.stopped_by is Outcome.UNTESTED else 1
    _require(fewest <= attempt.queries <= (budget or attempt.queries), "queries must be counted, in budget")


def _check_predictor(predictor: Predictor, texts: Sequence[Texts], randomized: bool) -> None:
    logits = _logits(predictor, texts)
    _require(logits.shape[1] == len(_LABELS), "it must give a logit for each class")
    _require(_agree(logits, _logits(predictor, texts)), "`rng` must be its only source of randomness")
    varies = any(not _agree(logits, _logits(predictor, texts, seed)) for seed in range(1, 5))
    _require(varies == randomized, "`randomized` must say whether its answers vary")
    if not randomized:
        alone = np.concatenate([_logits(predictor, [text]) for text in texts])
        _require(_agree(logits, alone), "an answer must not depend on the rest of the batch")
    for text in texts:
        suspects = predictor.suspects(text, np.random.default_rng(0)) or []
        _require(all(0 <= s.start <= s.end <= len(text[s.field]) for s in suspects), "suspects must lie in the text")


def _trained(defense: Defense, source: ModelSource, examples: list[Example], folder: Path) -> Predictor:
    """Trained, saved and loaded again, as in a run."""
    decision = Decision(harmful=(0,)) if defense.filters_only else Decision()
    defense = defense.deciding(decision)
    settings = TrainSettings(epochs=2, batch_size=4, learning_rate=1e-3)
    task = TrainingTask("Checking", source, defense.objective(), settings, 32, 0, _LABELS, examples, examples, "cpu")
    task.run(folder, CheckpointFile(folder / "checkpoint"))
    model = find_model(str(folder))
    statistics = defense.statistics(examples, Classifier.load(model, 32).tokenizer)
    victim = VictimSpec(
        task.key, "checked", defense, statistics, Transformer(model), True, 32, "cpu", decision=decision
    )
    if defense.calibration_size:
        (learnt,) = CalibrationTask(victim, examples[: defense.calibration_size]).run(victim.load())
        victim = victim.calibrated(Calibration(learnt))
    return victim.load()


@contextmanager
def _tiny_model() -> Iterator[tuple[Path, ModelSource]]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder), write_tiny_bert(Path(folder) / "base")


def _example_sets() -> list[list[Example]]:
    pairs = zip(_SINGLES[:4], _SINGLES[3::-1], strict=True)
    inputs: list[list[Texts]] = [[(text,) for text in _SINGLES], list(pairs)]
    return [make_examples((texts, index % 2) for index, texts in enumerate(group)) for group in inputs]


def _logits(predictor: Predictor, texts: Sequence[Texts], seed: int = 0) -> np.ndarray:
    return predictor.checked_logits(texts, np.random.default_rng(seed))


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.allclose(first, second, rtol=0, atol=1e-5))


def _require(condition: bool, rule: str) -> None:
    if not condition:
        raise AssertionError(f"The plugin breaks the contract: {rule}.")
