"""TextAttack's own greedy search by word importance, over a threat's edits.

TextAttack loses its place when an edit splits a word. So it is given a text of codes, one for each word that has edits:
`w3` is the fourth such word as it is, and `w3e17` the same after its eighteenth edit. Only the victim reads real text.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from advbench.plugin import Edit, Example, Predictor, Texts, Threat, apply_edits, count_touched_words, word_spans
from advbench_attacks import import_textattack
from advbench_attacks.fewest.words import overlaps

textattack = import_textattack()


class CodedText:
    def __init__(self, texts: Texts, threat: Threat, visible: int) -> None:
        self.texts = texts
        spans = (span for span in word_spans(texts[0]) if span[0] < visible)
        places = [(span, list(threat.word_edits(texts[0], *span))) for span in spans]
        # Padding is one more word, which is empty at first.
        self.places = [place for place in [*places, ((0, 0), list(threat.additions(texts[0])))] if place[1]]

    def edits(self, codes: Iterable[str]) -> list[Edit]:
        numbers = (code[1:].split("e") for code in codes if "e" in code)
        return [self.places[int(place)][1][int(edit)] for place, edit in numbers]

    def decoded(self, text: str) -> Texts:
        kept = {int(code[1:].partition("e")[0]) for code in text.split()}
        deleted = [Edit(*span, "", "") for at, (span, _) in enumerate(self.places) if at not in kept]
        return apply_edits(self.texts, [*self.edits(text.split()), *deleted])


class Victim(textattack.models.wrappers.ModelWrapper):
    def __init__(self, predictor: Predictor, coded: CodedText) -> None:
        self.model = predictor
        self._coded = coded

    def __call__(self, texts: Sequence[str]) -> Any:
        logits = self.model.logits([self._coded.decoded(text) for text in texts], np.random.default_rng(0))
        return softmax(logits.astype(np.float64), axis=1)


class SwapForEdit(textattack.transformations.WordSwap):
    def __init__(self, coded: CodedText, budget: int) -> None:
        super().__init__()
        self._coded, self._budget = coded, budget

    def _get_transformations(self, current_text: Any, indices_to_modify: Iterable[int]) -> list[Any]:
        made = self._coded.edits(current_text.words)
        return [
            current_text.replace_word_at_index(at, f"w{at}e{number}")
            for at in indices_to_modify
            for number, edit in enumerate(self._coded.places[at][1])
            if not overlaps(edit, made) and count_touched_words(self._coded.texts, [*made, edit]) <= self._budget
        ]


def greedy_attack(predictor: Predictor, threat: Threat, example: Example, budget: int) -> Texts:
    """The text that the search ends with."""
    coded = CodedText(example.texts, threat, predictor.visible_lengths(example.texts)[0])
    if not coded.places:
        return example.texts
    attack = textattack.Attack(
        textattack.goal_functions.UntargetedClassification(Victim(predictor, coded), model_batch_size=32),
        [textattack.constraints.pre_transformation.RepeatModification()],
        SwapForEdit(coded, budget),
        textattack.search_methods.GreedyWordSwapWIR("delete"),
    )
    result = attack.attack(" ".join(f"w{at}" for at in range(len(coded.places))), example.label)
    return coded.decoded(result.perturbed_text())
