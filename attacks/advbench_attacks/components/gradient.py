"""SemAttack's search: descend in the embedding space, snapping each word to its nearest candidate."""

import torch
from torch import Tensor

from advbench.plugin import Classifier, Limits
from advbench_attacks.components.combining import CombiningSearch, Edits, Move

_MAX_GRADIENT_NORM = 0.5


class GradientSearch(CombiningSearch):
    """Gradients come from the bare classifier. Each snapped text is then put to the whole defended model."""

    is_black_box = False

    def __init__(self, limits: Limits, steps: int, rate: float, weight: float) -> None:
        super().__init__(limits)
        self._steps = steps
        self._rate = rate
        self._weight = weight

    def explore(self, moves: list[Move]) -> None:
        victim = self.goal_function.model
        classifier: Classifier | None = victim.model.differentiable()
        if classifier is None:
            raise ValueError("SemAttack follows gradients, and the predictor's differentiable() gives none")
        encoded = classifier.tokenizer.encode([self.original.texts])[0]
        batch = classifier.pad([encoded.tokens])
        positions = {
            (piece.field, piece.end): piece.first for piece in encoded.words() if piece.stop == piece.first + 1
        }
        options: dict[int, dict[int, str]] = {}
        for index, word in moves:
            place = self.original.places[index]
            position = positions.get((place.field, place.end))
            ids = classifier.tokenizer.encode([self.original.replace_word_at_index(index, word).texts])[0].tokens.ids
            # As in the authors' code, only a word of one piece can give way, and only to another.
            if position is not None and len(ids) == len(encoded.tokens.ids):
                own = {encoded.tokens.ids[position]: self.original.words[index]}
                options.setdefault(index, own).setdefault(ids[position], word)
        if not options:
            return
        table = classifier.model.get_input_embeddings().weight.detach()
        rows = [positions[self.original.places[index].field, self.original.places[index].end] for index in options]
        # In 16 bits the small steps of the offset would be rounded away.
        vectors = [table[list(words)].float() for words in options.values()]
        clean = table[batch.ids].float()
        offset = torch.zeros_like(clean[0, rows], requires_grad=True)
        optimizer = torch.optim.Adam([offset], lr=self._rate)
        gradients: dict[tuple[int, ...], Tensor] = {}
        for _ in range(self._steps):
            picks = self._snap(clean[0, rows] + offset.detach(), vectors)
            if picks not in gradients:
                snapped = clean.clone()
                snapped[0, rows] = torch.stack([choices[pick] for choices, pick in zip(vectors, picks, strict=True)])
                with torch.enable_grad():
                    logits = classifier(batch, snapped.requires_grad_().to(table.dtype))[0]
                    loss = (snapped - clean).square().sum() + self._weight * self._margin(logits).clamp(min=0)
                    gradients[picks] = torch.autograd.grad(loss, snapped)[0][0, rows]
                victim.gradient_passes += 1
                chosen = zip(options.items(), picks, strict=True)
                edits: Edits = {index: list(words.values())[pick] for (index, words), pick in chosen if pick}
                if edits:
                    self.scores([edits])
            offset.grad = gradients[picks].clone()
            torch.nn.utils.clip_grad_norm_(offset, _MAX_GRADIENT_NORM)
            optimizer.step()

    def _snap(self, points: Tensor, vectors: list[Tensor]) -> tuple[int, ...]:
        """The nearest candidate for each word, 0 being the word itself. Past the limit, the firmest changes stay."""
        distances = [(choices - point).norm(dim=1) for point, choices in zip(points, vectors, strict=True)]
        leads = [float(row[0] - row.min()) for row in distances]
        kept = set(sorted(range(len(leads)), key=lambda word: -leads[word])[: self.allowance])
        return tuple(int(row.argmin()) if word in kept else 0 for word, row in enumerate(distances))

    def _margin(self, logits: Tensor) -> Tensor:
        label = int(self.goal_function.ground_truth_output)
        return logits[label] - torch.cat([logits[:label], logits[label + 1 :]]).max()
