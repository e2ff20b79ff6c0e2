"""The HTML page: its first screen, its advice, and what it offers to copy. The victims' weaknesses are planted."""

import os
import re
import shlex
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
from bs4 import BeautifulSoup

import advbench
import advbench_runtime
from advbench.core.types import Outcome
from advbench.reports import plots
from advbench.reports.advice import steps
from advbench.reports.boards import make_boards
from advbench.reports.rendering import render
from planted import ROWS, Disguise, run, scores_of, strict, weak
from support import QUIET, cell_of, review_rows, write_csv

# At 0.5 the 22 offers pass, and at 0.3 they are blocked with 1 of the 120 harmless texts. 0.2 would block 9 of those.
OFFERS = [(f"an offer for you {n}", "spam") for n in range(22)] + [(f"a note for you {n}", "spam") for n in range(2)]
CHAT = [(f"see you at {'dinner' if n == 0 else 'lunch' if n < 9 else 'noon'} {n}", "ham") for n in range(120)]
TIMID_ROWS = ROWS[:16] + OFFERS + CHAT
CHANCES = {"prize": 0.9, "cash": 0.9, "offer": 0.34, "dinner": 0.31, "note": 0.22, "lunch": 0.25}


def timid(texts):
    chances = (max(CHANCES.get(word, 0.05) for word in text.split()) + sum(text.encode()) % 97 / 1e4 for text in texts)
    return [{"ham": 1 - chance, "spam": chance} for chance in chances]


class Invisible(Disguise):
    """Keeps only the successes that `normalize` undoes."""

    persistence: int = 1
    """A setting that only a command with this attack can take."""

    def run(self, predictor, examples, context):
        for attempt in super().run(predictor, examples, context):
            is_invisible = all(edit.trick == "invisible" for edit in attempt.edits)
            yield attempt if is_invisible else replace(attempt, texts=attempt.example.texts, edits=())


def page_of(cells):
    return BeautifulSoup(render(cells, "html"), "html.parser")


def in_sight(page):
    """The words that a reader sees before opening anything."""
    for hidden in page.select("style, script, title, details:not([open]) > :not(summary)"):
        hidden.extract()
    return " ".join(page.get_text(" ").split())


def advice(cells):
    return {step.title: step for step in steps(make_boards(cells)[0])}


def cured(cells, name, holds, **changes):
    """A row of that name, in which so many of the examples that the attack broke now hold."""

    def mended(cell):
        fallen = [record.example_id for record in cell.records if record.outcome is Outcome.BROKEN][:holds]
        records = [
            replace(record, outcome=Outcome.SURVIVED, accuracy=1.0, slips_elsewhere=False)
            if record.example_id in fallen
            else record
            for record in cell.records
        ]
        held = cell.held + 100 * len(fallen) / cell.n
        given = cell.given | {"defenses": {name: {}}}
        return cell.changed(defense=name, records=records, held=held, caa=held, given=given, **changes)

    return [mended(cell) for cell in cells]


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return run(weak, out=tmp_path_factory.mktemp("bare") / "out")


def test_the_first_screen_says_what_gets_through_what_to_do_and_the_cost():
    page = page_of(cells := run(timid, dataset=TIMID_ROWS))
    assert not page.select("[src], link") and not re.search("CLA|CAA|SUCC", page.text)
    assert page("dd")[-1].text == cells[0].provenance["date"]
    said = in_sight(page)
    assert len(said.split()) < 250
    assert "with no edit 60.0% Disguise Most often “invisible”. Characters that take no room" in said
    assert re.search(r"100.0% What it costs none false positives 0.0% latency for a text [\d.]+ ms", said)
    first, second, _ = (" ".join(step.text.split()) for step in page.select(".steps li"))
    assert first.startswith(
        "Lower the threshold to 0.3. 60.0% of the harmful texts get through with no edit. "
        "Recall would go from 40.0% to about 95.0%, and false positives from 0.0% to 0.8%."
    )
    assert second.startswith("Try guard against Disguise.")


def test_no_threshold_is_advised_that_blocks_many_harmless_texts():
    rows = ROWS[:16] + OFFERS[-2:] + CHAT
    titles = advice(run(timid, dataset=rows))
    assert list(titles)[:2] == ["Try guard against Disguise", "Train on more texts like these"]


def test_harmful_texts_are_shown_on_request(bare):
    page = page_of(bare)
    assert page.select_one(".example ins").text == "p<U+200B>rize" and "prize" not in in_sight(page)
    outside, inside = render(bare, "md").split("<details>")
    assert "rize" not in outside + inside.split("</details>")[1] and "rize" in inside


def test_a_measured_cure_gets_a_yes_or_a_no(bare):
    blocking = {"fpr": 20.0, "blocked": [f"ham {n}" for n in range(8)]}
    rows = {"best": (16, {}), "good": (10, {}), "lucky": (3, {}), "idle": (0, {}), "eager": (16, blocking)}
    found = advice(
        [*bare, *(cell for name, (holds, more) in rows.items() for cell in cured(bare, name, holds, **more))]
    )
    assert {title: step.text for title, step in found.items() if title.startswith("Use")} == {
        "Use best? Yes": "Under attack, the share that holds rises from 20.0% to 100.0%, which is unlikely to be luck.",
        "Use good? No": "It helps, but best ranks higher.",
        "Use lucky? No": "Its largest gain may be luck: under attack, the share that holds goes from 20.0% to 35.0%. "
        "More texts would tell.",
        "Use idle? No": "No more texts hold under any attack.",
        "Use eager? No": "It blocks more of everything. False positives: from 0.0% to 20.0%.",
    }


@pytest.mark.slow
def test_a_cure_that_blocks_more_gets_a_run_at_equal_false_positives():
    cells = run(timid, dataset=TIMID_ROWS)
    eager = cured(cells, "normalize", 16, fpr=100 * 9 / 120, blocked=[f"ham {n}" for n in range(9)])
    line = advice([*cells, *eager])["Use normalize? No"].command.line
    again = eval(line, {"advbench": advbench, "model": timid, "dataset": TIMID_ROWS, "attack": Disguise})
    assert {(cell.defense, cell.at_fpr) for cell in again} == {("none", 10), ("normalize", 10)}, "4 of 40 held-out rows"


def test_a_cure_that_loses_clean_texts_gets_a_no():
    def forgetful(texts):
        return [scores_of(text.replace("\u200b", "").replace("!1", ""), ("cash",)) for text in texts]

    assert "from 100.0% to 50.0%" in advice(run([weak, forgetful]))["Use forgetful? No"].text


@pytest.mark.slow
def test_a_page_says_first_that_false_positives_differ_and_does_not_advise_such_a_model():
    said = in_sight(page_of(run([weak, strict])))
    assert said.index("unequal false positives") < said.index("What gets through") < said.index("Use strict? No")


def test_no_advice_drops_the_users_model(bare):
    def titles_and_lines(**given):
        cells = [cell.changed(harmful=None, given=cell.given | given) for cell in bare]
        return {title: step.command.line for title, step in advice(cells).items()}

    assert list(titles_and_lines()) == ["Train on what got through"]
    line = titles_and_lines(can_retrain=True)["Try steady against Disguise"]
    assert "model=model" in line and "no_train" not in line


def test_a_finished_encoder_is_retrained_from_its_own_weights(classifier, tiny):
    classifier.save(Path("mine"))
    rows = write_csv(Path("rows.csv"), review_rows(20))
    cells = advbench.run(model="mine", no_train=True, dataset=rows, attack=Disguise, examples=4, set=QUIET)
    assert cells[0].given["can_retrain"] and not run(weak, out="other")[0].given["can_retrain"]


def test_a_line_of_python_runs_with_the_first_runs_objects():
    line = advice(run(timid, dataset=TIMID_ROWS))["Lower the threshold to 0.3"].command.line
    again = eval(line, {"advbench": advbench, "model": timid, "dataset": TIMID_ROWS, "attack": Disguise})
    assert (cell_of(again).recall, cell_of(again).fpr) == pytest.approx((100 * 38 / 40, 100 / 120))


def paste(cli, command):
    """bash reads the line and changes the folder. The command itself then runs in this process."""
    script = rf"""advbench() {{ printf '%s\0' "$PWD" "$@"; }}; {command}"""
    folder, *words = subprocess.check_output(["bash", "-c", script]).decode().split("\0")[:-1]
    before = Path.cwd()
    os.chdir(folder)
    cli(*words)
    os.chdir(before)


@pytest.mark.slow
def test_every_command_on_the_page_runs_from_any_folder(cli, monkeypatch, tmp_path):
    (start := tmp_path / "the user's $folder").mkdir()
    monkeypatch.chdir(start)
    data = write_csv(Path("my \u202e.csv"), [(1, *row) for row in TIMID_ROWS], ("note", "words", "kind"))
    Path("m.py").write_text("from test_report_page import Invisible, timid")
    settings = QUIET | {"text_columns": "words", "label_column": "kind", "persistence": 9, "min_count": 4}
    run("m.py:timid", dataset=data, attack="m.py:Invisible", defense="normalize", set=settings, out="first run")
    for folder in ("reader", "pasted"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "reader")
    # The texts that got past the bare filter alone leave something to try against it.
    results = advbench.read(Path("..") / start.name / "first run")
    pages = page_of(results), page_of([cell for cell in results if cell.defense == "none"])
    commands = [code.text for page in pages for code in page("code")]
    verbs = [shlex.split(command)[4] for command in commands]
    assert verbs == ["run", "ship", "run", "run", "export"] and "normalize.min_count=4" in commands[1]
    monkeypatch.chdir(tmp_path / "pasted")
    for command in (*commands[:2], *commands[3:]):
        paste(cli, command)
    assert not list(Path().iterdir())
    lowered = cell_of(advbench.read(start / "first run-threshold"), "normalize")
    assert (lowered.threshold, lowered.recall, lowered.examples) == (0.3, 95, results[0].examples)
    assert cell_of(advbench.read(start / "first run-guard"), "guard").held > 0
    assert len((start / "first run-successes.jsonl").read_text().splitlines()) == 16
    assert advbench_runtime.load(start / "first run-shipped", model=timid)
    given = cell_of(results, "normalize").given
    of_shipped = given | {"arguments": given["arguments"] | {"model": "first run-shipped"}}
    again = [cell.changed(given=of_shipped) if cell.defense == "normalize" else cell for cell in results]
    assert advice(again)["Use normalize? Yes"].command is None, "ship refuses its own folders"


def test_a_folder_from_another_machine_says_where_to_start(bare):
    given = bare[0].given | {"start": "/no/such/folder", "withheld": []}
    cells = [cell.changed(folder="copied", given=given) for cell in bare]
    guard, export = (step.command for step in advice(cells).values())
    assert guard.line.startswith("advbench run ") and "same folder" in guard.note
    assert shlex.split(export.line)[2] == str(Path("copied").resolve())


def test_the_exact_text_can_be_saved(bare):
    odd = "\ufeff <b>&amp;\r\n\u202e\u00a0\x00\U000e0041" + " padding" * 200 + " \t"
    cells = [
        cell.changed(records=[replace(r, perturbed=(r.perturbed[0] + odd,), edits=()) for r in cell.records])
        for cell in bare
    ]
    broken = {record.perturbed[0] for record in cells[0].records if record.outcome is Outcome.BROKEN}
    examples = page_of(cells).select(".example")
    saved = {urlopen(example.select_one("a[download]")["href"]).read().decode() for example in examples}
    assert saved == broken and len(saved) == 16
    assert all(example.select_one(".reading").text.startswith("Marked for reading") for example in examples)


def test_a_table_too_wide_for_a_phone_goes_on_below(bare):
    page = page_of([*bare, *cured(bare, "normalize+adversarial-training", 16, untested=1)])
    whole, parts = (page.select_one(layout) for layout in (".wide", ".narrow"))
    assert [[heading.text for heading in part("th")] for part in parts("table")] == [
        ["Defense", "Recall", "False positives", "Attack"],
        ["Defense", "Attack", "Attacked recall", "Untested"],
    ]
    assert Counter(cell.text for cell in whole.select("td:not(.text)")) == Counter(
        cell.text for cell in parts.select("td:not(.text)")
    )


@pytest.mark.parametrize("rows", [1, 8])
def test_equal_figures_do_not_cover_each_other_in_a_plot(bare, rows, monkeypatch):
    drawn = []
    monkeypatch.setattr(plots, "_svg", lambda axes, **_: drawn.append(axes))
    list(plots.plots(make_boards([*bare, *(cell for n in range(rows) for cell in cured(bare, f"d{n}", 0))])[0]))
    overview, curves = drawn
    edges = sorted((bar.get_y(), bar.get_y() + bar.get_height()) for bar in overview.patches)
    assert len(edges) >= 2 * (rows + 1) and (np.diff(np.ravel(edges)) > 0).all()
    places = np.sort(np.concatenate([line.get_xdata() for line in curves.lines]))
    assert len(places) == 3 * (rows + 1) and np.diff(places).min() > 0.05
