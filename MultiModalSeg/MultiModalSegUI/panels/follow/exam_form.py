"""The list of a follow-up's exams, and the fields of the one that is selected."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import qt
import slicer

from ...scene import studies
from ...scene.follow.exams import ExamChoices, SceneExam
from ...scene.label_export import LABEL_CLASSES
from ..fields import Form, set_up_selector
from ..figure_table import FigureTable, Row


class ExamForm:
    def __init__(self, ui: Any, chosen: Callable[[], ExamChoices], on_change: Callable[[], None]) -> None:
        self._ui, self._chosen, self._on_change = ui, chosen, on_change
        self.index = 0
        self._table, form = FigureTable(ui.examsTable, most_rows=5), Form()
        self.selectors = {item.name: slicer.qMRMLNodeComboBox() for item in chosen().task.inputs}
        for item in chosen().task.inputs:
            set_up_selector(self.selectors[item.name], [studies.SCAN_CLASS], self._picker(item.name))
            form.add_row(f"{item.title}:", self.selectors[item.name])
        self.date_edit, self.labels_box = qt.QLineEdit(), slicer.qMRMLNodeComboBox()
        set_up_selector(self.labels_box, LABEL_CLASSES, self.use_labels)
        self.labels_box.noneDisplay = "Segment it"
        form.add_row("Date:", self.date_edit)
        form.add_row("Labels:", self.labels_box)
        ui.inputsArea.layout().addWidget(form.widget)
        self.date_edit.connect("textEdited(QString)", lambda text: self._change(date=text))
        ui.examsTable.connect("cellClicked(int,int)", lambda row, column: self._select(row))
        ui.addButton.connect("clicked()", self._on_add)
        ui.removeButton.connect("clicked()", self._on_remove)
        ui.upButton.connect("clicked()", self._on_up)

    @property
    def exam(self) -> SceneExam:
        return self._chosen().exams[self.index]

    def refresh(self) -> None:
        ui, chosen = self._ui, self._chosen()
        exams = chosen.exams
        self.index = min(self.index, len(exams) - 1)
        rows = [
            Row((_title(number, exam, chosen), exam.known_date(), "given" if exam.labels else ""))
            for number, exam in enumerate(exams, 1)
        ]
        self._table.show(("Exam", "Date", "Labels"), rows)
        ui.examsTable.selectRow(self.index)
        exam = exams[self.index]
        for name, selector in self.selectors.items():
            selector.setCurrentNode(exam.scans.get(name))
        if self.date_edit.text != exam.date:  # or the cursor would jump
            self.date_edit.text = exam.date
        self.date_edit.placeholderText = exam.known_date() or "YYYY-MM-DD"
        self.labels_box.setCurrentNode(exam.labels)
        ui.upButton.enabled = self.index > 0

    def obstacle(self) -> str:
        exams = self._chosen().exams
        if empty := [str(number) for number, exam in enumerate(exams, 1) if not exam.scans]:
            return (
                f"Load each exam, for instance in the Segment tab, and choose the scans of exam {empty[0]}."
            )
        scans = [scan for exam in exams for scan in set(exam.scans.values())]
        return "A scan is chosen for two exams." if len(set(scans)) < len(scans) else ""

    def use_labels(self, node: Any) -> None:
        self._change(labels=node)

    def _picker(self, slot: str) -> Callable[[Any], None]:
        def pick(volume: Any) -> None:
            self._chosen().pick(self.index, slot, volume)
            self._on_change()

        return pick

    def _change(self, **fields: Any) -> None:
        self._chosen().change(self.index, replace(self.exam, **fields))
        self._on_change()

    def _select(self, index: int) -> None:
        self.index = index
        self.refresh()

    def _on_add(self) -> None:
        self._chosen().add()
        self.index = len(self._chosen().exams) - 1
        self._on_change()

    def _on_remove(self) -> None:
        self._chosen().remove(self.index)
        self._on_change()

    def _on_up(self) -> None:
        self._chosen().move_up(self.index)
        self.index -= 1
        self._on_change()


def _title(number: int, exam: SceneExam, chosen: ExamChoices) -> str:
    if not exam.scans:
        return f"{number}. No scans"
    name = studies.case_name(exam.first, chosen.task) or exam.first.GetName()
    return f"{number}. {name} ({len(exam.scans)} of {len(chosen.task.inputs)} scans)"
