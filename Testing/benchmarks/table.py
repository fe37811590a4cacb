"""Results as Markdown."""

from collections.abc import Mapping, Sequence
from typing import Any

from benchmarks.results import Result, Sample, Spread, Target, peak_gb

_COLUMNS = ("Work", "Ours, s", "Peer, s", "Ratio or overhead", "Peak memory, GB", "Target", "Met", "Notes")
HEADER = f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|"


def machine_line(machine: Mapping[str, Any]) -> str:
    bf16 = "native bfloat16" if machine["bf16"] else "no native bfloat16"
    gpu = f"; {machine['gpu']}" if machine["gpu"] else ""
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return (
        f"{machine['cpu']}, {machine['cores']} cores, {machine['threads']} threads, {bf16}{gpu}; {versions}"
    )


def line(result: Result) -> str:
    sides = (result.ours, result.peer)
    cells = (
        result.work,
        *map(_seconds, sides),
        _comparison(result),
        " against ".join(f"{peak:.1f}" for peak in map(peak_gb, sides) if peak),
        _target(result.target),
        "failed" if result.fault else {True: "yes", False: "no", None: ""}[result.met],
        result.fault or "; ".join(filter(None, map(_note, sides))),
    )
    return f"| {' | '.join(cell.replace('|', '/') for cell in cells)} |"


def _seconds(samples: Sequence[Sample]) -> str:
    if not samples:
        return ""
    spread = Spread.of([sample.seconds for sample in samples])
    layout = ".3f" if spread.median < 0.1 else ".2f" if spread.median < 10 else ".1f"
    return _with_range(spread, layout)


def _comparison(result: Result) -> str:
    spread, kind = result.comparison, result.target.kind
    if spread is None:
        return ""
    if kind == "overhead":
        return _with_range(spread, "+.2f", " s")
    return _with_range(
        spread, ".2f" if spread.median < 5 else ".1f", "x" if kind == "speed-up" else "x as long"
    )


def _with_range(spread: Spread, layout: str, unit: str = "") -> str:
    middle = f"{spread.median:{layout}}{unit}"
    return (
        middle if spread.low == spread.high else f"{middle} ({spread.low:{layout}} to {spread.high:{layout}})"
    )


def _target(target: Target) -> str:
    if target.bound is None:
        return ""
    text = {"speed-up": "{:g}x", "slowdown": "at most {:g}x as long", "overhead": "under {:g} s"}[target.kind]
    memory = f", in {target.memory_share:.0%} of the memory" if target.memory_share else ""
    return text.format(target.bound) + memory


def _note(samples: Sequence[Sample]) -> str:
    """That of the median round, since a note may hold figures."""
    return sorted(samples, key=lambda sample: sample.seconds)[len(samples) // 2].note if samples else ""
