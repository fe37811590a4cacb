"""Reads what Slicer's views and tables show."""

import os

import numpy as np
import qt
import slicer

PICTURES = "MULTIMODALSEG_PICTURES"


def pictured(app, name):
    """For looking at: the window goes into the folder that PICTURES names, if any."""
    if folder := os.environ.get(PICTURES):
        app.picture(app.window, f"{folder}/{name}.png")


def views_on_show():
    """Their widgets by view node, in the layout's order."""
    manager = slicer.app.layoutManager()
    widgets = {node: manager.viewWidget(node) for node in manager.layoutLogic().GetViewNodes()}
    return {node: widget for node, widget in widgets.items() if widget is not None and widget.visible}


def coloured_share(picture):
    """Scans are grey, so these pixels are labels."""
    return float(np.mean(np.ptp(picture, axis=-1) > 30))


def grey_share(picture):
    return float(np.mean((np.ptp(picture, axis=-1) < 5) & (picture[..., 0] > 30)))


def rows_of(table):
    """The cells of a table view, by their column's title."""
    model = table.model()
    titles = [
        _in_one_line(model.headerData(column, qt.Qt.Horizontal)) for column in range(model.columnCount())
    ]
    return [
        {title: _in_one_line(model.index(row, column).data()) for column, title in enumerate(titles)}
        for row in range(model.rowCount())
    ]


def click_row(app, structure, model):
    table = app["scoresTable"]
    row = [(row["Structure"], row["Model"]) for row in rows_of(table)].index((structure, model))
    click_cell(app, table, row)


def click_cell(app, table, row):
    table = app[table]
    table.scrollToItem(table.item(row, 1))
    app.click(table.viewport(), table.visualItemRect(table.item(row, 1)).center())


def _in_one_line(text):
    return " ".join(str(text).split())
