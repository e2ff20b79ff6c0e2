"""Spam filters whose weaknesses are planted, and an attack that finds them, for the tests of reports."""

import advbench
from advbench.core.types import Attempt, Edit
from advbench.core.words import apply_edits, word_spans
from advbench.plugin import Attack
from support import QUIET

BAIT = ("prize", "cash", "free")
TRICKS = {"invisible": lambda word: f"{word[0]}\u200b{word[1:]}", "leet": lambda word: word.replace("e", "3") + "!1"}
# 10 spam texts with one word of bait, 6 with two and 4 with three; 40 harmless ones, of which 8 speak of lunch.
SPAM = [(f"get {' '.join(BAIT[: 1 + (n >= 10) + (n >= 16)])} now {n}", "spam") for n in range(20)]
ROWS = SPAM + [(f"see you at {'lunch' if n < 8 else 'noon'} {n}", "ham") for n in range(40)]


class Disguise(Attack):
    """Hides all the bait, if two words are enough."""

    def budgets(self):
        return ("1", "2")

    def run(self, predictor, examples, context):
        for example in examples:
            (text,) = example.texts
            spans = [(start, end) for start, end in word_spans(text) if text[start:end] in BAIT]
            tries = [
                tuple(Edit(start, end, spell(text[start:end]), trick) for start, end in spans)
                for trick, spell in TRICKS.items()
                if 0 < len(spans) < 3
            ]
            scores = [predictor.logits([apply_edits(example.texts, edits)], None)[0] for edits in tries]
            found = [edits for edits, row in zip(tries, scores, strict=True) if row.argmax() != example.label]
            edits = found[0] if found else ()
            texts = apply_edits(example.texts, edits)
            yield Attempt(example, texts, queries=3, edits=edits, alternatives=tuple(found[1:]), exact_to=1)


def scores_of(text, bait, order=("ham", "spam")):
    chance = (0.9 if set(text.split()) & set(bait) else 0.1) + sum(text.encode()) % 97 / 1e4
    return {label: chance if label == "spam" else 1 - chance for label in order}


def weak(texts):
    return [scores_of(text, BAIT) for text in texts]


def strict(texts):
    """It sees through both tricks, blocks lunch too, and lists its classes in the other order."""
    plain = (text.replace("\u200b", "").replace("!1", "").replace("z3", "ze") for text in texts)
    return [scores_of(text, (*BAIT, "lunch"), ("spam", "ham")) for text in plain]


def run(model, **more):
    arguments = {"dataset": ROWS, "attack": Disguise, "harmful": "spam", "set": QUIET}
    return advbench.run(model=model, **arguments | more)
