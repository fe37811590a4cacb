"""A fold's log once more as TensorBoard's events, if that package is installed.

TensorBoard's own writers would keep the file open, and put the computer's name into the file's.
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

EVENTS_FILE = "events.out.tfevents.0"


def append_events(folder: Path, step: int, figures: Mapping[str, float]) -> None:
    values = [{"tag": name, "simple_value": value} for name, value in figures.items()]
    _append(folder, step=step, summary={"value": values})


def restart_events(folder: Path, step: int) -> None:
    """Tell TensorBoard to drop what a killed run logged after `step`."""
    _append(folder, step=step + 1, session_log={"status": "START"})


def _append(folder: Path, **fields: Any) -> None:
    if not (tensorboard := _tensorboard()):
        return
    with suppress(OSError):  # a full disk is left for the next checkpoint to report
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / EVENTS_FILE).open("ab") as file:
            events = [fields] if file.tell() else [{"file_version": "brain.Event:2"}, fields]
            for event in events:
                record = tensorboard.Event(wall_time=time.time(), **event).SerializeToString()
                tensorboard.RecordWriter(file).write(record)


@cache
def _tensorboard() -> SimpleNamespace | None:
    with suppress(Exception):  # it may also be installed with a protobuf that does not fit it
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        return SimpleNamespace(Event=Event, RecordWriter=RecordWriter)
    return None
