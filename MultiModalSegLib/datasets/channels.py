"""Which input each channel is, in a 4D file or in nnU-Net's numbered files."""

from collections.abc import Sequence
from pathlib import Path

from MultiModalSegLib.data.case import Order
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.names import recognise_input
from MultiModalSegLib.io.dataset_json import description_near
from MultiModalSegLib.messages import InputError, require

SKIPPED = "none"  # in place of an input or a series, to leave it out
ONE_PHASE = "If they are phases of one CT or MR, give the file as that."


def stated_order(folder: Path, task: Task, given: Sequence[str] = ()) -> Order:
    """Take it from the user, or else from the dataset.json in or beside `folder`; empty if neither says."""
    if given:
        order = tuple(_input_called(name, task) for name in given)
        named = [name for name, text in zip(order, given, strict=True) if text.lower() != SKIPPED]
        require(
            named and all(named) and len(set(named)) == len(named),
            f"The order takes each of {', '.join(task.input_names)} at most once, or {SKIPPED} for a volume "
            f"to leave out, not {','.join(given)}.",
            option="order",
            example=",".join(task.input_names),
        )
        return order
    order = tuple(_input_called(name, task) for name in description_near(folder).channels)
    named = list(filter(None, order))
    return order if named and len(set(named)) == len(named) else ()


def stacked_scans(path: Path, task: Task, order: Order) -> dict[str, Path]:
    """The inputs in a 4D file."""
    return dict.fromkeys(filter(None, order or task.input_names), path)


def unknown_order(cause: str, task: Task, remedy: str = "") -> InputError:
    remedy = f"{remedy} Name the inputs in their order.".strip()
    example = ",".join(reversed(task.input_names))
    return InputError(cause, remedy, code="unknown-order", option="order", example=example)


def unknown_modality(path: Path, task: Task) -> InputError:
    cause = f"Nothing says whether {path} is {' or '.join(task.input_names)}."
    return InputError(
        cause, "Say which.", code="unknown-modality", option="modality", example=task.input_names[0]
    )


def _input_called(text: str, task: Task) -> str | None:
    own = {name.lower(): name for name in task.input_names}
    return own.get(text.lower()) or recognise_input(text, task)
