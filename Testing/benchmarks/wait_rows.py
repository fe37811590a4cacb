"""The rows for what users wait for in each interface. Where there is a peer, it is our command line."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import processes
from benchmarks.bench import SEQUENCES, Bench, case_name, file_of
from benchmarks.results import Result, Sample, Target

_OVERHEAD = Target("overhead", 1)
_HEADLESS_SCRIPT = processes.ROOT / "MultiModalSeg" / "Scripts" / "headless.py"
_SECOND_MODEL = "brain-scalenet"


def help_text(bench: Bench) -> Iterator[Result]:
    yield Result("`--help`", bench.repeated(lambda: replace(bench.command("--help"), peak_gb=None)))


def beside_training(bench: Bench) -> Iterator[Result]:
    idle = bench.repeated(lambda: bench.segment(bench.brain_case))
    model = bench.new_folder() / "model"
    arguments = ["-m", "MultiModalSegLib", "train", bench.cohort(3), "--recipe", "brain", "-o", model]
    with processes.in_background(arguments, {"OMP_NUM_THREADS": "1"}) as training:
        while not any(model.with_suffix(".run").glob("fold0/log.jsonl")):
            if training.poll() is not None:
                raise RuntimeError("The training ended before its first step.")
            time.sleep(0.5)
        busy = bench.repeated(lambda: bench.segment(bench.brain_case))
    yield Result(
        "One brain while `train` keeps a core busy, against idle", busy, idle, Target("slowdown", 1.5)
    )


def answers(bench: Bench) -> Iterator[Result]:
    """The commands that follow a brain's segmentation."""
    case, folder = bench.brain_case, bench.new_folder()
    labels = folder / "labels.nii.gz"
    bench.command("segment", case, "-o", labels, "--device", bench.device)
    commands: dict[str, Callable[[Path], tuple[object, ...]]] = {
        "`measure`": lambda out: ("measure", labels),
        "`measure --report`, as PDF": lambda out: (
            "measure",
            labels,
            "--scan",
            case,
            "--report",
            out / "a.pdf",
        ),
        "`export` as STL": lambda out: ("export", labels, "--format", "stl", "-o", out),
    }
    for work, arguments in commands.items():
        yield Result(work, [bench.command(*arguments(bench.new_folder())) for _ in range(bench.rounds)])


def long_ct(bench: Bench) -> Iterator[Result]:
    for slices in bench.sizes.long_slices:
        scan = bench.call("made_scans.long_ct", bench.heart_ct, slices, bench.new_folder())
        samples = bench.repeated(partial(bench.segment, "--ct", scan))
        scan.unlink()
        yield Result(f"The heart CT, lengthened to {slices:,} slices", samples)


def module_load(bench: Bench) -> Iterator[Result]:
    loads, openings = zip(*bench.repeated(lambda: bench.call("panel.module_load")), strict=True)
    yield Result("Loading the module on the Slicer stand-in", loads)
    yield Result("Opening its panel", openings)


def brain_panel(bench: Bench) -> Iterator[Result]:
    case = bench.brain_case
    yield from _panel(bench, "brain", [file_of(case, name) for name in SEQUENCES], [case], _SECOND_MODEL)


def heart_panel(bench: Bench) -> Iterator[Result]:
    yield from _panel(bench, "heart", [bench.heart_ct], ["--ct", bench.heart_ct], None)


def headless(bench: Bench) -> Iterator[Result]:
    script = ("-m", "slicer_standin", _HEADLESS_SCRIPT, "segment", bench.brain_case, "--device", bench.device)
    sides = bench.in_turn(
        lambda: bench.run(*script, "-o", bench.new_folder()), lambda: bench.segment(bench.brain_case)
    )
    # The script's worker is a process of its own, whose memory is not seen.
    ours, peer = ([replace(sample, peak_gb=None) for sample in side] for side in sides)
    work = "The headless script with the stand-in's start, against the command line"
    yield Result(work, ours, peer, Target("overhead"))


def python_call(bench: Bench) -> Iterator[Result]:
    def calls() -> object:
        return bench.call("python_call.twice", bench.brain_case, bench.new_folder(), bench.device)

    first, second = zip(*bench.repeated(calls), strict=True)
    yield Result("`segment()` in Python on the BraTS case, with its imports", first)
    yield Result("The same call again", second)


def evaluate(bench: Bench, many: bool) -> Iterator[Result]:
    bench, count = _sized(bench, many)
    real, predictions = bench.new_folder(), bench.new_folder()
    distinct = min(count, bench.sizes.cohort)
    bench.command("segment", bench.cohort(distinct), "-o", real, "--device", bench.device)
    for number in range(count):
        link = predictions / f"{case_name(number)}.nii.gz"
        link.symlink_to(real / f"{case_name(number % distinct)}.nii.gz")
    arguments = ("evaluate", predictions, bench.cohort(count), "--csv", real / "scores.csv")
    yield Result(f"`evaluate` on {count} brain cases", bench.repeated(lambda: bench.command(*arguments)))


def compare(bench: Bench, many: bool) -> Iterator[Result]:
    bench, count = _sized(bench, many)

    def samples(*arguments: object) -> list[Sample]:
        command = ("compare", *arguments, "--device", bench.device)
        return bench.repeated(lambda: bench.command(*command, "-o", bench.new_folder()))

    hearts = (bench.cohort(count, "heart_ct"), "--model", "heart", "--modality", "ct")
    yield Result(f"`compare --model heart` on {count} CTs at 1.5 mm", samples(*hearts))
    if not many:
        work = f"`compare --model brain` on {count} cases"
        yield Result(work, samples(bench.cohort(count), "--model", "brain"))


def cuda_tests(bench: Bench) -> Iterator[Result]:
    sample, printed = processes.python(["-m", "pytest", "-q", "-m", "cuda"], {})
    yield Result("`pytest -m cuda`", [replace(sample, peak_gb=None, note=printed.splitlines()[-1])])


def _sized(bench: Bench, many: bool) -> tuple[Bench, int]:
    return (replace(bench, rounds=1), bench.sizes.many_cases) if many else (bench, bench.sizes.few_cases)


def _panel(
    bench: Bench, task: str, files: list[Path], arguments: list[object], second_model: str | None
) -> Iterator[Result]:
    def clicks() -> list[object]:
        cold = bench.call("panel.cold_click", task, files)
        return [cold, *bench.call("panel.clicks", task, files, bench.sizes.choosing_seconds, second_model)]

    def commands() -> list[object]:
        other = [bench.segment(*arguments, "--model", second_model)] if second_model else []
        return [replace(sample, peak_gb=None) for sample in [bench.segment(*arguments)] * 3 + other]

    titles = [
        "first click, with no worker yet",
        f"first click, {bench.sizes.choosing_seconds:g} s after opening the panel",
        "second click, on changed scans",
        *([f"then with `{second_model}`"] if second_model else []),
    ]
    ours, peer = (zip(*side, strict=True) for side in bench.in_turn(clicks, commands))
    for title, own, other in zip(titles, ours, peer, strict=True):
        yield Result(f"Panel against command line, {task}: {title}", own, other, _OVERHEAD)
