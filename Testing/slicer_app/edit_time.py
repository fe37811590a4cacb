"""Prints how long the table takes to follow a stroke in Segment Editor, in the Slicer application."""

from argparse import ArgumentParser
from pathlib import Path

from slicer_app.launch import printed_by

_EFFECTS = ("Paint", "Erase") * 3


def strokes(app, scan, labels, output):
    """Runs inside Slicer."""
    import slicer

    from slicer_app.check_edits import stroke
    from slicer_app.looking import click_cell
    from slicer_app.steps import measured

    slicer.util.loadVolume(scan, {"singleFile": True})
    label_map = slicer.util.loadLabelVolume(labels, {"singleFile": True})
    app.open_tab("Segment")
    app["resultSelector"].nodeActivated(label_map)
    measured(app)
    click_cell(app, "volumesTable", 1)
    app.click("editButton")
    Path(output).write_text(" ".join(f"{stroke(app, effect):.2f}" for effect in _EFFECTS))


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path)
    parser.add_argument("labels", type=Path)
    options = parser.parse_args()
    seconds = printed_by("slicer_app.edit_time:strokes", options.scan.resolve(), options.labels.resolve())
    print(f"Seconds from the end of each stroke until the table has changed: {seconds}")


if __name__ == "__main__":
    main()
