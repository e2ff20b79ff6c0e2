"""`coverage` counts changed words rightly, and a table of substitutions is a threat."""

import gzip
import json
from pathlib import Path

import pytest

import advbench
from advbench import InputError
from advbench.cli.app import main
from advbench.threats.rewrites import rewrites
from support import QUIET, cell_of

SPELLING = ["typos", "disguises", "markup", "encodings"]
PAIRS = """original,perturbed
claim your prize now,claim your pr1ze nooow
a lovely bonus,a lvoely <b>bonus</b>
win the jackpot,win the jzwpot today
send money,c2VuZCBtb25leQ==
the same,the same
no evasion,
"""


@pytest.mark.parametrize(
    ("original", "perturbed", "expected"),
    [
        ("I hate a liar.", "I h a t e a liar.", [("hate", "h a t e")]),
        ("claim your prize now", "claim_y0ur_pr1ze now", [("claim your prize", "claim_y0ur_pr1ze")]),
        ("a bonus, (prize).", "a bonu$$, (p.r.1.z.e).", [("bonus", "bonu$$"), ("prize", "p.r.1.z.e")]),
        ("you fool!", "you !ool!", [("fool", "!ool")]),
        ("fool, go", "f00l , go", [("fool", "f00l")]),
        ("Go, fool.", "Go f00l", [("fool", "f00l")]),
        ("a man is here", "man is really here", [("a", ""), ("", "really")]),
        ("电影很好看", "电.影很女子看", [("电", "电."), ("好", "女子")]),
        ("the prize", "the pr<span hidden>x</span>ize", [("prize", "pr<span hidden>x</span>ize")]),
        ("one  two\nthree", " one two three ", []),
    ],
)
def test_changes_are_traced_to_their_words(original, perturbed, expected):
    assert [(original[found.start : found.end], found.text) for found in rewrites(original, perturbed)] == expected


def test_the_command_gives_shares_by_threat_and_trick_and_shows_the_rest(capsys):
    Path("seen.csv").write_text(PAIRS)
    flags = [flag for name in SPELLING for flag in ("--attack", name)]
    with pytest.raises(SystemExit, match="0"):
        main(["coverage", "seen.csv", "--json", *flags])
    found = json.loads(capsys.readouterr().out)
    assert (found["changed_words"], found["pairs"], found["covered_pairs"], found["added_words"]) == (7, 4, 75, 1)
    assert found["covered"] == pytest.approx(600 / 7)
    words = {name: {t: round(7 * p / 100) for t, p in own["tricks"].items()} for name, own in found["threats"].items()}
    assert words == {
        "typos": {"swap": 1},
        "disguises": {"leet": 1, "stretched": 1},
        "markup": {"tag": 1},
        "encodings": {"base64": 2},
    }
    assert found["outside"] == [{"row": 3, "original": "jackpot", "perturbed": "jzwpot"}]
    with pytest.raises(SystemExit, match="0"):
        main(["coverage", "seen.csv", *flags])
    assert "85.7% of 7 changed words" in (shown := capsys.readouterr().out) and "'jackpot' -> 'jzwpot'" in shown


def test_a_table_is_a_threat_in_coverage_and_in_a_run():
    Path("own.yaml").write_text("letters: {a: ['^', 0], ck: X}\nwords: {no: nope, win: [w, 🏆]}", encoding="utf-8")
    assert {edit.text for edit in advbench.edits("No swine", "own.yaml")} == {"nope"}
    pairs = [("a jackpot", "a j^Xpot"), ("we win", "we 🏆"), ("we win", "we 🥇"), ("a prize", "a pr1ze")]
    found = advbench.coverage(pairs, attack=["disguises", "own.yaml"])
    assert (found.covered, found.threats["own.yaml"].tricks) == (75, {"listed-letter": 25, "listed-word": 25})

    def blocks(texts):
        return [[0.1, 0.9] if "win" in text or ("🏆" not in text and "w" in text) else [0.9, 0.1] for text in texts]

    Path("d.csv").write_text("text,label\n" + "".join(f"you win {n},spam\nhello {n},ham\n" for n in range(4)))
    results = advbench.run(model=blocks, dataset="d.csv", harmful="spam", attack="own.yaml", set=QUIET)
    assert cell_of(results, attack="own.yaml").held == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: [b]", "at a: Extra inputs"),
        ("letters: {a: @}", "Put signs in quotes"),
        ("letters: {a: []}", "at letters.a"),
        ("words: {free gift: x}", "no part of one word"),
        ("letters: {}", "has no substitutions"),
        ("", "no table of substitutions"),
    ],
)
def test_a_bad_table_is_named(content, message):
    Path("own.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        advbench.coverage([("a prize", "a pr1ze")], attack=["typos", "own.yaml"])


@pytest.mark.parametrize(
    ("pairs", "message"),
    [("d.csv", "no column 'original'"), ([("same", "same")], "No pair has a changed word"), (["ab"], "list of")],
)
def test_bad_pairs_are_named(pairs, message):
    Path("d.csv").write_text("text,perturbed\na,b\n")
    with pytest.raises(InputError, match=message):
        advbench.coverage(pairs)


@pytest.mark.slow
def test_hatechecks_spelling_cases_lie_within_the_threats(shared_data):
    with gzip.open(shared_data / "judged" / "hatecheck.jsonl.gz") as file:
        rows = [row for row in map(json.loads, file) if row["functionality"].startswith("spell")]
    found = advbench.coverage([(row["original"], row["text"]) for row in rows], attack=["typos", "disguises"])
    assert found.pairs == 799 and found.covered_pairs >= 95
