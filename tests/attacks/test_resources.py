import json
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import advbench
from advbench.plugin import load_attack
from advbench_attacks.resources import reference
from advbench_attacks.resources.neighbours import read_neighbours
from advbench_attacks.resources.sets import Resources
from support import changed


@pytest.fixture(scope="module")
def thesaurus():
    return Resources("portable", None, "cpu").wordnet


@pytest.mark.parametrize(
    ("word", "antonym"), [("good", "bad"), ("funny", "humorless"), ("love", "hate"), ("dull", "lively")]
)
def test_a_common_word_has_tens_of_neighbours_and_no_antonym(thesaurus, word, antonym):
    neighbours = thesaurus.of(word, 50)
    assert len(neighbours) >= 20 and antonym not in neighbours and word not in neighbours


@pytest.mark.parametrize(
    "pair",
    [
        "wonderful terrible",
        "wonderful frightful",
        "amazing awful",
        "terrific terrifying",
        "tremendous awful",
        "wonderfully terribly",
        "worst prettiest",
        "success upset",
    ],
)
def test_no_opposite_is_a_candidate_through_a_rare_sense(thesaurus, pair):
    for word, opposite in (pair.split(), pair.split()[::-1]):
        candidates = thesaurus.of(word, 1000) + thesaurus.synonyms(word)
        assert candidates and opposite not in candidates


def test_synonyms_are_inflected(thesaurus):
    assert "movies" in thesaurus.synonyms("films") and "purchased" in thesaurus.synonyms("bought")


def test_vectors_and_tables_give_neighbours():
    Path("v.txt").write_text("3 2\ngood 1 0\nfine 0.9 0.1\nfar 0 1\n")
    Path("t.json").write_text(json.dumps({"Good": ["fine", "nice", "good"]}))
    assert read_neighbours(Path("v.txt")).of("good", 5, min_cosine=0.5) == ["fine"]
    assert read_neighbours(Path("t.json")).of("good", 5) == ["fine", "nice"]


@pytest.mark.skipif(find_spec("tensorflow_hub") is not None, reason="the reference extra is installed")
def test_missing_reference_resources_are_refused_before_training(small):
    with pytest.raises(advbench.InputError, match="need TensorFlow"):
        advbench.run(**changed(small, resources="reference") | {"attack": "textfooler"})
    assert not Path("advbench-results").exists()


def test_a_tensorflow_hub_without_pkg_resources_gets_its_own_advice(monkeypatch, tmp_path):
    # As tensorflow-hub 0.16 does when it is imported.
    Path("tensorflow_hub.py").write_text("from pkg_resources import parse_version\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorflow_hub", raising=False)
    monkeypatch.setitem(sys.modules, "pkg_resources", None)
    with pytest.raises(advbench.InputError, match="pip install 'setuptools<81'"):
        reference.require_extra()


def test_a_stock_recipe_names_the_nltk_data_that_it_lacks(monkeypatch):
    Path("recipe.py").write_text("""
from textattack import Attack, constraints, goal_functions, search_methods, transformations
class Tagged:
    @staticmethod
    def build(victim):
        swap, tags = transformations.WordSwapQWERTY(), constraints.grammaticality.PartOfSpeech()
        return Attack(goal_functions.UntargetedClassification(victim), [tags], swap, search_methods.GreedySearch())
""")
    advbench.plugin.import_textattack()
    monkeypatch.setattr("nltk.data.path", [])
    with pytest.raises(advbench.InputError, match=r"python -m nltk\.downloader averaged_perceptron_tagger"):
        load_attack("textattack", recipe="Tagged", file="recipe.py").prepare("cpu")
