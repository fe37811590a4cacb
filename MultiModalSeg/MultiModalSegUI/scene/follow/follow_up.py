"""A follow-up in the scene. Its table node holds its figures and refers to its other nodes."""

import base64
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.schema import parse, to_json
from MultiModalSegLib.storage import whole_or_nothing

from .. import results
from ..choices import Choices
from ..export import Export
from ..tables import add_table, file_together

if TYPE_CHECKING:
    from MultiModalSegLib.measures.course import Course
    from MultiModalSegLib.workflows.follow_results import FollowResult

_COURSE = "MultiModalSeg.Course"
_REPORT_ENDINGS = (".pdf", ".html")


@dataclass(frozen=True)
class SceneFollowUp:
    table: Any

    @property
    def course(self) -> "Course":
        return _parsed(self.table.GetAttribute(_COURSE))

    def node(self, *key: object) -> Any:
        """Such as ("Scan", 1, "flair"), ("Labels", 1), ("Growth", "WT") or ("Chart",); None if deleted."""
        return Choices(self.table).reference("MultiModalSeg.FollowUp", *map(str, key))

    def save_report(self, target: Path) -> None:
        content = json.loads(self.node("Report").GetText())[target.suffix.lower()]
        with whole_or_nothing(target) as draft:
            draft.write_bytes(base64.b64decode(content))


def add_follow_up(
    result: "FollowResult", task: Task, scans: Sequence[Sequence[Export]], labels: Sequence[Any]
) -> SceneFollowUp:
    """`scans` and `labels` are each exam's, in order of time."""
    course = result.course
    nodes: dict[tuple[object, ...], Any] = {}
    table = add_table("Follow-up", _columns(course.rows))
    table.SetAttribute(_COURSE, to_json(course))
    for name, path in result.growth.items():
        nodes["Growth", name] = growth = results.load_segmentation(path, f"{task.title_of(name)} growth")
        results.place(growth, scans[-1][0])
        growth.GetDisplayNode().SetOpacity2DFill(0.7)
        growth.GetDisplayNode().SetVisibility2DOutline(False)
        growth.GetDisplayNode().SetSegmentOpacity2DFill("KEPT", 0.15)
        growth.SetDisplayVisibility(False)
    chart, *parts = _add_chart(course, task)
    own = {**nodes, ("Chart",): chart, ("Report",): _add_report(result.report)}
    file_together([table, *own.values(), *parts])
    for exam, exports, node in zip(course.exams, scans, labels, strict=True):
        own["Labels", exam.number] = node
        own |= {("Scan", exam.number, scan.input_name): scan.node_in_scene for scan in exports}
    for key, node in own.items():
        Choices(table).set_reference("MultiModalSeg.FollowUp", *map(str, key), to=node)
    return SceneFollowUp(table)


@lru_cache(maxsize=1)
def _parsed(text: str) -> "Course":
    from MultiModalSegLib.measures.course import Course  # SciPy would slow Slicer's start

    return parse(Course, json.loads(text), "The scene")


def _columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    columns = {}
    for key in dict.fromkeys(key for row in rows for key in row):
        values = [row.get(key) for row in rows]
        if any(isinstance(value, float) for value in values):
            columns[key] = [math.nan if value is None else value for value in values]
        else:
            columns[key] = ["" if value is None else str(value) for value in values]
    return columns


def _add_report(report: Path) -> Any:
    """In a node, so that a saved scene keeps it."""
    files = {end: base64.b64encode(report.with_suffix(end).read_bytes()).decode() for end in _REPORT_ENDINGS}
    scene = slicer.mrmlScene
    node = scene.AddNewNodeByClass("vtkMRMLTextNode", scene.GenerateUniqueName("Follow-up report"))
    node.SetText(json.dumps(files))
    return node


def _add_chart(course: "Course", task: Task) -> list[Any]:
    """Returns the chart, then its parts."""
    curves, (across, times), scene = course.volume_curves(task), course.time_axis, slicer.mrmlScene
    table = add_table("Volume over time data", {across: times} | {n: ml for n, (_, ml) in curves.items()})
    chart = scene.AddNewNodeByClass("vtkMRMLPlotChartNode", scene.GenerateUniqueName("Volume over time"))
    chart.SetXAxisTitle(across)
    chart.SetYAxisTitle("ml")
    chart.SetAxisTitleFontSize(13)
    chart.SetLegendFontSize(13)
    margin = 0.05 * (times[-1] - times[0])
    chart.SetXAxisRangeAuto(False)
    chart.SetXAxisRange(times[0] - margin, times[-1] + margin)
    chart.SetYAxisRangeAuto(False)
    chart.SetYAxisRange(0, 1.1 * max((max(ml) for _, ml in curves.values()), default=0) or 1)
    nodes = [chart, table]
    for name, (colour, _) in curves.items():
        series = scene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", name)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetPlotType(series.PlotTypeScatter)
        series.SetXColumnName(across)
        series.SetYColumnName(name)
        series.SetColor([part / 255 for part in colour])
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
        nodes.append(series)
    return nodes
