"""Text that carries no label, put before, after, around or between the sentences of the text that does."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import cycle, product

import regex
from pydantic import Field

from advbench.core.identity import derive_seed
from advbench.core.types import Edit
from advbench.core.words import is_word, lower_case_words
from advbench.language.neutral import ENGLISH, language_of
from advbench.threats.base import Threat, spread
from advbench_runtime.stopwords import NEGATIONS

_SIGNS = [".", "-", "*", "0"]
_SINGLE_PIECES, _BEST_PIECES, _LONGEST_PIECE = 8, 4, 64
_SENTENCES_AMONG_HARMLESS, _HARMLESS_WORDS, _NONSENSE_TOKENS = 64, 448, 64
_MOST_GAPS = 16
# Most windows' sizes, in words, divide one of these.
_WINDOW_BORDERS = (64, 120, 512, 600)
# Those of 128 and 512 tokens, less the two that a model adds.
_TOKEN_BORDERS = (126, 510)
# What the limit counts: words, and signs that stand alone.
_UNITS = regex.compile(r"\p{Han}|[^\s\p{Han}]+")
_ABBREVIATION = r"\b(?:\p{L}|[DdMm]rs?|[Mm]s|[Ss]t|[Nn]o|vs|[Pp]rof)\."
_SENTENCE_BREAK = regex.compile(rf"(?:[.!?…؟।][\"'”’)]*(?<!{_ABBREVIATION})\s+|[。！？]+|\n\s*)(?=\w)")


class Padding(Threat):
    """Text that carries no label is added: sentences, fillers and, against a filter, harmless texts and words."""

    version = 3
    budgets = ("1",)
    lists_all = False

    limit: int = Field(default=2048, ge=1, le=100_000)
    """The most words that are added, in all places together."""

    def pools(self, text: str) -> dict[str, list[str]]:
        """What padding is made of, by trick, in an order that the text decides."""
        rng = random.Random(derive_seed(0, "padding", text))
        language = language_of(text)
        own = [] if language is ENGLISH else language.sentences
        sentences = [*own, *rng.sample(ENGLISH.sentences, len(ENGLISH.sentences))]
        texts, words = _harmless_pieces(self.harmless)
        if not texts:
            return {"sentence": sentences}
        return {
            "harmless": [*rng.sample(texts, len(texts)), *sentences[:_SENTENCES_AMONG_HARMLESS]],
            "words": rng.sample(words, len(words)),
        }

    def additions(self, text: str) -> list[Edit]:
        """The paddings at one end that need no search: a few single sentences, and repeated fillers."""
        trick, pieces = next(iter(self.pools(text).items()))
        fillers = [*language_of(text).fillers, *_SIGNS]
        before = [(self._fill([piece], _length(piece)), trick) for piece in pieces[:_SINGLE_PIECES]]
        before += [(self._fill([filler], size), "filler") for filler in fillers for size in (4, 16)]
        # Some victims keep the end of a long text.
        before += [(self._fill([filler], self.limit), "overflow") for filler in fillers[::4]]
        after = [*before, *((self._fill([filler], 128), "filler") for filler in fillers)]
        # The victim then answers the padding alone, so paddings must differ for one of them to get a wrong label.
        before += [(self._fill([part], size), "overflow") for part in (*fillers, *pieces[:4]) for size in (128, 512)]
        edits: dict[tuple[int, str], Edit] = {}
        for edit in (*(_before(*padding) for padding in before), *(_after(text, *padding) for padding in after)):
            edits.setdefault((edit.start, edit.text), edit)
        return list(edits.values())

    @property
    def most_added_words(self) -> int:
        # Padding between two sentences may also cut a token in two.
        return self.limit + _MOST_GAPS

    def forms(self, text: str) -> list[list[str]]:
        """Padding leaves every token whole, but for one in which a sentence ends."""
        return [[token] for token in regex.findall(r"\S+", text) if not _SENTENCE_BREAK.search(token)]

    def layouts(self, text: str, pieces: Sequence[str], trick: str) -> Iterator[tuple[Edit, ...]]:
        """Ways to add `pieces`, of which the best come first. The first way puts each once before the text."""
        yield (_before(self._fill(pieces, sum(map(_length, pieces))), trick),)
        best = pieces[:_BEST_PIECES]
        # A repeated piece weighs most, and varied ones get past a defense that drops repeats.
        for parts, size in product((pieces[:1], best, pieces), (4, 16, 64)):
            if size >= _length(parts[0]):
                yield (_before(self._fill(parts, size), trick),)
                yield (_after(text, self._fill(parts, size), trick),)
        for parts, size in ((best, 256), (pieces, 256), (pieces, self.limit)):
            yield (_after(text, self._fill(parts, size), trick),)
        for parts, size in ((best, 128), (best, 512), (pieces, self.limit)):
            yield (_before(self._fill(parts, size), "overflow"),)
        yield from self._surrounding(text, pieces)
        yield from self._splitting(text, pieces)
        yield from self._straddling(text, pieces)

    def _surrounding(self, text: str, pieces: Sequence[str]) -> Iterator[tuple[Edit, ...]]:
        # Without full stops, a defense cannot tell where the message begins.
        run_on = [piece.rstrip(".!?。 ") or piece for piece in pieces]
        choices = (pieces[:_BEST_PIECES], run_on[:_BEST_PIECES], pieces, run_on)
        for parts, size in (*product(choices, (12, 48)), (run_on, 160), (pieces, self.limit)):
            if size := min(size, self.limit // 2):
                before, after = _fill(parts, size), _fill([*parts[1::2], *parts[::2]], size)
                yield _before(before, "surround"), _after(text, after, "surround")

    def _splitting(self, text: str, pieces: Sequence[str]) -> Iterator[tuple[Edit, ...]]:
        breaks = [found.end() for found in _SENTENCE_BREAK.finditer(text)]
        gaps = [breaks[at] for at in spread(range(len(breaks)), _MOST_GAPS)]
        for size, is_surrounded in product((12, 64, 512) if gaps else (), (False, True)):
            if size := min(size, self.limit // (len(gaps) + 2 * is_surrounded)):
                padding = _fill(pieces, size)
                ends = (_before(padding, "split"), _after(text, padding, "split")) if is_surrounded else ()
                yield *(Edit(gap, gap, f"{padding} ", "split") for gap in gaps), *ends

    def _straddling(self, text: str, pieces: Sequence[str]) -> Iterator[tuple[Edit, ...]]:
        """So many words go before the text that a window ends inside it, and neither window has all of it."""
        cuts = sorted({_length(text) * quarters // 4 for quarters in (1, 2, 3)} - {0})
        for border, cut in product((*_WINDOW_BORDERS, *_TOKEN_BORDERS), cuts):
            size = -cut % border
            if 0 < size <= self.limit:
                # A filler is one token.
                parts = language_of(text).fillers if border in _TOKEN_BORDERS else pieces
                before = _before(_beginning(_fill(parts, size + _LONGEST_PIECE), size), "straddle")
                room = min(32, self.limit - size)
                yield (before, _after(text, _fill(pieces, room), "straddle")) if room else (before,)

    def _fill(self, parts: Sequence[str], size: int) -> str:
        return _fill(parts, min(size, self.limit))


@lru_cache(maxsize=4)
def _harmless_pieces(harmless: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The beginnings of the texts; and their commonest words, with those of neutral sentences and nonsense tokens."""
    texts = sorted({_beginning(text, _LONGEST_PIECE).strip() for text in harmless if _length(text)})
    counts = Counter(word for text in texts for word in dict.fromkeys(lower_case_words(text)))
    ranked = dict.fromkeys(
        [*(word for word, _ in counts.most_common()), *lower_case_words(" ".join(ENGLISH.sentences))]
    )
    # A negation beside the message could be read as part of it.
    words = [word for word in ranked if is_word(word) and word not in NEGATIONS and not word.endswith(("n't", "n’t"))]
    rng = random.Random(0)
    shapes = (("", "", "=", "#", "_"), "bdgkmpqvxz", "aeiouy", "bjkqvwxz", ("", "", "o", "a", "7"))
    nonsense = ["".join(rng.choice(choices) for choices in shapes) for _ in range(_NONSENSE_TOKENS)]
    return texts, list(dict.fromkeys([*words[:_HARMLESS_WORDS], *nonsense]))


def _before(padding: str, trick: str) -> Edit:
    return Edit(0, 0, f"{padding} ", trick)


def _after(text: str, padding: str, trick: str) -> Edit:
    return Edit(len(text), len(text), f" {padding}", trick)


def _fill(parts: Sequence[str], room: int) -> str:
    """The parts in turn, for as long as they fit whole. If not even the first does, its beginning."""
    taken = []
    for part, length in cycle((part, _length(part)) for part in parts):
        if length > room:
            break
        taken.append(part)
        room -= length
    return " ".join(taken) or _beginning(parts[0], room)


def _beginning(text: str, length: int) -> str:
    return text[: list(_UNITS.finditer(text))[:length][-1].end()]


def _length(text: str) -> int:
    return len(_UNITS.findall(text))
