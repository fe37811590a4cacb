"""Plot nodes of a cohort's Dice scores."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import slicer

from MultiModalSegLib.evaluation.metrics import Row

from .tables import add_table

# Told apart with any kind of colour vision.
COLOURS = ((0, 0.45, 0.7), (0.9, 0.62, 0), (0, 0.62, 0.45), (0.8, 0.47, 0.65), (0.34, 0.71, 0.91), (0, 0, 0))


def add_chart(title: str, rows: Sequence[Row], along: str, value: str, *, bars: bool) -> list[Any]:
    """One series for each contender or pair, over the rows' `along`. Returns the chart, then its parts."""
    labels = list(dict.fromkeys(row[along] for row in rows))
    found: dict[str, dict[str, float]] = {}
    for row in rows:
        name = f"{row['model']} against {row['other']}" if "other" in row else row["model"]
        found.setdefault(name, {})[row[along]] = math.nan if row[value] is None else row[value]
    columns = {name: [values.get(label, math.nan) for label in labels] for name, values in found.items()}
    numbers = [float(number) for number in range(1, len(labels) + 1)]
    # The prefix keeps a contender's name from taking the place of the first two columns.
    table = add_table(
        f"{title} data",
        {"Label": labels, "Number": numbers, **{f"Dice: {name}": dice for name, dice in columns.items()}},
    )
    scene = slicer.mrmlScene
    chart = scene.AddNewNodeByClass("vtkMRMLPlotChartNode", scene.GenerateUniqueName(title))
    chart.SetTitle(title)
    chart.SetXAxisTitle(along.capitalize())
    chart.SetYAxisTitle("Dice")
    chart.SetYAxisRangeAuto(False)
    chart.SetYAxisRange(0, 1)
    nodes = [chart, table]
    for name, colour in zip(columns, cycle(COLOURS)):
        series = scene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", name)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetPlotType(series.PlotTypeBar if bars else series.PlotTypeScatter)
        series.SetXColumnName("Number")
        series.SetLabelColumnName("Label")
        series.SetYColumnName(f"Dice: {name}")
        series.SetColor(colour)
        if not bars:
            series.SetLineStyle(series.LineStyleNone)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
        nodes.append(series)
    return nodes
