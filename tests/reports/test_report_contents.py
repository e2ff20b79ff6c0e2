"""What reports say of threats, filters and several models. The victims' weaknesses are planted."""

import csv
import io
import re

import pytest
from bs4 import BeautifulSoup
from rich.console import Console
from scipy import stats

import advbench
from advbench.config.request import make_request
from advbench.core.types import Edit, Outcome, Record
from advbench.pipeline.plan import make_plan
from advbench.reports.advice import steps
from advbench.reports.boards import make_boards
from advbench.reports.marking import marked
from advbench.reports.rendering import render
from advbench.reports.tables import over_seeds
from advbench.reports.terminal import print_run
from advbench.reports.verdict import summary, verdict
from planted import BAIT, ROWS, SPAM, Disguise, run, scores_of, strict, weak
from support import QUIET, cell_of


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """The baseline is given first, and is not the first by name or by rank."""
    out = tmp_path_factory.mktemp("pair") / "out"
    return out, run([weak, strict], out=out)


@pytest.fixture(scope="module")
def alone(pair):
    return advbench.Results(cell for cell in pair[1] if cell.model == "weak")


def csv_rows(cells, *columns):
    return {row["row"]: row for row in csv.DictReader(io.StringIO(render(cells, "csv", columns)))}


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def opening(cells):
    (board,) = make_boards(cells)
    return " ".join([verdict(board), summary(board)])


@pytest.mark.parametrize("width", [80, 120])
def test_the_terminal_shows_the_curve_the_tricks_and_the_edits(pair, width):
    output = io.StringIO()
    print_run(Console(file=output, width=width), pair[1])
    shown = lines(output.getvalue())
    assert "weak Disguise 100.0 =50.0 20.0" in shown
    assert "Disguise invisible 16 16 0 0" in shown and "Disguise leet 16 0 0 0" in shown
    assert "lower bound" in " ".join(shown) and "+ get [p<U+200B>rize] now" in " ".join(shown)
    assert not re.search("CLA|CAA|SUCC|\u200b|…", output.getvalue())


def test_a_narrow_terminal_cuts_no_figure(alone):
    more = {"harmful": None, "held": 15.0, "untested": 3, "single_draw_caa": 5.0}
    cells = [cell.changed(defense="normalize+adversarial-training", **more) for cell in alone]
    cells.append(cells[0].changed(mode="transfer"))
    text = render(cells, "table", console=Console(width=80))
    assert all(word in text for word in ("(84-100)", "(8-42)", "(58-92)", "15.0", "Untested", "Transfer", "worst-case"))


def test_csv_carries_the_curve(alone):
    row = csv_rows(alone)["none"]
    assert [row[f"Disguise {name}"] for name in ("curve 1", "curve 2", "exact")] == ["50.0", "20.0", "1"]
    assert [float(row[name]) for name in ("Recall", "False positives", "trick leet alone")] == [100, 0, 16]


def test_two_models_are_paired_whatever_the_order_of_their_classes(pair):
    for cells in (pair[1], advbench.read(pair[0])):
        rows = csv_rows(cells)
        after = rows["strict"]
        assert {row["table"] for row in rows.values()} == {"1"} and after["baseline"] == "weak"
        assert (float(after["Recall, worst-case change"]), float(after["False positives change"])) == (80, 20)
        assert float(after["Recall, worst-case p"]) == pytest.approx(stats.binomtest(0, 16).pvalue)
        assert float(after["False positives p"]) == pytest.approx(stats.binomtest(0, 8).pvalue)


def test_records_are_paired_by_their_ids(alone):
    turned = [cell.changed(model="turned", records=cell.records[::-1]) for cell in alone]
    assert float(csv_rows([*alone, *turned])["turned"]["Recall, worst-case p"]) == 1
    halves = [cell.changed(records=sorted(cell.records, key=lambda record: record.held)) for cell in alone]
    assert float(csv_rows([*halves, *turned])["turned"]["Recall, worst-case p"]) == 1


@pytest.mark.slow
def test_folders_with_one_model_name_are_told_apart_and_copies_are_not(cli):
    bait = list(BAIT)

    def model(texts):
        return [scores_of(text, bait) for text in texts]

    before = run(model, out="before")
    run(model, out="copy")
    run(model, out="seed", seed=1)
    bait.append("now")
    after = run(model, out="after")
    assert before[0].model_revision == after[0].model_revision
    ran = cli("report", "before", "copy", "seed", "after", "--format", "csv")
    rows = [(row["row"], row["Seeds"], row["worst-case Held"]) for row in csv.DictReader(io.StringIO(ran.out))]
    assert rows == [("after", "1.0", "100.0"), ("before", "2.0", "20.0")]
    assert len(csv_rows([cell.changed(model_revision=None) for cell in (*before, *after, *before)])) == 2


def test_defenses_from_several_folders_are_one_models(alone):
    def folder(name, held):
        defended = [cell.changed(defense=name, held=held) for cell in alone]
        return [cell.changed(folder=name) for cell in (*alone, *defended)]

    (board,) = make_boards([*folder("better", 90), *folder("worse", 30)])
    assert [entry.title for entry in board.entries] == ["better", "worse", "none"]
    assert (board.baseline.title, board.subject.title) == ("none", "better")


def test_noise_earns_no_rank(alone):
    noisy = [cell.changed(defense="noisy", caa=60.0, held=0.0) for cell in alone]
    rows = [line for line in render([*noisy, *alone], "md").splitlines() if line.startswith("| no")][:2]
    assert rows[0].startswith("| none") and "**20.0**" in rows[0] and "60.0" in rows[1] and "**" not in rows[1]


def test_an_interval_covers_examples_and_seeds():
    cells = run(weak, dataset=SPAM[:4] + [(f"prize cash free {n}", "spam") for n in range(6)], seed=[0, 1])
    assert "60.0 ± 0.0 (31-83)" in render(cells, "md") and "60.0 (31-83)" in " ".join(lines(repr(cells)))
    assert "and over the seeds" in " ".join(lines(repr(cells)))
    steady = cells[0].changed(held_interval=(59.99, 60.01))
    spread = [steady.changed(held=held, held_interval=(held, held)) for held in (50, 60, 70)]
    assert over_seeds(spread, "held").interval == pytest.approx(stats.t.interval(0.95, 2, 60, 10 / 3**0.5))


def test_untested_examples_stand_beside_the_figure(alone):
    assert csv_rows([cell.changed(untested=3) for cell in alone])["none"]["worst-case Untested"] == "3.0"
    assert "Untested" not in repr(alone)


def test_a_proof_is_told_from_a_search_that_failed(alone):
    cells = [cell.changed(proved=3 * (cell.mode == "direct")) for cell in alone]
    assert csv_rows(cells)["none"]["Disguise Proved"] == "3.0" and "For 3 under Disguise it is proved" in opening(cells)
    assert "proved" not in (repr(alone) + opening(alone)).lower()


def test_lopsided_data_gets_figures_by_class():
    cells = run(weak, harmful=None, dataset=ROWS + [(f"call me {n}", "ham") for n in range(20)])
    assert "spam 20 100.0 20.0" in lines(render(cells, "table"))
    assert "Of the 20 texts of the class “spam”, 20.0% hold." in opening(cells)


def test_the_opening_is_made_from_the_figures(pair, alone):
    assert opening(alone) == (
        "The filter is easy to get past. "
        "Of 20 harmful texts, it blocks 100.0% as they are, and 20.0% under attack (likely 8% to 42%)."
    )
    assert "held up" in opening(pair[1])
    assert "Successes of Disguise may change" in opening([cell.changed(curve=None) for cell in alone])


def test_no_praise_without_evidence():
    def blocks_all(texts):
        return [{"ham": 0.1, "spam": 0.9} for _ in texts]

    assert opening(run(strict, examples=5)).startswith("The figures are too uncertain")
    cells = run([weak, blocks_all], out="other")
    assert "No verdict on the filter" in opening(cells) and list(csv_rows(cells)) == ["weak", "blocks_all"]
    assert "**100.0**" not in render(cells, "md")


def test_an_audit_alone_is_reported_from_its_stages(alone):
    worst = cell_of(alone)
    protocol = worst.protocol | {"attack": {"suite": "audit-1", "attacks": {}}}
    stages = [{"attack": "deepwordbug", "mode": "direct", "tried": 20, "broke": 16}]
    cells = [worst.changed(protocol=protocol, stages=stages, given={})]
    assert "Successes of audit-1 may change" in opening(cells) and "deepwordbug direct 20 16" in render(
        cells, "md"
    ).replace(" |", "")
    assert "--attack audit " in steps(make_boards(cells)[0])[0].command.line


def test_what_may_hold_a_key_is_not_stored():
    settings = QUIET | {"request_template": '{"key": "s3cret", "texts": "{texts}"}', "timeout": 7}
    plan = make_plan(make_request({"model": weak, "dataset": ROWS, "attack": Disguise, "set": settings}))
    given = plan.rows[0].given
    assert "s3cret" not in str(given) and "request_template" in given["withheld"]
    assert given["arguments"]["set"]["timeout"] == 7


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ("free", "fr\u0435e", "fr\u0435<U+0435>e"),
        ("free", "f\ufe0free", "f<U+FE0F>ree"),
        ("free", "\U0001d41free", "\U0001d41f<U+1D41F>ree"),
        ("free", "\u202eeerf\u202c", "<U+202E>eerf<U+202C>"),
        ("free", "fr33", "fr33"),
        ("карта", "кaрта", "кa<U+0061>рта"),
        ("карта", "кырта", "кырта"),
        ("größe", "grüße", "grüße"),
        ("免费", "免贵", "免贵"),
        ("می\u200cروم", "می\u200cرزم", "می\u200cرزم"),
    ],
)
@pytest.mark.parametrize("has_edits", [True, False])
def test_only_what_a_reader_would_miss_gets_a_code_point(before, after, shown, has_edits):
    start = "да 👩\u200d💻 "
    edits = (Edit(len(start), len(start + before), after, "any"),) * has_edits
    record = Record("a", 0, (f"{start}{before} ok",), (f"{start}{after} ok",), Outcome.BROKEN, edits=edits)
    ((_, runs),) = marked(record)
    assert "".join(run.text for run in runs) == f"{start}{shown} ok"
    assert any(run.is_edit for run in runs) and not (runs[0].is_edit or runs[-1].is_edit)


def test_padding_in_another_script_is_shortened_and_not_marked_up():
    padding = " добрый день" * 100
    record = Record("a", 0, ("win",), (f"win{padding}",), Outcome.BROKEN, edits=(Edit(3, 3, padding, "filler"),))
    shown = marked(record)[0][1][1].text
    assert "1,060 more characters" in shown and "U+" not in shown


@pytest.mark.parametrize("kind", ["table", "json", "csv", "md", "latex", "html"])
def test_escapes_and_direction_marks_are_never_written_raw(kind):
    odd = "\x1b[2J\x9b\u202e\u200f\u2066"

    def model(texts):
        return [{odd + label: chance for label, chance in row.items()} for row in weak(texts)]

    rows = [(f"{text} {odd}", odd + label) for text, label in ROWS[15:25]]
    cells = [
        cell.changed(**dict.fromkeys(("model", "dataset", "folder"), odd), attack=cell.attack + odd, defense=odd + name)
        for cell in run(model, dataset=rows, harmful=odd + "spam")
        for name in "ab"
    ]
    text = render(cells, kind)
    assert "u202e" in text and not set(text) & set(odd) - set("[2J")


def test_latex_has_labels_chosen_columns_and_no_advice(cli, pair):
    text = cli("report", pair[0], "--format", "latex", "--columns", "fpr,attacked-recall,worst-case").out
    labels = re.findall(r"\\label\{([a-z0-9:-]+)\}", text)
    assert len(set(labels)) == text.count(r"\begin{table*}") and "tab:list-results" in labels
    assert r"weak & 0.0 & 20.0 \\" in text
    assert "Did you mean 'held'?" in cli("report", pair[0], "--columns", "hold", code=2).err
    lopsided = run(weak, harmful=None, dataset=ROWS[15:])
    assert "--harmful" in render(lopsided, "md")
    text = render(lopsided, "latex")
    assert "lopsided-classes" in text and not re.search("--harmful|so read", text)


def test_results_write_reports_and_show_themselves(cli, pair):
    results = advbench.read(pair[0])
    assert results.report("r.md", columns=["recall"]).read_text() == (
        cli("report", pair[0], "--format", "md", "--columns", "recall").out
    )
    assert "Cell(" not in repr(results) and "Changes from weak" in repr(results)
    page = BeautifulSoup(results._repr_html_(), "html.parser")
    assert page.table and page.img["src"].startswith("data:image/svg") and not page.select("style, svg, script")
    assert repr(advbench.Results()) == "Results([])"
    with pytest.raises(advbench.InputError, match="Unknown format"):
        results.report("r.txt", "docx")
