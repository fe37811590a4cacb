"""Prints how long a click on Segment takes, in the Slicer application."""

import time
from pathlib import Path

from slicer_app.launch import print_for_case

_CHOOSING_SECONDS = 5  # between opening the panel and a user's first click


def clicks(app, case, task_title, output):
    """Runs inside Slicer. The scans change before each further click, so that no work is reused."""
    import slicer

    from slicer_app.steps import choosing

    def timed(button):
        started = time.perf_counter()
        app[button].click()
        app.settle(0)
        while app["cancelButton"].visible:
            app.settle(0.01)
        slicer.util.forceRenderAllViews()
        assert not app.text("errorLabel"), app.text("errorLabel")
        return f"{time.perf_counter() - started:.2f}"

    app.open_tab("Segment")
    app.select("taskBox", task_title)
    with choosing(app, case):
        app.run("folderButton" if Path(case).is_dir() else "fileButton")
    app.settle(_CHOOSING_SECONDS)
    seconds = []
    for _ in range(4):
        seconds.append(timed("segmentButton"))
        for scan in app.module.segment_panel.result.get().scans.values():
            voxels = slicer.util.arrayFromVolume(scan)
            voxels[tuple(size // 2 for size in voxels.shape)] += 1
            slicer.util.arrayFromVolumeModified(scan)
        app.settle(2)
    Path(output).write_text(f"Seconds for Segment: {' '.join(seconds)}; for Show 3D: {timed('show3DButton')}")


if __name__ == "__main__":
    print_for_case("slicer_app.segment_time:clicks", __doc__)
