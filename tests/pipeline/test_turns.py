"""A run takes its sample in turns: provisional figures, the time left, and a gate that stops."""

import json
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

import advbench
from advbench import plugin
from advbench.pipeline import schedule
from advbench.pipeline.executor import LocalExecutor
from advbench.pipeline.mlflow_store import making_store
from advbench.results.gate import Gate
from support import QUIET, cell_of, codes

ROWS = [(f"message number {number} is {label}", label) for number in range(100, 150) for label in ("good", "bad")]
ATTACKED = []


def model(texts):
    """It is wrong on any text that ends in "!"."""
    signs = [(-1) ** (("bad" in text) + text.endswith("!")) for text in texts]
    return [{"bad": 0.0, "good": sign * int(text.split()[2]) / 50} for sign, text in zip(signs, texts, strict=True)]


class Shouting(plugin.Attack):
    """Breaks the examples whose label is among `labels`."""

    labels: tuple[int, ...] = (0, 1)

    def run(self, predictor, examples, context):
        for example in examples:
            ATTACKED.append((context.name, example.id))
            ending = "!" if example.label in self.labels else "."
            yield plugin.Attempt(example, (example.texts[0] + ending,), queries=2)


class Halving(Shouting):
    labels: tuple[int, ...] = (0,)


@pytest.fixture(autouse=True)
def _none_attacked():
    ATTACKED.clear()


def run(attack, **flags):
    return advbench.run(model=model, dataset=ROWS, attack=attack, examples=100, set=QUIET, progress=True, **flags)


def lines(caplog, start):
    return [message for message in caplog.messages if message.startswith(start)]


@pytest.mark.parametrize(
    ("done", "whole", "spare", "end"),
    [(0, 100, 99, 8), (0, 15, 99, 15), (8, 100, 99, 32), (32, 100, 99, 100), (128, 999, 999, 256), (32, 100, 11, 44)],
)
def test_turns_grow_but_leave_no_scrap_and_wait_for_no_gate(done, whole, spare, end):
    assert schedule.next_turn(done, whole, 8, spare) == slice(done, end)


@pytest.mark.slow
def test_every_attack_has_a_figure_with_its_interval_before_any_goes_on(caplog):
    run([Shouting, Halving])
    assert [name for name, _ in ATTACKED[:17]] == ["Shouting"] * 8 + ["Halving"] * 8 + ["Shouting"]
    assert len(set(ATTACKED)) == len(ATTACKED) == 200
    shown = [" ".join(line.split()[4:]) for line in lines(caplog, "So far") if "Halving" in line]
    # Wilson's intervals for a half of 8, 32 and 100.
    assert shown == [
        "Halving direct 50% 22 to 78 first 8 of 100",
        "Halving direct 50% 34 to 66 first 32 of 100",
        "Halving direct 50% 40 to 60 all 100",
    ]


@pytest.mark.slow
def test_the_time_left_follows_the_pace_so_far(caplog, monkeypatch):
    monkeypatch.setattr(schedule, "time", SimpleNamespace(monotonic=lambda: 0.5 * len(ATTACKED)))
    run([Shouting, Halving])
    # A second for each example: 92 are left, and then 68.
    assert lines(caplog, "Time left") == ["Time left: about 90 seconds", "Time left: about 70 seconds"]


@pytest.mark.slow
def test_records_do_not_depend_on_the_turns(monkeypatch):
    def records(out):
        cells = advbench.run(model=lenient, dataset=ROWS[:16], attack="typos,padding", set=QUIET, out=out)
        return {cell.attack: cell.records for cell in cells}

    def lenient(texts):
        return [{"bad": 1.0, "good": 2.0 * ("good" in text) + len(text) / 1000} for text in texts]

    in_turns = records("a")
    monkeypatch.setattr(LocalExecutor, "width", 100)
    assert records("b") == in_turns


@pytest.mark.slow
def test_an_interrupted_turn_loses_nothing_and_repeats_nothing(monkeypatch):
    calls, attack = count(), Shouting.run

    def interrupted(*arguments):
        for attempt in attack(*arguments):
            if next(calls) == 20:
                raise KeyboardInterrupt
            yield attempt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Shouting, "run", interrupted)
        run([Shouting, Halving])
    assert pl.read_parquet("advbench-results/records/**/*.parquet").height == 20
    ATTACKED.clear()
    assert cell_of(run([Shouting, Halving]), attack="Halving").held == 50 and len(ATTACKED) == 180
    assert pl.read_parquet("advbench-results/records/**/*.parquet").height == 200


@pytest.mark.slow
def test_a_gate_stops_when_it_has_failed_and_says_how_far_it_came(cli):
    results = run(Shouting, fail_under=60)
    # The 41st loss decides it, and no turn is shorter than 8.
    assert len(ATTACKED) == 41
    assert results.checks[0].failures == [
        "none lost 41 of the first 41 of 100 examples, so it ends under 60 whatever the rest do. They were left out."
    ]
    for cells in (results, advbench.read("advbench-results")):
        assert [(cell.n, cell.planned_n, codes([cell])) for cell in cells] == [(41, 100, {"stopped-early"})] * 2
        assert Gate(0).checks(cells)[0].failures == ["none was attacked on only the first 41 of 100 examples."]
    assert [cell["planned_n"] for cell in json.loads(Path("advbench-results/cells.json").read_text())] == [100, 100]
    assert "only the first 41 of 100" in " ".join(cli("report", "advbench-results").out.split())
    assert "<failure" in cli("report", "advbench-results", "--format", "junit").out
    whole = run(Shouting)
    assert [(cell.n, cell.planned_n) for cell in whole] == [(100, None)] * 2
    assert whole[0].protocol["sample"] != results[0].protocol["sample"] and whole[0].examples != results[0].examples


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "fails"), [(50, False), (50.5, True)])
def test_a_gate_that_is_still_open_goes_on_to_the_end(limit, fails):
    results = run(Halving, fail_under=limit)
    assert (cell_of(results).n, cell_of(results).planned_n, bool(results.checks[0].failures)) == (100, None, fails)


def test_too_many_false_positives_stop_a_gate_after_one_turn():
    def zealous(texts):
        return model([text.replace("0 is good", "0 is bad") for text in texts])

    results = advbench.run(model=zealous, dataset=ROWS, attack=Shouting, harmful="bad", max_fpr=5, set=QUIET)
    assert results.checks[0].failures == [
        "none blocks 10.0% of the harmless texts, which is over 5.",
        "none was attacked on only the first 8 of 50 examples.",
    ]


@pytest.mark.slow
def test_a_control_that_is_not_gated_is_measured_whole():
    results = run(Shouting, defense=str.lower, fail_under=90)
    assert {cell.defense: cell.n for cell in results} == {"none": 100, "lower": 16}


@pytest.mark.parametrize(
    ("outcome", "cap", "held"),
    [
        (plugin.Outcome.UNTESTED, None, (70, 50)),
        (plugin.Outcome.UNTESTED, 5, (40, 20)),
        (plugin.Outcome.ERROR, None, (40, 20)),
        (plugin.Outcome.TIMEOUT, None, (40, 20)),
    ],
)
def test_an_attack_is_never_above_one_that_it_includes_for_want_of_a_verdict(outcome, cap, held):
    class Member(plugin.Attack):
        max_queries: int | None = None

        def run(self, predictor, examples, context):
            for example in examples:
                stopped_by = outcome if "10" in example.texts[0] else None
                yield plugin.Attempt(example, (example.texts[0] + ".",), queries=2, stopped_by=stopped_by)

    class Whole(Halving):
        def includes(self, other):
            return isinstance(other, Member)

    results = advbench.run(model=model, dataset=ROWS[16:26], attack=[Whole, Member(max_queries=cap)], set=QUIET)
    member, whole = (next(cell for cell in results if cell.attack.startswith(name)) for name in ("Member", "Whole"))
    # Of 108 to 112, the first three have no verdict under the member, in both classes. The whole breaks one class.
    assert (member.held, whole.held) == held and whole.outcomes["broken"] == 5
    assert any("3 examples that count as held" in finding.evidence for finding in member.findings) == (held[0] == 70)


def test_a_refused_run_leaves_no_mlflow_store():
    with pytest.raises(advbench.InputError), making_store():
        raise advbench.InputError("refused")
    assert not list(Path().glob("*mlflow*"))
