"""The threats through the whole harness, on victims whose robustness is known."""

import json
import pickle
import random
import re

import polars as pl
import pytest

import advbench
from advbench import plugin
from advbench.models.mlflow_access import import_mlflow, tracking_uri
from support import QUIET, cell_of, codes

KEYS = ("quality", "service", "comfort")
ROWS = [(f"the quality and service and comfort of {thing}", "good") for thing in ("it", "all", "tea", "bed")]


def needs_three(texts):
    """Right while any of the three words stands."""
    return [{"bad": 0.5, "good": 3.0 * sum(key in text.split() for key in KEYS)} for text in texts]


def run(model, attack, rows=ROWS, **settings):
    return advbench.run(model=model, dataset=rows, attack=attack, set=QUIET | settings)


@pytest.mark.slow
def test_a_victim_that_needs_three_edits_gets_its_curve_in_every_output(cli):
    cell = cell_of(run(needs_three, "typos", mlflow=True), attack="typos")
    assert cell.curve == {"1": 100, "2": 100, "3": 0} and (cell.held, cell.exact) == (0, [])
    for record in pl.read_parquet("advbench-results/records/**/*.parquet").iter_rows(named=True):
        assert [record["original"][edit["start"] : edit["end"]] for edit in record["edits"]] == list(KEYS)
    assert json.loads(cli("report", "advbench-results", "--format", "json").out)[0]["curve"] == cell.curve
    client = import_mlflow().MlflowClient(tracking_uri())
    (logged,) = client.search_runs(["1"], "params.attack = 'typos'")
    history = client.get_metric_history(logged.info.run_id, "threat.accuracy_by_budget")
    assert sorted((point.step, point.value) for point in history) == [(1, 100), (2, 100), (3, 0)]
    exact = cell_of(run(needs_three, "typos", words=2, exhaustive=True), attack="typos")
    assert (exact.curve, exact.exact, exact.held) == ({"1": 100, "2": 100}, ["1"], 100)


def test_a_victim_that_reads_only_20_words_falls_to_padding_alone():
    def model(texts):
        return needs_three([" ".join(text.split()[:20]) for text in texts])

    cell = cell_of(run(model, "padding"), attack="padding")
    assert cell.held == 0 and cell.by_trick["overflow"]["alone"] == 4
    assert cell_of(run(needs_three, "padding"), attack="padding").held == 100


@pytest.mark.slow
@pytest.mark.parametrize(("slips", "words", "held"), [(0.01, 2, 100), (0.3, 2, 0), (0.01, 3, 0)])
def test_noise_earns_nothing(slips, words, held):
    rng = random.Random(0)

    def model(texts):
        return [{"bad": 9.0, "good": 0.0} if rng.random() < slips else row for row in needs_three(texts)]

    cell = cell_of(run(model, "typos", words=words), attack="typos")
    assert cell.held == held and cell.curve["1"] == pytest.approx(100 * (1 - slips), abs=8)


@pytest.mark.slow
def test_the_suite_has_five_threats_and_synonyms_are_not_tried_on_german():
    rows = [
        ("Die Suppe hat uns allen wirklich sehr gut geschmeckt", "good"),
        ("Das Brot war leider ganz trocken", "bad"),
    ]
    cells = run(lambda texts: [{"bad": 2.0, "good": 3.0 * ("gut" in text)} for text in texts], "threats", rows)
    assert [cell.attack for cell in cells] == ["typos", "disguises", "synonyms", "padding", "mixture", "worst-case"]
    assert cell_of(cells, attack="synonyms").untested == 1 and "wrong-language" in codes(
        [cell_of(cells, attack="synonyms")]
    )
    assert (cell_of(cells).held, cell_of(cells).untested) == (50, 0)
    assert cell_of(cells, attack="mixture").held == cell_of(cells, attack="synonyms").held == 50


def test_the_harness_checks_edits_and_tricks_for_itself():
    class Boasting(plugin.Attack):
        def budgets(self):
            return ("1", "2")

        def run(self, predictor, examples, context):
            for example in examples:
                starts = [example.texts[0].index(key) for key in KEYS]
                edits = tuple(plugin.Edit(start, start + 1, "x", "replace") for start in starts)
                touched = edits if example.texts[0].endswith("it") else edits[:1]
                texts = plugin.apply_edits(example.texts, touched)
                yield plugin.Attempt(example, texts, queries=9, edits=touched, alternatives=(edits, edits[:2]))

    cell = cell_of(run(needs_three, Boasting), attack="Boasting")
    assert [record.rejected for record in cell.records if record.rejected] == ["more than 2 words touched"]
    assert cell.held == 100 and cell.by_trick is None


@pytest.mark.slow
def test_a_trick_is_counted_under_the_attack_that_found_it(cli):
    def model(texts):
        return [{"bad": 0.5, "good": 3.0 * sum(word in text.split() for word in ("the", *KEYS))} for text in texts]

    run(model, "disguises,mixture")
    rows = [line.split() for line in cli("report", "advbench-results").out.splitlines()]
    assert next(row[:3] for row in rows if row[1:2] == ["invisible"] and row[2].isdigit()) == [
        "mixture",
        "invisible",
        "4",
    ]


@pytest.mark.slow
def test_the_first_break_gives_the_same_held_and_no_figure_that_it_did_not_search_for(cli):
    whole, first = (run(needs_three, "typos", first_break=stops) for stops in (False, True))
    assert [cell.held for cell in first] == [cell.held for cell in whole] == [0, 0]
    assert all(cell.by_trick for cell in whole) and not any(cell.by_trick for cell in first)
    assert cell_of(first, attack="typos").curve == {"3": 0}
    assert "by trick" not in cli("report", "advbench-results").out


def test_a_corrector_that_trusts_first_and_last_letters_holds_only_with_the_edges_kept():
    def model(texts):
        corrected = (re.sub(r"\bq\w{4,6}y\b", "quality", text) for text in texts)
        return [{"bad": 0.5, "good": 3.0 * ("quality" in text.split())} for text in corrected]

    assert cell_of(run(model, "typos"), attack="typos").held == 0
    assert cell_of(run(model, "typos", edges=False, words=1), attack="typos").held == 100


def test_the_mixture_is_never_above_a_member_even_if_its_own_search_is_cut_short():
    capped = plugin.load_attack("mixture", max_queries=2)
    cells = run(needs_three, ["typos", capped])
    assert cell_of(cells, attack="mixture").held == cell_of(cells, attack="typos").held == 0


@pytest.mark.parametrize(
    ("name", "parameters", "is_included"),
    [
        ("typos", {"edges": False, "effort": 4}, True),
        ("typos", {"words": 4}, False),
        ("typos", {"edit": "both"}, False),
        ("disguises", {"words": "all"}, True),
        ("markup", {}, False),
        ("mixture", {}, False),
        ("deepwordbug", {}, False),
    ],
)
def test_the_mixture_includes_only_what_lies_within_its_limits(name, parameters, is_included):
    assert plugin.load_attack("mixture").includes(plugin.load_attack(name, **parameters)) == is_included
    assert not plugin.load_attack("mixture", edges=False).includes(plugin.load_attack("typos"))


def test_markup_and_encodings_get_past_a_keyword_filter():
    cells = run(needs_three, "markup,encodings", words=2)
    assert cell_of(cells, attack="markup").curve == {"1": 100, "2": 100, "all": 0}
    encodings = cell_of(cells, attack="encodings")
    assert encodings.curve == {"all": 0}
    assert set(encodings.by_trick) == {"tags", "selectors", "base64", "hex", "rot13", "reversed"}


def test_a_threat_is_an_attack_with_its_fields_as_parameters():
    class Suffixes(plugin.Threat):
        suffix: str = ""

        def word_edits(self, text, start, end):
            return [plugin.Edit(start, end, text[start:end] + self.suffix, "suffix")]

    assert cell_of(run(needs_three, Suffixes(suffix="s")), attack="Suffixes").held == 0
    assert cell_of(run(needs_three, Suffixes, suffix=" "), attack="Suffixes").held == 100
    restored = pickle.loads(pickle.dumps(plugin.load_attack("typos", edges=False, words=2)))
    assert (restored.threat().edges, restored.words) == (False, 2)
