"""The batch of two texts on which the baselines' formulas are checked."""

import torch

TEXTS = [("the film is good and the story was very funny",), ("a dull weak script",)]
LABELS = torch.tensor([1, 0])
LENGTHS, WIDTH = (12, 6), 32


def output_at(classifier, batch, offset=0.0, ids=None):
    embeddings = classifier.model.bert.embeddings.word_embeddings(batch.ids if ids is None else ids) + offset
    return classifier.model(inputs_embeds=embeddings, attention_mask=batch.attention, output_hidden_states=True)


def unit(matrices):
    return torch.stack([matrix / matrix.norm() for matrix in matrices])
