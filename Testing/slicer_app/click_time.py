"""Prints how long a click in Correct takes to show, in the Slicer application."""

import time
from pathlib import Path

from slicer_app.launch import print_for_case


def clicks(app, case, task_title, output):
    """Runs inside Slicer. Three structures are each removed at their deepest point, and added again."""
    import numpy as np

    from MultiModalSegLib.correction.simulated_user import next_click
    from slicer_app.steps import choosing, correct_at, labels_of, measured

    app.open_tab("Segment")
    app.select("taskBox", task_title)
    with choosing(app, case):
        app.click("folderButton" if Path(case).is_dir() else "fileButton")
    app.run("segmentButton")
    task, labels, lines = app.module.segment_panel.result.get().task, labels_of(app), []
    nothing = np.zeros(labels.grid.shape_zyx, bool)
    found = {one.title: next_click(labels, {one.name: nothing}, task) for one in task.structures[:3]}
    started = time.perf_counter()
    app.run("correctButton")
    lines.append(f"Seconds until Correct takes clicks: {time.perf_counter() - started:.1f}")
    for view in ("Without 3D", "With 3D"):
        seconds = []
        for title, click in found.items():
            app.select("targetBox", title)
            for button in ("removeClickButton", "addClickButton"):
                app.click(button)
                seconds.append(f"{correct_at(app, *click.places_lps_mm):.2f}")
                measured(app)
        lines.append(f"{view}, seconds from each click until the slice is redrawn: {' '.join(seconds)}")
        app.click("show3DButton")
    Path(output).write_text("\n".join(lines))


if __name__ == "__main__":
    print_for_case("slicer_app.click_time:clicks", __doc__)
