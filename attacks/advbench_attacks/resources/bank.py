"""A bank of words in their contexts, as BERT's last layer sees them."""

from functools import lru_cache

import torch

from advbench.plugin import MaskedLM, Place, Texts, is_word

_TEXTS_PER_BATCH = 128


class ContextBank:
    """The hidden state of each word of one piece in `texts`."""

    def __init__(self, model: MaskedLM, texts: tuple[Texts, ...]) -> None:
        self._model = model
        self.tokenizer = model.tokenizer
        self._words: list[str] = []
        vectors = []
        for start in range(0, len(texts), _TEXTS_PER_BATCH):
            encoded = self.tokenizer.encode(texts[start : start + _TEXTS_PER_BATCH])
            for text, hidden in zip(encoded, model.hidden_states([text.tokens for text in encoded]), strict=True):
                whole = [word for word in text.words() if word.stop == word.first + 1 and is_word(word.key)]
                self._words += [word.key for word in whole]
                vectors.append(hidden[[word.first for word in whole]])
        self._vectors = torch.nn.functional.normalize(torch.cat(vectors))

    def nearest(self, texts: Texts, place: Place, count: int) -> list[tuple[str, float]]:
        """Return the `count` entries nearest to the word at `place` of an input, each a word and its cosine."""
        encoded = self.tokenizer.encode([texts])[0]
        firsts = [word.first for word in encoded.words() if word.place == place]
        if not firsts:
            return []
        vector = self._model.hidden_states([encoded.tokens])[0][firsts[0]]
        cosines, rows = (self._vectors @ (vector / vector.norm())).topk(min(count, len(self._words)))
        return [(self._words[row], cosine) for row, cosine in zip(rows.tolist(), cosines.tolist(), strict=True)]


load_bank = lru_cache(maxsize=1)(ContextBank)
