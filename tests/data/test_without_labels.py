"""Every figure says when the model's own answers stood in for labels."""

import json
import re

import pytest

import advbench
from support import QUIET, cell_of

TEXTS = [f"{start} {word} {end}" for start in ("the", "your") for word in ("prize", "Prize", "lunch") for end in "ab"]


def keyword_filter(texts):
    return [[0, len(text) / 100 + (2 if "prize" in text.split() else -2)] for text in texts]


keyword_filter.label_names = ["ham", "spam"]


@pytest.mark.slow
def test_a_model_is_not_credited_with_agreeing_with_itself():
    results = advbench.run(
        model=keyword_filter, dataset={"text": TEXTS}, harmful="spam", defense=str.lower, attack="typos", set=QUIET
    )
    cells = json.loads(results.report("r.json").read_text())
    assert {cell["labels"] for cell in cells} == {"model"}
    assert {(c["defense"], c["cla"], c["recall"], c["fpr"]) for c in cells} == {
        ("none", None, None, None),
        ("lower", 100, 100, 50),
    }
    assert cell_of(results).n == 4 and results.table().filter(defense="none")["recall"].is_null().all()
    for name in ("r.txt", "r.md", "r.html", "r.csv", "r.tex"):
        text = results.report(name).read_text()
        assert re.search("no-labels|has no labels", text) and "Newly blocked" in re.sub(r"\s+", " ", text), name
        assert not re.search("Recall|False positives|Clean accuracy|It blocks", text), name
