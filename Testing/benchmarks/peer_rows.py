"""The rows that set us beside a peer."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.bench import SEQUENCES, Bench, file_of
from benchmarks.results import Result, Sample, Target

_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
_ON_GPU = Target(bound=2)


def brain_against_monai(bench: Bench, bf16: bool = False) -> Iterator[Result]:
    case = bench.brain_case
    sides = bench.in_turn(lambda: bench.segment(case), lambda: _monai_steps(bench, [case], bf16))
    target = Target() if bf16 else Target(bound=10, memory_share=0.5)
    yield Result(f"One BraTS case, against MONAI's steps in {_precision(bf16)}", *sides, target)


def cohort(bench: Bench) -> Iterator[Result]:
    count = bench.sizes.cohort
    folder = bench.cohort(count)
    sides = bench.in_turn(
        lambda: bench.segment(folder), lambda: _monai_steps(bench, sorted(folder.iterdir())), slow_peer=True
    )
    ours, peer = ([replace(one, seconds=one.seconds / count) for one in side] for side in sides)
    target = _ON_GPU if bench.device == "cuda" else Target(bound=20)
    yield Result(f"A cohort of {count}, per case, against MONAI's steps", ours, peer, target)


def warm_against_monai(bench: Bench) -> Iterator[Result]:
    (other,) = bench.cohort(1).iterdir()
    common = (other, bench.brain_case, bench.new_folder(), bench.device)
    sides = bench.in_turn(
        lambda: bench.call("warm.ours", *common),
        lambda: bench.call("warm.peer", *common, bench.sizes.monai_window_xyz),
    )
    yield Result("One BraTS case in a warm process, against MONAI's steps", *sides, _ON_GPU)


def brain_against_nnunet(bench: Bench) -> Iterator[Result]:
    case = bench.brain_case
    sides = _against_nnunet(bench, "brain", [case], [file_of(case, name) for name in SEQUENCES])
    yield Result("One BraTS case, against nnunetv2", *sides, Target(bound=30))


def heart_against_nnunet(bench: Bench) -> Iterator[Result]:
    sides = _against_nnunet(bench, "heart", ["--ct", bench.heart_ct], [bench.heart_ct])
    yield Result("The heart CT, against nnunetv2 at 1.5 mm", *sides, Target(bound=25))


def network(bench: Bench, name: str, avx2: bool) -> Iterator[Result]:
    """`name` is the bundled brain model's, or that of a recipe, which gets random weights."""
    case, bundled, environment = bench.brain_case, name == "brain", _AVX2 if avx2 else {}
    model = name if bundled else bench.call("networks.random_model", name, case, bench.new_folder())
    sides = bench.in_turn(
        lambda: bench.call("networks.ours", model, case, environment=environment),
        lambda: bench.call("networks.plain", model, case, environment=environment),
        slow_peer=not bundled,
    )
    bound = 1 if bundled else 4 if bench.machine["bf16"] and not avx2 else 2
    held = ", held to AVX2" if avx2 else ""
    yield Result(f"`{name}`{held}, against plain float32 on the brain's box", *sides, Target(bound=bound))


def training(bench: Bench, bf16: bool = False) -> Iterator[Result]:
    sizes = bench.sizes
    if bench.device == "cuda":  # steps are short there, and a loader's workers start with batches in hand
        sizes = replace(sizes, warm_up_steps=10 * sizes.warm_up_steps, timed_steps=10 * sizes.timed_steps)
    common = (bench.cohort(sizes.training_cases), bench.device, sizes)
    folder = bench.new_folder()
    sides = bench.in_turn(
        lambda: bench.call("our_training.step_time", *common, folder),
        lambda: bench.call("monai_training.step_time", *common, bf16),
    )
    on_gpu = bench.device == "cuda"
    work = f"A training step of `brain`, against a MONAI loop in {'AMP' if on_gpu else _precision(bf16)}"
    yield Result(work, *sides, _ON_GPU if on_gpu else Target() if bf16 else Target(bound=3))


def raw_exam(bench: Bench) -> Iterator[Result]:
    case = bench.brain_case
    raw = bench.call("made_scans.raw_exam", case, bench.data / "heads" / "ljub12_s1", bench.new_folder())
    sides = bench.in_turn(lambda: bench.segment(raw), lambda: bench.segment(case))
    yield Result("A raw exam, against our stripped and aligned case", *sides, Target("slowdown", 4))


def metrics(bench: Bench) -> Iterator[Result]:
    case, prediction = bench.brain_case, bench.new_folder() / "prediction.nii.gz"
    bench.command("segment", case, "-o", prediction, "--device", bench.device)
    sides = bench.call("metrics.in_turn", prediction, file_of(case, "seg"), bench.rounds)
    yield Result("Dice, HD and HD95 of three regions, against MONAI's", *sides)


def _precision(bf16: bool) -> str:
    return "bfloat16" if bf16 else "float32"


def _monai_steps(bench: Bench, cases: list[Path], bf16: bool = False) -> Sample:
    window = bench.sizes.monai_window_xyz
    return bench.run(
        "-m",
        "benchmarks.monai_steps",
        bench.new_folder(),
        *cases,
        "--device",
        bench.device,
        "--window",
        *window,
        *(["--bf16"] if bf16 else []),
    )


def _against_nnunet(
    bench: Bench, task: str, arguments: list[object], files: list[Path]
) -> tuple[list[Sample], list[Sample]]:
    model = bench.new_folder()
    plan = bench.call("nnunet_model.write", task, bench.data, model)
    return bench.in_turn(
        lambda: bench.segment(*arguments),
        lambda: replace(
            bench.run("-m", "benchmarks.nnunet_steps", model, bench.new_folder(), *files), note=plan
        ),
        slow_peer=True,
    )
