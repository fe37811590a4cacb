"""Plot nodes of a cohort's Dice scores, and what a plot view needs to make them readable."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import qt
import slicer
import vtk

from MultiModalSegLib.evaluation.metrics import Row

from ..tables import add_table

# Told apart with any kind of colour vision, on a light or a dark ground.
COLOURS = (
    (0, 0.45, 0.7),
    (0.9, 0.62, 0),
    (0, 0.62, 0.45),
    (0.8, 0.47, 0.65),
    (0.34, 0.71, 0.91),
    (0.84, 0.37, 0),
)
_LABEL = "Label"
_LETTERS_ACROSS, _UPRIGHT_LABELS, _LONGEST_LABEL = 80, 40, 18  # what fits a view on a laptop


def add_chart(title: str, rows: Sequence[Row], along: str, value: str, *, bars: bool) -> list[Any]:
    """One series for each model or pair, over the rows' `along`. Returns the chart, then its parts."""
    labels = list(dict.fromkeys(row[along] for row in rows))
    found: dict[str, dict[str, float]] = {}
    for row in rows:
        name = f"{row['model']} against {row['other']}" if "other" in row else row["model"]
        found.setdefault(name, {})[row[along]] = math.nan if row[value] is None else row[value]
    columns: dict[str, Any] = {_LABEL: labels}
    for index, (name, values) in enumerate(found.items()):
        aside = 0.4 * ((index + 0.5) / len(found) - 0.5)  # Equal scores would hide each other.
        columns[f"Place: {name}"] = [number + 1 + aside for number in range(len(labels))]
        columns[f"Dice: {name}"] = [values.get(label, math.nan) for label in labels]
    table = add_table(f"{title} data", columns)
    scene = slicer.mrmlScene
    chart = scene.AddNewNodeByClass("vtkMRMLPlotChartNode", scene.GenerateUniqueName(title))
    chart.SetTitle(title)
    chart.SetTitleFontSize(16)
    chart.SetAxisTitleFontSize(13)
    chart.SetLegendFontSize(13)
    chart.SetXAxisTitle(along.capitalize())
    chart.SetYAxisTitle("Dice")
    chart.SetYAxisRangeAuto(False)
    chart.SetYAxisRange(0 if bars else -0.04, 1.04)  # A marker on the edge would be cut in half.
    nodes = [chart, table]
    for name, colour in zip(found, cycle(COLOURS)):
        series = scene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", name)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetPlotType(series.PlotTypeBar if bars else series.PlotTypeScatter)
        series.SetXColumnName(f"Place: {name}")
        series.SetLabelColumnName(_LABEL)
        series.SetYColumnName(f"Dice: {name}")
        series.SetColor(colour)
        if not bars:
            series.SetLineStyle(series.LineStyleNone)
            series.SetMarkerSize(10)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
        nodes.append(series)
    _fit_range(chart)
    return nodes


def show_chart(view: Any, chart: Any) -> None:
    """No node holds the names on the axis, the legend's place or the theme's colours: they are set here."""
    view.SetPlotChartNodeID(chart.GetID() if chart else None)
    drawn = slicer.app.layoutManager().viewWidget(view).plotView().chart()
    if chart is not None:
        _fit_range(chart)  # Scenes from 0.3.0 have none.
        _name_ticks(drawn.GetAxis(vtk.vtkAxis.BOTTOM), chart)
    _set_ticks(drawn.GetAxis(vtk.vtkAxis.LEFT), {step / 5: f"{step / 5:.1f}" for step in range(6)})
    dress(view)


def dress(view: Any) -> None:
    """Put the legend beside the plot, and take the theme's colours."""
    drawn = slicer.app.layoutManager().viewWidget(view).plotView().chart()
    legend = drawn.GetLegend()
    legend.SetInline(False)
    legend.SetHorizontalAlignment(legend.RIGHT)
    legend.SetVerticalAlignment(legend.CENTER)
    _use_theme(drawn)


def _labels(chart: Any) -> dict[int, str]:
    """By their place on the X axis. Slicer draws bars from 0 on, whatever their X column says."""
    series = chart.GetNthPlotSeriesNode(0)
    table = series.GetTableNode() if series else None
    column = table.GetTable().GetColumnByName(_LABEL) if table else None
    if column is None:  # The user has deleted it.
        return {}
    first = 1 if series.IsXColumnRequired() else 0
    return {first + row: column.GetValue(row) for row in range(column.GetNumberOfValues())}


def _fit_range(chart: Any) -> None:
    if places := _labels(chart):
        chart.SetXAxisRangeAuto(False)
        chart.SetXAxisRange(min(places) - 0.5, max(places) + 0.5)


def _name_ticks(axis: Any, chart: Any) -> None:
    """Names that do not fit lose the words that all begin with, then stand upright, then are thinned out."""
    labels = _labels(chart)
    if not _fit_across(labels):
        first = next(iter(labels.values()))
        starts = (first[: gap.end()] for gap in re.finditer(r"[\W_]", first))
        shared = max(
            (start for start in starts if all(label[:-1].startswith(start) for label in labels.values())),
            default="",
        )
        labels = {place: label.removeprefix(shared) for place, label in labels.items()}
    upright = not _fit_across(labels)
    if upright:
        kept = list(labels.items())[:: math.ceil(len(labels) / _UPRIGHT_LABELS)]
        labels = {
            place: text if len(text) <= _LONGEST_LABEL else "..." + text[-_LONGEST_LABEL:]
            for place, text in kept
        }
    text = axis.GetLabelProperties()
    text.SetOrientation(90 if upright else 0)
    text.SetJustification(vtk.VTK_TEXT_RIGHT if upright else vtk.VTK_TEXT_CENTERED)
    text.SetVerticalJustification(vtk.VTK_TEXT_CENTERED if upright else vtk.VTK_TEXT_TOP)
    _set_ticks(axis, labels)


def _fit_across(labels: Mapping[Any, str]) -> bool:
    return all((len(label) + 2) * len(labels) <= _LETTERS_ACROSS for label in labels.values())


def _set_ticks(axis: Any, labels: Mapping[Any, str]) -> None:
    places, texts = vtk.vtkDoubleArray(), vtk.vtkStringArray()
    for place, label in labels.items():
        places.InsertNextValue(place)
        texts.InsertNextValue(label)
    axis.SetCustomTickPositions(places, texts)


def _use_theme(drawn: Any) -> None:
    palette = qt.QApplication.palette()
    ground, ink = (
        (colour.redF(), colour.greenF(), colour.blueF())
        for colour in (palette.color(qt.QPalette.Base), palette.color(qt.QPalette.Text))
    )
    drawn.GetBackgroundBrush().SetColorF(*ground, 1)
    drawn.GetTitleProperties().SetColor(ink)
    drawn.GetLegend().GetBrush().SetColorF(*ground, 1)
    drawn.GetLegend().GetPen().SetColorF(*ground)
    drawn.GetLegend().GetLabelProperties().SetColor(ink)
    for axis in map(drawn.GetAxis, range(drawn.GetNumberOfAxes())):
        axis.GetPen().SetColorF(*ink)
        axis.GetGridPen().SetColorF(
            *(0.85 * back + 0.15 * front for back, front in zip(ground, ink, strict=True))
        )
        axis.GetLabelProperties().SetColor(ink)
        axis.GetTitleProperties().SetColor(ink)
    drawn.GetScene().SetDirty(True)
