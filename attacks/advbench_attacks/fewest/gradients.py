"""Guessing from gradients which word pieces will hurt. The guesses only decide what is asked first."""

from collections.abc import Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import torch

from advbench.plugin import Classifier, Edit, Place, Texts, Tokens
from advbench_attacks.fewest.surrogate import Surrogate

_SLOT = "thing"
_PLAIN_TEXTS = (
    "thing",
    "it is thing .",
    "this is the thing of it",
    "a thing one",
    "thing and the rest",
    "they thing it .",
    "the text is thing , and that is all",
    "about thing",
)
# By the classifier's cache of answers, which lives as long as its weights stay the same, and then by its answer.
_PLAIN_HARMS: WeakKeyDictionary[object, dict[int, torch.Tensor]] = WeakKeyDictionary()


class Gradients:
    """Rates the word pieces that edits would bring into `texts`, by the gradients of `classifier`.

    It pushes the bare classifier off its own answer, since the predictor around it may number classes otherwise.
    """

    def __init__(self, classifier: Classifier, texts: Texts) -> None:
        self.passes = 0
        self._classifier = classifier
        self._texts = texts
        self._table = classifier.model.get_input_embeddings().weight.detach()
        pretrained = classifier.tokenizer.pretrained
        blanks = (pretrained.mask_token_id, pretrained.unk_token_id, classifier.tokenizer.pad_id)
        self._blank: int = next(token for token in blanks if token is not None)
        logits = classifier.logits([classifier.tokenizer.encode([texts])[0].tokens])[0]
        self._answer = int(logits.argmax()) if len(logits) > 1 else int(logits[0] > 0)

    def surrogate(self, place: Place, edits: Sequence[Edit]) -> Surrogate:
        """Return one over the `edits` at `place`, but for those that the model reads as the word or an earlier one."""
        field, start, end = place
        space = " " if self._texts[field][start - 1 : start] == " " else ""
        spell = self._classifier.tokenizer.piece_ids
        readings: dict[tuple[int, ...], Edit] = {}
        for edit in edits:
            readings.setdefault(spell(space + edit.text), edit)
        readings.pop(spell(space + self._texts[field][start:end]), None)
        tokens = sorted({token for reading in readings for token in reading})
        # In a pair, what a piece does depends on the other text. Alone, its harm is much the same in any sentence.
        harms = self._plain_harms[tokens] if len(self._texts) == 1 else self._table[tokens] @ self._own_gradient(place)
        harm = dict(zip(tokens, harms.tolist(), strict=True))
        prior = [sum(map(harm.__getitem__, pieces)) / max(1, len(pieces)) for pieces in readings]
        return Surrogate({edit: pieces for pieces, edit in readings.items()}, prior)

    @cached_property
    def _plain_harms(self) -> torch.Tensor:
        """Of every piece. They are worked out once for a model, on texts of no data set."""
        known = _PLAIN_HARMS.setdefault(self._classifier.inference, {})
        if self._answer not in known:
            places = [((text,), (0, at, at + len(_SLOT))) for text in _PLAIN_TEXTS for at in [text.index(_SLOT)]]
            known[self._answer] = self._table @ self._gradient(places)
        return known[self._answer]

    def _own_gradient(self, place: Place) -> torch.Tensor:
        self.passes += 1
        return self._gradient([(self._texts, place)])

    def _gradient(self, places: Sequence[tuple[Texts, Place]]) -> torch.Tensor:
        """An edit changes a word's pieces altogether, so the gradient is taken with two blanks in the word's place."""
        blanked = [found for texts, place in places if (found := self._blanked(texts, place))]
        if not blanked:
            return torch.zeros_like(self._table[0])
        batch = self._classifier.pad([tokens for tokens, _ in blanked])
        with torch.enable_grad():
            embeddings = self._classifier.embed(batch).detach().requires_grad_()
            logits = self._classifier(batch, embeddings)
            others = torch.cat([logits[:, : self._answer], logits[:, self._answer + 1 :]], dim=1)
            (gradient,) = torch.autograd.grad((others.logsumexp(1) - logits[:, self._answer]).sum(), embeddings)
        at_blanks = torch.stack([rows[blanks].mean(0) for rows, (_, blanks) in zip(gradient, blanked, strict=True)])
        return torch.nn.functional.normalize(at_blanks, dim=1).sum(0)

    def _blanked(self, texts: Texts, place: Place) -> tuple[Tokens, slice] | None:
        field, start, end = place
        encoded = self._classifier.tokenizer.encode([texts])[0]
        own = [
            piece.first
            for piece in encoded.pieces()
            if piece.field == field and piece.start < end and piece.end > start
        ]
        if not own:
            return None
        tokens, first, stop = encoded.tokens, own[0], own[-1] + 1
        blanks = 2 if len(tokens.ids) - (stop - first) + 2 <= self._classifier.tokenizer.max_length else 1
        ids = [*tokens.ids[:first], *[self._blank] * blanks, *tokens.ids[stop:]]
        types = [*tokens.type_ids[:first], *[tokens.type_ids[first]] * blanks, *tokens.type_ids[stop:]]
        return Tokens(ids, types, list(range(len(ids)))), slice(first, first + blanks)
