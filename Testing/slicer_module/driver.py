"""Works the Segment panel with the mouse, and reads what it shows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer
from PyQt5 import QtCore, QtTest
from slicer_standin.application import Session
from slicer_standin.pythonqt import unwrap
from slicer_standin.widgets import choose_index

ROOT = Path(__file__).resolve().parents[2]
MODULE_FILE = ROOT / "MultiModalSeg" / "MultiModalSeg.py"


@dataclass(frozen=True)
class Panel:
    session: Session
    module_widget: Any

    def __getitem__(self, name: str) -> Any:
        self.session.process_events()
        return unwrap(getattr(self.module_widget.segment_panel.ui, name))

    @property
    def window(self) -> Any:
        return unwrap(self.module_widget.parent)

    @property
    def kind_box(self) -> Any:
        return unwrap(self._inputs().kind_box)

    @property
    def worker_pid(self) -> int:
        return self.module_widget.logic.worker.pid

    def text(self, label: str) -> str:
        return self[label].text() if self[label].isVisible() else ""

    def click(self, name: str) -> None:
        assert self[name].isVisible() and self[name].isEnabled(), f"{name} cannot be clicked"
        QtTest.QTest.mouseClick(self[name], QtCore.Qt.LeftButton)

    def select(self, box: str, text: str) -> None:
        choose_index(self[box], self[box].findText(text))

    def select_kind(self, text: str) -> None:
        choose_index(self.kind_box, self.kind_box.findText(text))

    def pick(self, slot: str, volume: Any) -> None:
        unwrap(self._inputs().selectors[slot]).choose(volume)

    def tick(self, model: str, ticked: bool = True) -> None:
        (item,) = self["modelList"].findItems(model, QtCore.Qt.MatchExactly)
        item.setCheckState(QtCore.Qt.Checked if ticked else QtCore.Qt.Unchecked)

    def ticked(self) -> list[str]:
        items = map(self["modelList"].item, range(self["modelList"].count()))
        return [item.text() for item in items if item.checkState() == QtCore.Qt.Checked]

    def inputs(self) -> dict[str, Any]:
        nodes = {slot: selector.currentNode() for slot, selector in self._inputs().selectors.items()}
        return {slot: node for slot, node in nodes.items() if node is not None}

    def table(self) -> dict[str, float]:
        model = self["volumesTable"].model()
        return {
            model.item(row, 0).text(): float(model.item(row, 1).text()) for row in range(model.rowCount())
        }

    def wait(self) -> None:
        self.session.wait_until(lambda: not self["cancelButton"].isVisible())

    def segment(self) -> Any:
        """Click Segment, and return the node that it adds."""
        before = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        self.click("segmentButton")
        self.wait()
        assert not self.text("errorLabel"), self.text("errorLabel")
        (added,) = (n for n in slicer.util.getNodesByClass("vtkMRMLSegmentationNode") if n not in before)
        return added

    def close(self) -> None:
        self.module_widget.exit()
        self.window.deleteLater()
        self.session.process_events()

    def _inputs(self) -> Any:
        self.session.process_events()
        return self.module_widget.segment_panel.inputs
