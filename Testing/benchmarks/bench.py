"""What all rows share: the scans, the sizes of the work, and taking turns."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks import processes
from benchmarks.results import Sample

SEQUENCES = ("t1ce", "t1", "t2", "flair")


@dataclass(frozen=True)
class Sizes:
    """Smaller ones serve to try a row out."""

    cohort: int = 20  # also the number of real cases that a larger cohort repeats
    few_cases: int = 5
    many_cases: int = 500
    long_slices: tuple[int, ...] = (1000, 2000)
    monai_window_xyz: tuple[int, int, int] = (240, 240, 160)
    training_cases: int = 4
    training_settings: Mapping[str, Any] = field(default_factory=dict)  # as `train --set` takes them
    warm_up_steps: int = 5
    timed_steps: int = 25
    choosing_seconds: float = 5  # between opening the panel and a user's first click


@dataclass(frozen=True)
class Bench:
    data: Path
    originals: Path
    scratch: Path
    device: str = "cpu"
    rounds: int = 3
    peer_rounds: int | None = None
    sizes: Sizes = Sizes()

    @cached_property
    def machine(self) -> dict[str, Any]:
        return self.call("machine.describe", self.device)

    @property
    def brain_case(self) -> Path:
        return _cases(self.originals / "brain")[0]

    @property
    def heart_ct(self) -> Path:
        return min((self.originals / "heart_ct").glob("*_image.nii.gz"))

    def run(self, *arguments: object) -> Sample:
        """A whole Python process."""
        return processes.python(arguments, self._environment)[0]

    def command(self, *arguments: object) -> Sample:
        return self.run("-m", "MultiModalSegLib", *arguments)

    def segment(self, *arguments: object) -> Sample:
        return self.command("segment", *arguments, "-o", self.new_folder(), "--device", self.device)

    def call(self, function: str, *arguments: object, environment: Mapping[str, str] | None = None) -> Any:
        return processes.call(function, arguments, {**self._environment, **(environment or {})})

    def in_turn(
        self, ours: Callable[[], Any], peer: Callable[[], Any], slow_peer: bool = False
    ) -> tuple[list[Any], list[Any]]:
        own, other = [], []
        for number in range(self.rounds):
            own.append(ours())
            if not slow_peer or number < (self.peer_rounds or self.rounds):
                other.append(peer())
        return own, other

    def repeated(self, work: Callable[[], Any]) -> list[Any]:
        return [work() for _ in range(self.rounds)]

    def new_folder(self) -> Path:
        """Each run gets its own, or it might resume the last."""
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def cohort(self, count: int, data_set: str = "brain") -> Path:
        """Links to real cases, under new names."""
        real, folder = _cases(self.data / data_set)[: self.sizes.cohort], self.new_folder()
        for number in range(count):
            case = folder / case_name(number)
            case.mkdir()
            for name in (*SEQUENCES, "seg") if data_set == "brain" else ("image", "label"):
                file_of(case, name).symlink_to(file_of(real[number % len(real)], name))
        return folder

    @property
    def _environment(self) -> dict[str, str]:
        """The user's own models play no part, and the peers get the huge pages that our command asks for."""
        return {"MULTIMODALSEG_HOME": str(self.scratch / "home"), "THP_MEM_ALLOC_ENABLE": "1"}


def case_name(number: int) -> str:
    return f"case{number:03}"


def file_of(case: Path, name: str) -> Path:
    return case / f"{case.name}_{name}.nii.gz"


def _cases(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir())
