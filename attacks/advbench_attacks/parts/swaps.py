"""Where candidate words come from."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice, product

from textattack.transformations import WordSwap, WordSwapHomoglyphSwap
from textattack.transformations.word_swaps.word_swap_embedding import recover_word_case

from advbench.core.words import is_word
from advbench.models.masked_lm import MaskedLM
from advbench_attacks.parts.text import Text

# Combinations of pieces that are looked at for each candidate wanted, so that no word can stall the attack.
_TRIES_PER_CANDIDATE = 50


class WordSwapFrom(WordSwap):
    """Candidates from a function of the lower-case word, in the case of the word that they replace."""

    def __init__(self, candidates: Callable[[str], Sequence[str]]) -> None:
        super().__init__()
        self._candidates = candidates

    def _get_replacement_words(self, word: str) -> list[str]:
        return [recover_word_case(candidate, word) for candidate in self._candidates(word.lower())]


class WordSwapHomoglyph(WordSwapHomoglyphSwap):
    def __init__(self) -> None:
        # TextAttack's wheel lacks a file that is opened last, and that only another search would use.
        with suppress(FileNotFoundError):
            super().__init__()


class WordSwapInContext(WordSwap):
    """BERT-Attack's candidates: what a masked language model predicts at a word's pieces when it sees the word."""

    def __init__(self, language_model: MaskedLM, max_candidates: int) -> None:
        super().__init__()
        self._language_model = language_model
        self._max_candidates = max_candidates

    def _get_transformations(self, current_text: Text, indices_to_modify: Iterable[int]) -> list[Text]:
        return [
            current_text.replace_word_at_index(index, candidate)
            for index in indices_to_modify
            for candidate in self._suggest(current_text, index)
        ]

    def _suggest(self, text: Text, index: int) -> list[str]:
        tokenizer = self._language_model.tokenizer
        place, word = text.places[index], text.words[index]
        encoded = tokenizer.encode([text.texts])[0]
        places = [
            (encoded.tokens, piece.first)
            for piece in encoded.pieces()
            if piece.field == place.field and place.start <= piece.start < place.end
        ]
        ranked = self._language_model.likeliest(places, self._max_candidates)
        choices = [tokenizer.pretrained.convert_ids_to_tokens(ids) for ids in ranked]
        if len(choices) == 1:
            suggestions = [piece for piece in choices[0] if is_word(piece)]
        else:
            suggestions = self._join([[piece.removeprefix("##") for piece in pieces] for pieces in choices])
        return [recover_word_case(other, word) for other in dict.fromkeys(suggestions) if other != word.lower()]

    def _join(self, choices: list[list[str]]) -> list[str]:
        """The first combinations that make a word. TextAttack walks all of them, and then keeps the same ones."""
        usable = [
            [piece for piece in pieces if is_word(piece) or (0 < index < len(choices) - 1 and piece in "-'’")]
            for index, pieces in enumerate(choices)
        ]
        combinations = islice(product(*usable), self._max_candidates * _TRIES_PER_CANDIDATE)
        return list(islice(filter(is_word, map("".join, combinations)), self._max_candidates))
