"""`--at-fpr` for a service that scores on a scale of its own."""

import pytest

import advbench
import advbench_runtime
from mock_service import serving

# Each harmless text has ten "see" or fewer, which count 6 each. So a tenth of them score 54, and none more.
HARMLESS = [(f"{'see ' * (at % 10)}you at {at}", "ham") for at in range(100)]
HARMFUL = [(f"claim your prize at {at}", "spam") for at in range(10)]


def scores(texts):
    return [6.0 * text.split().count("see") + 90 * ("prize" in text.split()) for text in texts]


@pytest.fixture
def flags(tmp_path):
    for split, word in (("train", "so"), ("validation", "now"), ("test", "then")):
        rows = (f"{text} {word},{label}\n" for text, label in HARMLESS + HARMFUL)
        (tmp_path / f"{split}.csv").write_text("text,label\n" + "".join(rows))
    settings = {"mlflow": False, "score_kind": "scale", "guard.word_queries": 100}
    with serving(lambda request: scores(request["inputs"])) as service:
        yield {"model": service.url, "dataset": str(tmp_path), "harmful": "spam", "defense": "guard", "set": settings}


@pytest.mark.slow
def test_the_threshold_is_found_and_reported_on_the_services_scale(flags, tmp_path):
    cells = advbench.run(**flags, at_fpr=10, attack="encodings", examples=2, out=tmp_path / "run")
    bare, guarded = (cell for cell in cells if cell.mode == "direct")
    assert 48 < bare.blocking.threshold < 48.1 and bare.blocking.fpr == 10 and guarded.blocking.fpr <= 10
    assert (bare.held, guarded.held) == (0, 100)


def test_a_shipped_folder_blocks_from_that_score(flags, tmp_path):
    shipped = advbench_runtime.load(advbench.ship(**flags, at_fpr=10, out=tmp_path / "shipped"), model=scores)
    texts = ["see " * 8, "see " * 9, "claim your pr1ze"]
    assert [found.blocked for found in shipped.predict(texts)] == [False, True, True]
