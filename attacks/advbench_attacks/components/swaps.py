"""Where candidate words come from."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice, product, repeat

from textattack.transformations import WordSwap, WordSwapHomoglyphSwap

from advbench.plugin import MaskedLM, Place, Texts, is_word
from advbench_attacks.components.text import Text

# Combinations of pieces that are looked at for each candidate wanted, so that no word can stall the attack.
_TRIES_PER_CANDIDATE = 50


def in_case_of(word: str, substitute: str) -> str:
    """Return `substitute` in the case of `word`.

    TextAttack's `recover_word_case` knows lower, UPPER and Capitalized, and leaves all else in lower case.
    """
    capitals = [letter.isupper() for letter in word if letter.isupper() or letter.islower()]
    if not capitals:
        return substitute
    if all(capitals) and len(word) > 1:
        return substitute.upper()
    if not any(capitals[1:]):
        return substitute.capitalize() if capitals[0] else substitute.lower()
    if word.istitle():
        return "-".join(part.capitalize() for part in substitute.split("-"))
    # Letter by letter. Those past the word's end follow its last one.
    pattern = chain(capitals, repeat(capitals[-1]))
    return "".join(letter.upper() if letter.isalpha() and next(pattern) else letter.lower() for letter in substitute)


class WordSwapFrom(WordSwap):
    """Candidates from a function of the lower-case word, in the case of the word that they replace."""

    def __init__(self, candidates: Callable[[str], Sequence[str]]) -> None:
        super().__init__()
        self._candidates = candidates

    def _get_replacement_words(self, word: str) -> list[str]:
        return [in_case_of(word, candidate) for candidate in self._candidates(word.lower())]


class WordSwapAt(WordSwap):
    """Candidates from a function of the whole input, a word's place in it, and the lower-case word."""

    def __init__(self, candidates: Callable[[Texts, Place, str], Iterable[str]]) -> None:
        super().__init__()
        self._candidates = candidates

    def _get_transformations(self, current_text: Text, indices_to_modify: Iterable[int]) -> list[Text]:
        swapped = []
        for index in indices_to_modify:
            word = current_text.words[index]
            for other in dict.fromkeys(
                self._candidates(current_text.texts, current_text.places[index][:3], word.lower())
            ):
                if other != word.lower():
                    swapped.append(current_text.replace_word_at_index(index, in_case_of(word, other)))
        return swapped


class WordSwapFiller(WordSwapAt):
    """BAE's candidates: what a masked language model predicts where the word is hidden."""

    def __init__(self, language_model: MaskedLM, count: int) -> None:
        super().__init__(lambda texts, place, _: language_model.fill([(texts, [place])], count)[0][0])


class WordSwapHomoglyph(WordSwapHomoglyphSwap):
    """TextAttack's look-alike letters."""

    def __init__(self) -> None:
        # TextAttack's wheel lacks a file that is opened last, and that only another search would use.
        with suppress(FileNotFoundError):
            super().__init__()


class WordSwapInContext(WordSwapAt):
    """BERT-Attack's candidates: what a masked language model predicts at a word's pieces when it sees the word."""

    def __init__(self, language_model: MaskedLM, max_candidates: int) -> None:
        super().__init__(self._suggest)
        self._language_model = language_model
        self._max_candidates = max_candidates

    def _suggest(self, texts: Texts, place: Place, word: str) -> list[str]:
        tokenizer = self._language_model.tokenizer
        field, start, end = place
        encoded = tokenizer.encode([texts])[0]
        pieces = [piece for piece in encoded.pieces() if piece.field == field and start <= piece.start < end]
        places = [(encoded.tokens, piece.first) for piece in pieces]
        ranked = self._language_model.likeliest(places, self._max_candidates)
        choices = [tokenizer.pretrained.convert_ids_to_tokens(ids) for ids in ranked]
        if len(choices) == 1:
            return [piece for piece in choices[0] if is_word(piece)]
        return self._join([[piece.removeprefix("##") for piece in pieces] for pieces in choices])

    def _join(self, choices: list[list[str]]) -> list[str]:
        """The first combinations that make a word. TextAttack walks all of them, and then keeps the same ones."""
        usable = [
            [piece for piece in pieces if is_word(piece) or (0 < index < len(choices) - 1 and piece in "-'’")]
            for index, pieces in enumerate(choices)
        ]
        combinations = islice(product(*usable), self._max_candidates * _TRIES_PER_CANDIDATE)
        return list(islice(filter(is_word, map("".join, combinations)), self._max_candidates))
