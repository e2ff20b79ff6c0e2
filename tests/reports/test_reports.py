import csv
import io
import json
import pickle
import shutil
from pathlib import Path

import polars as pl
import pytest
from bs4 import BeautifulSoup
from scipy import stats

import advbench
from advbench.core.types import Outcome, Record, Suspect
from advbench.reports import plots
from advbench.reports.boards import make_boards
from advbench.reports.paired import paired_p_value
from advbench.reports.rendering import render
from advbench.results import metrics
from support import cell_of, changed, review_rows, wrapper_file, write_csv


@pytest.mark.parametrize(("right", "n"), [(0, 10), (43, 100), (20, 20)])
def test_intervals_are_wilsons(right, n):
    expected = stats.binomtest(right, n).proportion_ci(method="wilson")
    assert metrics.wilson_interval(right, n) == pytest.approx([100 * expected.low, 100 * expected.high], abs=1e-4)


def test_paired_tests():
    assert paired_p_value([1] * 9 + [0] * 2 + [1] * 30, [0] * 9 + [1] * 32) == pytest.approx(
        stats.binomtest(2, 11).pvalue
    )
    assert paired_p_value([0.5, 0.7, 0.9, 0.6], [0.1] * 4) == pytest.approx(2 / 16, abs=0.01)
    assert paired_p_value([1, 0], [1, 0]) == 1


def test_detection_quality_aligns_the_words():
    flagged = tuple(Suspect(0, start, end, 1, "masked") for start, end in ((2, 4), (8, 12)))
    record = Record("a", 0, ("a good film for all",), ("a go od film for all",), Outcome.BROKEN, suspects=flagged)
    expected = {"tp": 1, "fn": 1, "fp": 1, "tn": 3, "recall": 50, "fpr": 25, "fnr": 50}
    assert metrics.detection_quality([record]) == pytest.approx(expected | {"weighted_f1": (2 * 50 + 4 * 75) / 6})


def test_f1_of_the_positive_class():
    answers = [(1, 1), (1, 1), (1, 0), (0, 0), (0, 0), (0, 1)]
    records = [Record("a", label, None, ("",), Outcome.SURVIVED, accuracy=right) for label, right in answers]
    assert metrics.positive_f1(records) == pytest.approx(100 * 4 / 7)


@pytest.mark.slow
def test_every_format_has_the_runs_figures(cli, finished_run):
    folder, cells = finished_run
    caa = cell_of(cells, "ddm", "deepwordbug", "direct").caa
    assert json.loads(cli("report", folder, "--format", "json").out) == json.loads(
        json.dumps([c.as_dict() for c in cells])
    )
    rows = {row["Defense"]: row for row in csv.DictReader(io.StringIO(cli("report", folder, "--format", "csv").out))}
    assert float(rows["ddm"]["deepwordbug CAA"]) == caa
    for name in ("r.txt", "r.md", "r.tex", "r.html"):
        assert cli("report", folder, "--output", name).err == f"Wrote {name}.\n"
        assert f"{caa:.1f}" in Path(name).read_text()
    page = BeautifulSoup(Path("r.html").read_text(), "html.parser")
    assert len(page("svg")) == 3 and page.select(".example ins") and page.select(".example mark")
    assert not page.select("[src], link")


def test_rows_are_ranked_by_the_worst_case_and_then_by_direct_attack(finished_run):
    worst, direct = cell_of(finished_run[1]), cell_of(finished_run[1], attack="deepwordbug")
    scores = {"last": (0, 10), "second": (0, 40), "first": (5, 5)}
    cells = [
        cell.changed(defense=name, held=held)
        for name, pair in scores.items()
        for cell, held in zip((worst, direct), pair, strict=True)
    ]
    assert [entry.title for entry in make_boards(cells)[0].entries] == ["first", "second", "last"]


def test_seeds_give_a_mean_and_a_deviation(finished_run):
    cell = cell_of(finished_run[1])
    cells = [cell.changed(seed=seed, held=held) for seed, held in enumerate((10, 20, 30))]
    assert "20.0 ± 10.0" in render(cells, "md")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "reason"), [({"sample_seed": 1}, "another sample"), ({"max_queries": 9}, "another protocol")]
)
def test_rows_that_differ_are_not_ranked_together(cli, finished_run, small, change, reason):
    shutil.copytree(finished_run[0], "other")
    advbench.run(**changed(small, **change), out="other")
    ran = cli("report", finished_run[0], "other", "--format", "csv")
    assert reason in ran.err and [row["table"] for row in csv.DictReader(io.StringIO(ran.out))] == ["1", "1", "2", "2"]


@pytest.mark.slow
def test_users_text_stays_text(cli):
    odd = "<script>x</script> [bold] \x1b[2J"
    name = "=1+1 & 50%_<b>$x$.csv"
    write_csv(Path(name), [(f"={odd} {text}", label) for text, label in review_rows(10)])
    ran = cli(
        "run",
        "--model",
        wrapper_file("return [0, sentiment(text)]"),
        "--dataset",
        name,
        "--attack",
        "deepwordbug",
        "--set",
        "mlflow=false",
    )
    assert "[bold] \\x1b[2J" in ran.out and "\x1b" not in ran.out

    def report(kind):
        return cli("report", "advbench-results", "--format", kind).out

    page = BeautifulSoup(report("html"), "html.parser")
    assert len(page("script")) == 1 and name in page.h2.text and "<script>x</script>" in page.select_one(".texts").text
    assert r"=1+1 \& 50\%\_\textless{}b\textgreater{}\$x\$.csv" in report("latex")
    assert next(csv.DictReader(io.StringIO(report("csv"))))["dataset"] == f"'{name}"
    for file in ("x.csv", "x.jsonl"):
        cli("export", "advbench-results", "--output", file)
    assert pl.read_csv("x.csv")["text"][0] == "'" + pl.read_ndjson("x.jsonl")["text"][0]


def test_a_cell_is_flat_for_its_readers_and_comes_back_from_that(finished_run):
    cell = cell_of(finished_run[1], "ddm")
    assert (cell.held, cell.n, cell.parameters) == (cell.figures.held, 16, cell.victim.parameters)
    values = cell.as_dict()
    assert values.keys() - {"labels"} <= set(dir(cell)) and not values.keys() & {"figures", "records", "given"}
    assert advbench.Cell.from_flat(values | {"records": [], "findings": cell.findings}).as_dict() == values
    assert pickle.loads(pickle.dumps(cell)) == cell != cell.changed(held=101)
    with pytest.raises(TypeError, match="no field hold"):
        cell.changed(hold=1)
    assert not hasattr(cell, "hold")


def test_a_sweep_is_found_by_its_parameters_whatever_its_rows_are_called(finished_run):
    def captions(*points):
        ddm = [cell for cell in finished_run[1] if cell.defense == "ddm"]
        cells = [
            cell.changed(defense=f"row {number}", parameters=cell.parameters | point)
            for number, point in enumerate(points)
            for cell in ddm
        ]
        return [caption for caption, _ in plots._sweeps(make_boards(cells)[0])]

    assert captions({"b_m": 0.1}, {"b_m": 0.3}) == ["ddm: a sweep of b_m"]
    assert not captions({"b_m": 0.1}, {"b_m": 0.3, "detector": "wdr"}) and not captions({"b_m": 0.1})
