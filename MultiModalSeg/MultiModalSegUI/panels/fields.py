"""Small pieces that the panels share."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import qt
import slicer

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.labels.conventions import PLAIN, conventions

from .. import locations
from ..scene.choices import Choices
from .styling import adapt, set_elided, title_width

DEVICES = {"auto": "Automatic", "cpu": "CPU", "cuda": "NVIDIA GPU (CUDA)", "mps": "Apple GPU (MPS)"}


def load_panel(name: str) -> tuple[Any, Any]:
    """The widget, and its children by name."""
    widget = slicer.util.loadUI(str(locations.RESOURCES / "UI" / f"{name}.ui"))
    children = slicer.util.childWidgetVariables(widget)
    for child in vars(children).values():
        adapt(child)
    return widget, children


def chosen_device(choices: Choices) -> str:
    return device if (device := choices.text("Device")) in DEVICES else "auto"


def convention_titles(task: Task) -> dict[str, str]:
    known = {name: one.title for name, one in conventions().items() if one.task == task.name}
    return {"": "Automatic", **known, PLAIN: "Plain numbers"}


def ask_file_name(parent: Any, title: str, start: Path, kinds: Mapping[str, str]) -> Path | None:
    """`kinds` are by ending. A name with none of them gets the first."""
    patterns = f"{' or '.join(kinds.values())} ({' '.join('*' + ending for ending in kinds)})"
    name = qt.QFileDialog.getSaveFileName(parent, title, str(start), patterns)
    if not name or name.lower().endswith(tuple(kinds)):
        return Path(name) if name else None
    target = Path(name + next(iter(kinds)))  # The dialog has asked only about the name as it was typed.
    is_kept = target.exists() and not slicer.util.confirmOkCancelDisplay(f"{target.name} exists. Replace it?")
    return None if is_kept else target


def set_up_selector(selector: Any, classes: Sequence[str], on_pick: Callable[[Any], None]) -> None:
    """Listens to the user's clicks only: a selector also changes by itself, when its node is deleted."""
    selector.nodeTypes = list(classes)
    selector.showChildNodeTypes = False  # Label maps are a kind of scalar volume.
    selector.noneEnabled = True
    selector.addEnabled = False
    selector.removeEnabled = False
    selector.setMRMLScene(slicer.mrmlScene)
    selector.connect("nodeActivated(vtkMRMLNode*)", on_pick)


def watch_path(edit: Any, on_change: Callable[[str], None]) -> None:
    """A ctkPathLineEdit does not report an emptied path as a change, only as input that is not valid."""
    edit.connect("currentPathChanged(QString)", on_change)
    edit.connect("validInputChanged(bool)", lambda valid: None if valid else on_change(edit.currentPath))


class Form:
    """Titled rows that are built in code. The titles may be a user's, so they are never read as markup.

    The fields line up with those of all other forms, unless long titles are given a `title_scale` above 1.
    """

    def __init__(self, title_scale: float = 1) -> None:
        self.widget = qt.QWidget()
        self._title_width = round(title_scale * title_width(self.widget))
        self._layout = qt.QFormLayout(self.widget)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.fieldGrowthPolicy = qt.QFormLayout.AllNonFixedFieldsGrow

    def add_row(self, title: str, field: Any) -> None:
        label = qt.QLabel()
        label.setFixedWidth(self._title_width)
        set_elided(label, title, self._title_width)
        adapt(field)
        self._layout.addRow(label, field)

    def remove(self) -> None:
        self.widget.hide()
        self.widget.deleteLater()


class KeyedBox:
    """A combo box whose entries stand for keys. The first is shown for a key that it lacks."""

    def __init__(self, box: Any, on_pick: Callable[[Any], None]) -> None:
        self._box = box
        self._titles: dict[Any, str] = {}
        box.connect("activated(int)", lambda index: on_pick(list(self._titles)[index]))

    def show(self, titles: Mapping[Any, str], current: Any) -> None:
        if list(titles.items()) != list(self._titles.items()):
            self._titles = dict(titles)
            self._box.clear()
            self._box.addItems(list(titles.values()))
        self._box.currentIndex = list(titles).index(current) if current in titles else 0
