"""The benchmark's arithmetic and table. Nothing here is timed."""

import json
import subprocess
import sys

import pytest
from benchmarks import __main__ as command
from benchmarks import table
from benchmarks.bench import Bench
from benchmarks.processes import ROOT
from benchmarks.results import Result, Sample, Spread, Target

MACHINE = {"cpu": "A CPU", "cores": 2, "threads": 2, "bf16": True, "gpu": None, "versions": {"torch": "2"}}


def samples(*seconds, peak_gb=None):
    return [Sample(one, peak_gb) for one in seconds]


def test_equal_rounds_are_paired_in_order():
    assert Result("", samples(1, 2, 4), samples(10, 10, 32)).comparison == Spread(8, 5, 10)


def test_fewer_rounds_of_the_peer_meet_each_of_ours():
    assert Result("", samples(1, 2, 4), samples(8, 16)).comparison == Spread(6, 2, 16)


@pytest.mark.parametrize(
    ("target", "met"),
    [
        (Target(), None),
        (Target("speed-up", 0.5), True),
        (Target("speed-up", 0.6), False),
        (Target("speed-up", 0.5, memory_share=0.5), True),
        (Target("speed-up", 0.5, memory_share=0.4), False),
        (Target("slowdown", 2), True),
        (Target("slowdown", 1.9), False),
        (Target("overhead", 2.1), True),
        (Target("overhead", 2), False),
    ],
)
def test_the_median_meets_or_misses_a_target(target, met):
    assert Result("", samples(3, 4, 9, peak_gb=1), samples(2, 2, 2, peak_gb=2), target).met is met


@pytest.mark.parametrize(
    ("result", "cells"),
    [
        (
            Result("A", samples(2, 4, peak_gb=0.8), samples(20, peak_gb=4), Target("speed-up", 5, 0.5)),
            "A|3.00 (2.00 to 4.00)|20.0|7.5x (5.0 to 10.0)|0.8 against 4.0|5x, in 50% of the memory|yes|",
        ),
        (Result("B", samples(4), samples(2.5), Target("overhead", 1)), "B|4.00|2.50|+1.50 s||under 1 s|no|"),
        (Result("C", [Sample(0.05, note="x | y")]), "C|0.050||||||x / y"),
    ],
)
def test_a_line_fills_the_columns(result, cells):
    assert [cell.strip() for cell in table.line(result).split("|")[1:-1]] == cells.split("|")
    assert {line.count("|") for line in table.HEADER.splitlines()} == {table.line(result).count("|")}


@pytest.mark.parametrize(("slow_peer", "turns"), [(False, "opopop"), (True, "opoo")])
def test_only_slow_peers_run_fewer_rounds(tmp_path, slow_peer, turns):
    taken = []
    bench = Bench(tmp_path, tmp_path, tmp_path, rounds=3, peer_rounds=1)
    bench.in_turn(lambda: taken.append("o"), lambda: taken.append("p"), slow_peer)
    assert "".join(taken) == turns


def test_a_failing_row_loses_no_other(tmp_path, monkeypatch, capsys):
    def failing(bench):
        yield Result("Before", samples(1))
        bench.run("-c", "raise SystemExit('No such scan.')")

    rows = {"bad": failing, "good": lambda bench: [Result("After", samples(1))]}
    monkeypatch.setattr(command, "ROWS", {"cpu": rows})
    monkeypatch.setattr(Bench, "machine", MACHINE)
    assert not command.run(Bench(tmp_path, tmp_path, tmp_path), list(rows), tmp_path / "rows.json")
    saved = json.loads((tmp_path / "rows.json").read_text())["rows"]
    assert [(row["work"], row["fault"]) for row in saved] == [
        ("Before", ""),
        ("bad", "No such scan."),
        ("After", ""),
    ]
    assert "| failed | No such scan. |" in capsys.readouterr().out


def test_the_parent_stays_small_so_that_peak_memory_is_the_childs():
    check = "import sys, benchmarks.__main__; sys.exit('numpy' in sys.modules or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], cwd=ROOT / "Testing", check=True)
