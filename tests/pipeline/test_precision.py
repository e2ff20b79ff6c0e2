"""inference_precision=bfloat16 attacks the model as it answers in that type, and keeps its records apart."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import advbench
from advbench import plugin
from advbench.config.request import make_request
from advbench.core.registry import DEFENSES
from advbench.data.splits import make_examples
from advbench.pipeline.plan import make_plan
from brief import briefly
from support import FIRST_RELEASE, QUIET, cell_of, changed, review_rows

HALF = {"inference_precision": "bfloat16"}
OF_A_CLASSIFIER = [name for name in DEFENSES.names() if issubclass(DEFENSES.load(name), plugin.Defense)]


@pytest.mark.slow
def test_the_answers_are_those_of_the_same_weights_in_bfloat16(small):
    arguments = small | {"defense": "none", "attack": "typos", "examples": 8}
    whole, half = (cell_of(advbench.run(**changed(arguments, **given)), attack="typos") for given in ({}, HALF))
    (folder,) = Path("advbench-results/models").glob("[!.]*")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder).bfloat16()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for record in half.records:
        with torch.no_grad():
            logits = model(**tokenizer(record.perturbed[0], return_tensors="pt")).logits[0].float()
        assert record.margin == pytest.approx(float(logits[record.label] - logits[1 - record.label]), abs=0.2)
    # With 8 significant bits, a logit over 1/16 is a multiple of 2**-11.
    assert [all(record.margin * 2**11 % 1 == 0 for record in cell.records) for cell in (whole, half)] == [False, True]
    assert [cell.settings.get("inference_precision") for cell in (whole, half)] == [None, "bfloat16"]


@pytest.mark.slow
@pytest.mark.parametrize("name", OF_A_CLASSIFIER)
def test_every_defense_answers_nearly_alike_in_both_types(name, classifier, tiny):
    helpers = {"filler": str(tiny.folder)} if "filler" in DEFENSES.load(name).model_fields else {}
    defense = DEFENSES.load(name)(**helpers | briefly(name))
    if defense.filters_only:
        defense = defense.deciding(plugin.Decision(harmful=(0,)))
    examples = make_examples(((text,), index % 2) for index, (text, _) in enumerate(review_rows(8)))
    classifier.heads.update(defense.objective().heads(classifier))
    statistics, texts = defense.statistics(examples, classifier.tokenizer), [example.texts for example in examples]
    whole, half = (
        defense.predictor(model.eval(), statistics).checked_logits(texts, np.random.default_rng(0))
        for model in (classifier, deepcopy(classifier).bfloat16())
    )
    # Rounding may change which word a defense picks, and then one text's answer.
    assert np.median(np.abs(half - whole)) < 0.03 and not np.array_equal(half, whole)


def test_a_model_that_is_only_queried_has_no_precision_to_set():
    def model(texts):
        return ["positive"] * len(texts)

    with pytest.raises(advbench.InputError, match="inference_precision is for a transformer that advbench loads"):
        advbench.run(model=model, dataset=review_rows(40), attack="typos", set=QUIET | HALF)


def test_what_is_deployed_is_checked_in_float32():
    request = make_request({"model": FIRST_RELEASE / "encoder", "dataset": review_rows(40), "set": HALF})
    assert [make_plan(request, purpose).rows[0].precision for purpose in ("run", "train")] == ["bfloat16", "float32"]
