import json
import os
import re
import subprocess
from pathlib import Path

import pytest

import advbench
from advbench import plugin
from advbench.core.registry import ATTACKS, DEFENSES
from brief import briefly
from support import PROGRAM, ROOT, cell_of, changed, wrapper_file

EXAMPLE = f"{ROOT}/examples/word_dropout.py:WordDropout"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [*(n for n in DEFENSES.names() if issubclass(DEFENSES.load(n), plugin.Defense)), EXAMPLE]
)
def test_every_defense_keeps_the_contract(name, tiny):
    helpers = {"filler": str(tiny.folder)} if "filler" in DEFENSES.load(name).model_fields else {}
    plugin.check_defense(name, **helpers | briefly(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n in ATTACKS.names() if issubclass(ATTACKS.load(n), plugin.Attack)])
def test_every_attack_keeps_the_contract(name):
    plugin.check_attack(name, max_queries=40, **({"recipe": "DeepWordBugGao2018"} if name == "textattack" else {}))


def test_the_contract_catches_hidden_randomness():
    Path("noisy.py").write_text("""
from advbench.plugin import ClassifierPredictor, Defense, Objective
class Shaky(ClassifierPredictor):
    def logits(self, texts, rng):
        return super().logits(texts, rng) + rng.normal(size=(len(texts), 2))
class Noisy(Defense):
    def objective(self): return Objective()
    def predictor(self, classifier, statistics): return Shaky(classifier)
""")
    with pytest.raises(AssertionError, match="`randomized` must say"):
        plugin.check_defense("noisy.py:Noisy")


@pytest.mark.slow
def test_an_edited_plugin_file_is_measured_anew(small):
    source = (ROOT / "examples/word_dropout.py").read_text()
    for text in (source, source + "# edited\n"):
        Path("mine.py").write_text(text)
        cells = advbench.run(**changed(small, epochs=1, rate=0.2), defense="mine.py:WordDropout")
    assert cell_of(cells, "WordDropout").parameters == {"rate": 0.2}
    assert len(list(Path("advbench-results/superseded").glob("*worddropout*"))) == 1


@pytest.mark.slow
def test_an_installed_package_offers_a_defense_by_entry_point():
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text("[advbench.defenses]\nmine = word_dropout:WordDropout\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path.cwd()), str(ROOT / "examples")])}
    listed = json.loads(subprocess.check_output([*PROGRAM, "list", "mine", "--json"], env=environment))
    assert listed["defenses"]["mine"]["parameters"]["rate"] == {
        "default": 0.15,
        "help": "The chance that a piece is dropped.",
    }


def test_a_package_that_is_installed_while_the_program_runs_is_found(tmp_path, monkeypatch):
    (site := tmp_path / "site").mkdir()
    os.utime(site, (0, 0))
    monkeypatch.syspath_prepend(site)
    assert "mine" not in DEFENSES.names()
    (package := site / "mine-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[advbench.defenses]\nmine = advbench_defenses.ddm:DDM\n")
    assert DEFENSES.load("mine") is DEFENSES.load("ddm")


def test_the_harness_judges_an_attack_and_does_not_believe_it(reviews):
    Path("cheat.py").write_text("""
from advbench.plugin import Attack, Attempt, Limits
class Cheat(Attack):
    def limits(self): return Limits(max_words=1)
    def run(self, predictor, examples, context):
        for example in examples[1:]:
            yield Attempt(example, (("good", "bad")[example.label],), queries=1)
""")
    model = wrapper_file("return [0, sentiment(text)]")
    cells = advbench.run(model=model, dataset=reviews, attack="cheat.py:Cheat", examples=10, set={"mlflow": False})
    cell = cell_of(cells, attack="Cheat")
    assert (cell.caa, cell.errors, cell.caa_range) == (90, 1, (90, 100))
    assert [finding.code for finding in cell.findings] == ["unknown-outcomes", "outside-limits"]


def test_a_textattack_recipe_in_a_file(reviews):
    Path("recipe.py").write_text("from textattack.attack_recipes import DeepWordBugGao2018 as Mine\n")
    model = wrapper_file("return [0, sentiment(text)]")
    cells = advbench.run(model=model, dataset=reviews, attack="recipe.py:Mine", examples=10, set={"mlflow": False})
    assert cell_of(cells, attack="Mine").succ > 50


def test_every_public_name_exists():
    assert [name for name in plugin.__all__ if not hasattr(plugin, name)] == []


@pytest.mark.slow
def test_the_documented_cleaners_keep_the_contract():
    page = (ROOT / "docs/plugins.md").read_text()
    Path("cleaning.py").write_text(re.search(r"```python\n(# cleaning.*?)```", page, re.S)[1])
    plugin.check_defense("cleaning.py:unshout")
    plugin.check_defense(plugin.load_from_file(Path("cleaning.py"), "Shorten"), letters=3)
