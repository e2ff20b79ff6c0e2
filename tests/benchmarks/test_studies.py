import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import advbench
from advbench import InputError
from advbench.core.registry import DEFENSES
from publish import add_rows
from studies.audit import standing
from studies.cells import Row, read_cells
from studies.layout import DIRECT_COLUMNS
from studies.leaderboard import COLUMNS, Entry, papers_four, planned_defenses, ranked
from studies.pages import PAGES, with_tables
from support import ROOT, cell_of, review_rows, write_csv


@pytest.fixture
def study(finished_run):
    shutil.copytree(finished_run[0], "study/main")
    Path("study/advbench.json").write_text('{"format": 1}')
    return Path("study")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_docs_show_the_committed_cells(page):
    text = page.read_text(encoding="utf-8")
    assert with_tables(text) == text, "run benchmarks/publish.py"


def test_the_leaderboard_plans_every_defense_that_can_use_its_model():
    assert set(DEFENSES.names()) - set(planned_defenses()) == {"generat", "guard", "mvp", "llm", "llm-ddm"}


def test_ranks_go_by_the_mixture_over_the_seeds_of_the_largest_sample():
    def row(defense, held, n=100, padding=0, seed=0):
        def cell(held):
            return {"n": n, "seed": seed, "cla": 80, "verdicts": [1] * held + [0] * (n - held)}

        cells = {(attack, "direct"): cell(held) for attack in COLUMNS}
        return Row("part", defense, cells | {("padding", "direct"): cell(padding)})

    lucky = [row("lucky", held, seed=seed) for seed, held in enumerate((50, 20, 26))]
    rows = [row("padded", 30, padding=80), *lucky, row("even", 33)]
    entries = ranked([*rows, row("padded", 27, n=30), lucky[0]])
    assert [(entry.name, entry.held()) for entry in entries] == [("even", 33), ("lucky", 32), ("padded", 30)]
    # Wilson's lower bound for 20 of 100, and the upper one for 50.
    assert entries[1].interval == pytest.approx((13.34, 59.62), abs=0.01)
    entries = ranked([row("none", 3, n=10), row("none", 5), row("costly", 2, n=10)])
    assert [(entry.name, entry.held()) for entry in entries] == [("none", 30), ("costly", 20), ("none", 5)]
    del rows[0].cells["typos", "direct"]
    with pytest.raises(ValueError, match="'padded' has no cell for typos"):
        ranked(rows)


def test_a_break_under_one_of_its_members_counts_against_the_mixture():
    verdicts = {
        "mixture": [1, 1, 1, 1, 1, 1, None, 0],
        "typos": [0, 1, 1, 1, 1, 1, 1, 1],
        "disguises": [1, 0, 1, 1, 1, 1, 1, 1],
        "synonyms": [1, 1, 0, None, 1, 1, 1, 1],
        "padding": [1, 1, 1, 1, 0, 0, 1, 1],
    }
    cells = {(attack, "direct"): {"n": 8, "verdicts": values} for attack, values in verdicts.items()}
    entry = Entry("smooth", [Row("sst2", "smooth", cells)])
    assert [entry.held(attack) for attack in verdicts] == [37.5, 87.5, 87.5, 75, 75]


def test_the_papers_four_come_from_the_row_with_the_same_parameters():
    def audited(name, caa, **parameters):
        return Row("minilm", name, {column: {"caa": caa, "parameters": parameters} for column in DIRECT_COLUMNS})

    def entry(**parameters):
        return Entry("smooth", [Row("sst2", "smooth", {("mixture", "direct"): {"parameters": parameters}})])

    rows = [audited("other", 1, alpha=0.2), audited("smooth[a]", 2, alpha=0.1), audited("smooth[b]", 3, alpha=0.2)]
    assert papers_four(entry(alpha=0.2, added_since=True), rows) == "3.0"
    assert papers_four(entry(alpha=0.3), rows) == ""


def test_the_guide_to_comparing_a_defense(cli, tiny):
    """As written, in a copy of the repository whose leaderboard has a stand-in model and data."""
    page = (ROOT / "docs/compare.md").read_text(encoding="utf-8")
    for name in ("benchmarks", "configs", "docs"):
        shutil.copytree(ROOT / name, name)
    shutil.copy(ROOT / "README.md", ".")
    shutil.copytree(tiny.folder, "minilm")
    rows = review_rows(48)
    for split, part in {"train": rows[:40], "validation": rows[40:44], "test": rows[44:]}.items():
        labelled = [(text, int(label == "positive")) for text, label in part]
        write_csv(Path(f"data/sst2/{split}.csv"), labelled, ("sentence", "label"))
    Path("sorting.py").write_text(re.search(r"```python\n(# sorting.*?)```", page, re.S)[1])
    check, *runs, publish = map(shlex.split, re.findall(r"^(?:advbench|python) (.+)$", page.replace("\\\n", " "), re.M))
    exec(check[1], {})
    for arguments in runs:
        cli(*arguments, "--set", "mlflow=false", "--set", "max_length=32")
    cells = Path("benchmarks/results/leaderboard/cells.json")
    cells.unlink()
    add_rows(cells, Path("results/leaderboard"), "a laptop", ["none"])
    subprocess.run([sys.executable, *publish], check=True)
    held = cell_of(advbench.read("results/leaderboard"), "SortLetters", "typos", "direct").held
    table = Path("docs/leaderboard.md").read_text(encoding="utf-8")
    assert re.search(rf"SortLetters \| [\d.]+ \| [\d.]+ \| \d+ to \d+ \| {held:.1f} \|.* 4 sentences", table)
    assert "SortLetters" in Path("docs/clean-against-held.svg").read_text(encoding="utf-8")


def test_the_examples_that_stand_are_counted_at_each_point_of_the_audit():
    cascade = [
        ("textfooler", "transfer", 20, 5),
        ("deepwordbug", "transfer", 15, 1),
        ("deepwordbug", "direct", 14, 7),
        ("deepwordbug-margin", "direct", 7, 2),
        ("charmer", "direct", 5, 3),
    ]
    stages = [dict(zip(("attack", "mode", "tried", "broke"), stage, strict=True)) for stage in cascade]
    assert standing(stages) == (20, 14, 7, 2)
    assert standing(stages[2:]) == (14, 14, 7, 2)


def test_published_cells_have_the_figures_and_none_of_the_texts(study, finished_run):
    add_rows(Path("cells.json"), study, "a laptop", [])
    content = Path("cells.json").read_text()
    for cell, published in zip(finished_run[1], json.loads(content)["cells"], strict=True):
        assert published["caa"] == cell.caa == 100 * sum(published["accuracies"]) / 16
        assert 100 * published["verdicts"].count(1) / 16 == cell.held
        assert not any(text in content for record in cell.records for text in (*record.original, *record.perturbed))


def test_a_row_joins_only_rows_of_its_own_protocol(study, small):
    path = Path("cells.json")
    add_rows(path, study, "a laptop", ["none"])
    add_rows(path, study, "a server", ["ddm"])
    before = read_cells(path)
    assert {(cell["defense"], cell["machine"]) for cell in before} == {("none", "a laptop"), ("ddm", "a server")}
    advbench.run(**small | {"examples": 8}, defense="ddm", out=study / "main")
    with pytest.raises(InputError, match="another model, data, sample or protocol"):
        add_rows(path, study, "a server", ["ddm"])
    assert read_cells(path) == before


def test_one_part_is_published_without_the_namesakes_in_another(study):
    shutil.copytree(study / "main", study / "other")
    path = Path("cells.json")
    add_rows(path, study, "a laptop", ["none"])
    add_rows(path, study, "a server", ["none"], "other")
    assert {(cell["part"], cell["machine"]) for cell in read_cells(path)} == {
        ("main", "a laptop"),
        ("other", "a server"),
    }
    with pytest.raises(InputError, match="other"):
        add_rows(path, study, "a server", [], "othr")
