"""Works the panels with the mouse, and reads what they show."""

import os
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import slicer
from PyQt5 import QtCore, QtTest, QtWidgets, sip
from slicer_standin import application
from slicer_standin.application import Session
from slicer_standin.pythonqt import unwrap
from slicer_standin.qt_module import QFileDialog
from slicer_standin.widgets import choose_index, ctkCollapsibleButton

from MultiModalSegLib.models.catalogue import find_model

ROOT = Path(__file__).resolve().parents[2]
MODULE_FILE = ROOT / "MultiModalSeg" / "MultiModalSeg.py"
HEADLESS = MODULE_FILE.parent / "Scripts" / "headless.py"
SELF_TEST = HEADLESS.with_name("self_test.py")


@dataclass(frozen=True)
class Panel:
    session: Session
    module_widget: Any

    def __getitem__(self, name: str) -> Any:
        self.session.process_events()
        widget = getattr(self.shown.ui, name, None)  # or else it lies in a part with a form of its own
        return (
            unwrap(widget) if widget else unwrap(self.shown.widget).findChildren(QtWidgets.QWidget, name)[0]
        )

    @property
    def shown(self) -> Any:
        """The panel whose tab is open."""
        tabs = unwrap(self.module_widget.tabs.widget)
        return getattr(
            self.module_widget, f"{tabs.tabText(tabs.currentIndex()).lower().replace(' ', '_')}_panel"
        )

    def open_tab(self, title: str) -> None:
        tabs = unwrap(self.module_widget.tabs.widget)
        tabs.setCurrentIndex([tabs.tabText(index) for index in range(tabs.count())].index(title))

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
        folds = self.window.findChildren(ctkCollapsibleButton)
        assert not any(f.collapsed and f.isAncestorOf(self[name]) for f in folds), f"{name} is folded away"
        left_end = QtCore.QPoint(8, self[name].height() // 2)  # A tick box ignores clicks beside its text.
        QtTest.QTest.mouseClick(self[name], QtCore.Qt.LeftButton, pos=left_end)

    def select(self, box: str, text: str) -> None:
        choose_index(self[box], self[box].findText(text))

    def load(self, path: Path) -> None:
        QFileDialog.names.append(str(path))
        self.click("folderButton" if path.is_dir() else "fileButton")

    def select_kind(self, text: str) -> None:
        choose_index(self.kind_box, self.kind_box.findText(text))

    def pick(self, slot: str, volume: Any) -> None:
        unwrap(self._inputs().selectors[slot]).choose(volume)

    def tick(self, text: str, ticked: bool = True, among: str = "modelList") -> None:
        (item,) = self[among].findItems(text, QtCore.Qt.MatchExactly)
        item.setCheckState(QtCore.Qt.Checked if ticked else QtCore.Qt.Unchecked)

    def ticked(self) -> list[str]:
        items = map(self["modelList"].item, range(self["modelList"].count()))
        return [item.text() for item in items if item.checkState() == QtCore.Qt.Checked]

    def inputs(self) -> dict[str, Any]:
        nodes = {slot: selector.currentNode() for slot, selector in self._inputs().selectors.items()}
        return {slot: node for slot, node in nodes.items() if node is not None}

    def table(self) -> dict[str, float]:
        self.wait()
        table = self["volumesTable"]
        return {
            table.item(row, 0).text(): float(table.item(row, 1).text().split()[-1])
            for row in range(table.rowCount())
        }

    def wait(self) -> None:
        from MultiModalSegUI.measurer import shared_measurer

        self.session.wait_until(lambda: not self["cancelButton"].isVisible() and not shared_measurer().busy)

    def segment(self) -> Any:
        """Click Segment, and return the node that it adds."""
        before = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        self.click("segmentButton")
        self.wait()
        assert not self.text("errorLabel"), self.text("errorLabel")
        (added,) = (n for n in slicer.util.getNodesByClass("vtkMRMLSegmentationNode") if n not in before)
        return added

    def compare_models(self, names: Sequence[str]) -> None:
        """Open the Compare tab on the models' task, and tick them."""
        self.open_tab("Compare")
        self.select("taskBox", find_model(names[0]).spec.task.title)
        for name in names:
            self.tick(name)

    def views(self) -> list[Any]:
        """The view nodes in the layout, as Slicer's layout logic reads it."""
        self.session.process_events()
        return list(self.session.core.layout_manager.layoutLogic().GetViewNodes())

    def compare(self) -> Any:
        """Click Compare, and return the comparison that it adds."""
        self.shown.ui.choicesFold.collapsed = False
        self.click("compareButton")
        self.wait()
        assert not self.text("errorLabel"), self.text("errorLabel")
        return self.shown.comparison

    def choose_cohort(self, folder: Path, output: Path, cases: Path | str = "") -> None:
        self.select("subjectBox", "A cohort folder")
        for field, text in (("cohortPath", folder), ("outputPath", output), ("caseListPath", cases)):
            self[field].edit.setText(str(text))

    def scores(self) -> list[dict[str, str]]:
        """The rows of the comparison's table node."""
        columns = self.shown.comparison.columns()
        return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]

    def click_row(self, structure: str, model: str) -> None:
        rows = [(row["Structure"], row["Model"]) for row in self.scores()]
        view = self["scoresTable"]
        cell = view.model().index(rows.index((structure, model)), 0)
        view.scrollTo(cell)
        QtTest.QTest.mouseClick(view.viewport(), QtCore.Qt.LeftButton, pos=view.visualRect(cell).center())

    def match_boxes(self) -> dict[str, Any]:
        (form,) = self["matchArea"].findChildren(QtWidgets.QFormLayout)
        widgets = [form.itemAt(index).widget() for index in range(form.count())]
        return {label.text(): box for label, box in zip(widgets[::2], widgets[1::2], strict=True)}

    def match(self, segment: str, structure: str) -> None:
        box = self.match_boxes()[segment]
        choose_index(box, box.findText(structure))

    def export_csv(self, file: Path) -> None:
        QFileDialog.names.append(str(file))
        self.click("exportButton")

    def close(self) -> None:
        if sip.isdeleted(self.window):
            return
        self.module_widget.exit()
        self.module_widget.segment_panel.cleanup()
        self.module_widget.compare_panel.cleanup()
        self.window.deleteLater()
        self.session.process_events()

    def _inputs(self) -> Any:
        self.session.process_events()
        return self.shown.scans.selectors


@contextmanager
def opened_module() -> Iterator[Panel]:
    """For scripts: starts the stand-in, which a process can do once."""
    with tempfile.TemporaryDirectory() as folder:
        session = application.start(Path(folder))
        module, _ = application.load_module(MODULE_FILE)
        panel = Panel(session, application.open_widget(module))
        try:
            yield panel
        finally:
            panel.module_widget.cleanup()


def run_here(script: Path, *arguments: Any) -> Any:
    """In this process' stand-in. Returns the exit code."""
    with patch.multiple(sys, argv=[str(script), *map(str, arguments)], path=list(sys.path)):
        try:
            runpy.run_path(str(script), run_name="__main__")
        except SystemExit as ended:
            return ended.code
    raise AssertionError("Slicer would stay open.")


def run_in_new_slicer(folder: Path, script: Path, *arguments: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, "-m", "slicer_standin", script, *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(ROOT / "Testing")},
        capture_output=True,
        text=True,
    )
