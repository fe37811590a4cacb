"""Which input each channel is, in a 4D file or in nnU-Net's numbered files."""

from collections.abc import Sequence
from pathlib import Path

from MultiModalSegLib.data.case import Order
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.names import recognise_input
from MultiModalSegLib.io.dataset_json import description_near
from MultiModalSegLib.messages import require

SKIPPED = "none"  # in --order, for a channel to leave out


def stated_order(folder: Path, task: Task, given: Sequence[str] = ()) -> Order:
    """From the user, or else from the dataset.json in or beside `folder`; empty if neither says."""
    if given:
        order = tuple(_input_called(name, task) for name in given)
        named = [name for name, text in zip(order, given, strict=True) if text.lower() != SKIPPED]
        require(
            named and all(named) and len(set(named)) == len(named),
            f"--order takes each of {', '.join(task.input_names)} at most once, or {SKIPPED} for a volume "
            f"to leave out, not {','.join(given)}.",
        )
        return order
    order = tuple(_input_called(name, task) for name in description_near(folder).channels)
    named = list(filter(None, order))
    return order if named and len(set(named)) == len(named) else ()


def order_remedy(task: Task) -> str:
    return f"Name the inputs in their order, as in --order {','.join(reversed(task.input_names))}."


def _input_called(text: str, task: Task) -> str | None:
    own = {name.lower(): name for name in task.input_names}
    return own.get(text.lower()) or recognise_input(text, task)
