"""What a run shows of itself in its folder, and how it is asked to stop.

Only the standard library is used: the Train panel follows runs from Slicer's own process.
"""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from MultiModalSegLib.messages import InputError
from MultiModalSegLib.schema import parse
from MultiModalSegLib.storage import read_json, whole_or_nothing

STATUS_FILE = "status.json"
STOP_FILE = "stop"
PLAN_FILE = "recipe.toml"
OVERLAY_FILE = "overlay.png"
CURVES_FILE = "curves.png"
LOG_FILE = "log.jsonl"

_SILENT_SECONDS = 20  # a live run writes its status every second

State = Literal["running", "stopped", "failed", "finished"]


@dataclass(frozen=True)
class Status:
    state: State = "running"
    stage: str = "Starting"
    fraction: float = 0.0
    seconds: float = 0.0  # spent so far, over all resumes
    seconds_left: float | None = None
    message: str = ""  # why it failed
    notices: tuple[str, ...] = ()
    updated: float = 0.0  # in seconds since 1970


@dataclass(frozen=True)
class Point:
    fold: int
    step: int
    seconds: float
    value: float


def run_folder_of(model_folder: Path) -> Path:
    return model_folder.with_name(model_folder.name + ".run")


def fold_folder(run_folder: Path, number: int) -> Path:
    return run_folder / f"fold{number}"


def read_status(run_folder: Path) -> Status | None:
    """A run that was killed could not say so, and shows as stopped once it has been silent for a while."""
    try:
        status = parse(Status, read_json(run_folder / STATUS_FILE), STATUS_FILE)
    except InputError:
        return None
    if status.state == "running" and time.time() - status.updated > _SILENT_SECONDS:
        return replace(status, state="stopped", seconds_left=None)
    return status


def request_stop(run_folder: Path) -> None:
    (run_folder / STOP_FILE).touch()


def append_to_log(folder: Path, step: int, seconds: float, **figures: float) -> None:
    """A full disk is left for the next checkpoint to report."""
    entry = {"step": step, "seconds": round(seconds, 1)} | {key: round(v, 5) for key, v in figures.items()}
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / LOG_FILE).open("a", encoding="utf-8") as log:
            log.write(json.dumps(entry) + "\n")


def rewind_log(folder: Path, step: int) -> None:
    """Drop what a killed run logged after its last checkpoint."""
    if (folder / LOG_FILE).exists():
        lines = [json.dumps(entry) + "\n" for entry in _entries(folder) if entry["step"] <= step]
        with suppress(InputError), whole_or_nothing(folder / LOG_FILE) as draft:
            draft.write_text("".join(lines), encoding="utf-8")


def read_curves(run_folder: Path) -> dict[str, list[Point]]:
    """By figure: loss, validation_dice and tuning_dice."""
    curves: dict[str, list[Point]] = {}
    number = 0
    while (folder := fold_folder(run_folder, number)).is_dir():
        for entry in _entries(folder):
            for name in entry.keys() - {"step", "seconds"}:
                point = Point(number, int(entry["step"]), entry["seconds"], entry[name])
                curves.setdefault(name, []).append(point)
        number += 1
    return curves


def _entries(folder: Path) -> Iterator[dict[str, float]]:
    with suppress(OSError):
        for line in (folder / LOG_FILE).read_bytes().splitlines():
            with suppress(ValueError):  # a line that is still being written, or was cut short or damaged
                entry = parse(dict[str, float], json.loads(line), LOG_FILE)
                if entry.keys() > {"step", "seconds"}:
                    yield entry | {"step": int(entry["step"])}
