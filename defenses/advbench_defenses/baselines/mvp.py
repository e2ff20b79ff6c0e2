"""MVP: model-tuning via prompts (Raman et al., 2023).

Data sets other than sentiment share one set of templates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from advbench.plugin import (
    Batched,
    Classifier,
    ClassifierPredictor,
    Defense,
    Encoded,
    InputError,
    Logits,
    Need,
    Objective,
    Padded,
    Predictor,
    Statistics,
    Step,
    Texts,
    TokenArray,
    Tokens,
    load_generator,
)

# The first two of each set stand before the text, and the others after it.
_SENTIMENT = ("Sentiment of the statement is {} .", "This is a {} statement", "{}", "The statement is {}")
_TOPIC = ("A {} text :", "Category : {} :", "This topic is about {}", "The category is {}")
_WORDS_OF_LABELS = {
    "world": "politics",
    "sci/tech": "technology",
    **dict.fromkeys(("entailment", "duplicate"), "yes"),
    **dict.fromkeys(("not_entailment", "not_duplicate", "contradiction"), "no"),
}


class MVP(Defense):
    """Has no new head: the masked language model fills a class's word into four templates."""

    needs: ClassVar[frozenset[Need]] = frozenset({Need.MASK_TOKEN, Need.MASKED_LM})
    passes_per_query: ClassVar[float] = 5

    label_words: str | None = None
    """A word of one piece for each class, in order, with spaces between. By default, the classes' names."""

    def check(self, classifier: Classifier) -> None:
        self.objective().heads(classifier)

    def objective(self) -> Objective:
        return Prompting(self.label_words)

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        return Prompted(classifier)


class Verbalizer(nn.Module):
    """The masked-LM head, cut down to the label words. Their vectors are the model's own word embeddings."""

    def __init__(self, classifier: Classifier, label_words: str | None) -> None:
        super().__init__()
        config, tokenizer = classifier.model.config, classifier.tokenizer.pretrained
        names = [config.id2label[index].lower() for index in range(config.num_labels)]
        words = label_words.split() if label_words else [_WORDS_OF_LABELS.get(name, name) for name in names]
        spellings = [tokenizer.encode(f" {word}", add_special_tokens=False) for word in words]
        self.words = [ids[0] for ids in spellings if len(ids) == 1 and ids[0] != tokenizer.unk_token_id]
        if not len(words) == len(set(self.words)) == len(names):
            raise InputError(
                f"MVP needs a different word of one piece for each of {', '.join(names)}, and has {', '.join(words)}. "
                "Give them with --set label_words='WORD WORD'."
            )
        self.templates = [
            tokenizer.encode(template.format(tokenizer.mask_token), add_special_tokens=False)
            for template in (_SENTIMENT if "positive" in words else _TOPIC)
        ]
        if (limit := classifier.max_positions - max(map(len, self.templates)) - 1) < classifier.tokenizer.max_length:
            raise InputError(f"MVP's templates need room beside the text. Use --set max_length={limit}.")
        width = config.hidden_size
        norm = nn.LayerNorm(width, getattr(config, "layer_norm_eps", 1e-12))
        self.transform = nn.Sequential(nn.Linear(width, width), nn.GELU(), norm)
        self.bias = nn.Parameter(torch.zeros(len(names)))

    def forward(self, classifier: Classifier, inputs: Sequence[TokenArray]) -> Tensor:
        """Return the mean, over the templates, of each label word's logit at the mask."""
        tokenizer, model, logits = classifier.tokenizer, classifier.model, []
        for number, template in enumerate(self.templates):
            added = template if number < 2 else [*template, tokenizer.pretrained.sep_token_id]
            starts = [1 if number < 2 else rows.shape[1] for rows in inputs]
            prompts = [_inserted(rows, start, added) for rows, start in zip(inputs, starts, strict=True)]
            batch = Padded.of(prompts, tokenizer.pad_id, classifier.device)
            hidden = model.base_model(**batch.for_model(model)).last_hidden_state
            at_mask = hidden[range(len(inputs)), [start + template.index(tokenizer.mask_id) for start in starts]]
            logits.append(self.transform(at_mask) @ model.get_input_embeddings().weight[self.words].T + self.bias)
        return torch.stack(logits).mean(0)


def _inserted(rows: TokenArray, start: int, added: list[int]) -> TokenArray:
    ids, types = np.insert(rows[0], start, added), np.insert(rows[1], start, [rows[1, start - 1]] * len(added))
    return np.stack([ids, types, np.arange(len(ids))])


@dataclass(frozen=True)
class Prompting(Objective):
    """Cross-entropy over the label words, with a verbalizer that starts from the masked-LM head."""

    label_words: str | None

    passes_per_step = 5

    def heads(self, classifier: Classifier) -> dict[str, nn.Module]:
        return {"verbalizer": Verbalizer(classifier, self.label_words)}

    def prepare(self, classifier: Classifier, train: Sequence[object]) -> None:
        (transform, decoder), ours = load_generator(classifier.source).head, classifier.heads["verbalizer"]
        assert isinstance(ours, Verbalizer)
        with torch.no_grad():
            for own, theirs in zip(ours.transform.parameters(), transform.parameters(), strict=True):
                own.copy_(theirs)
            ours.bias.copy_(decoder.get_parameter("bias")[ours.words])

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        table = torch.stack([batch.ids, batch.type_ids, batch.positions], 1).cpu().numpy()
        inputs = [rows[:, :length] for rows, length in zip(table, batch.attention.sum(1).tolist(), strict=True)]
        return cross_entropy(classifier.heads["verbalizer"](classifier, inputs), labels)

    def validation_logits(self, classifier: Classifier, encoded: Sequence[Encoded], step: Step) -> Logits:
        return Prompted(classifier).logits([text.texts for text in encoded], step.rngs[0])


class Prompted(ClassifierPredictor):
    """Classifies with the verbalizer, and not with the model's own head."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__(classifier)

        def compute(batch: list[TokenArray]) -> list[Logits]:
            return list(classifier.heads["verbalizer"](classifier, batch).float().cpu().numpy())

        self._answers: Batched[bytes, Logits] = Batched(
            lambda keys: classifier.in_batches(compute, [*map(Tokens.unpack, keys)]), 100_000, is_victim=True
        )

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        return np.array(self._answers([text.tokens.pack() for text in self.classifier.tokenizer.encode(texts)]))
