"""Makes docs/images/panel.png and result.png by clicking Segment on a real case, under the stand-in.

PYTHONPATH=Testing python -m slicer_module.make_pictures FOLDER_OF_BraTS2021_00495
"""

import sys
import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PyQt5 import QtWidgets
from slicer_standin import application, rendering

from slicer_module.driver import MODULE_FILE, ROOT, Panel
from slicer_module.scenes import load_scans

IMAGES = ROOT / "docs" / "images"
CREDIT = "Scan: case BraTS2021_00495 of the RSNA-ASNR-MICCAI BraTS 2021 data set (Baid et al.), CC BY 4.0."


def save_panel(panel: Panel) -> None:
    caption = QtWidgets.QLabel(f"Drawn by the test stand-in, not by the Slicer application. {CREDIT}")
    caption.setWordWrap(True)
    caption.setStyleSheet("color: grey; font-size: 11px")
    panel.window.layout().addWidget(caption)
    panel.window.setFixedWidth(520)
    panel.session.process_events()
    panel.window.resize(520, panel.window.heightForWidth(520))
    panel.session.process_events()
    panel.window.grab().save(str(IMAGES / "panel.png"))


def show_whole_head(application_logic) -> None:
    """The panel centres the views on the tumour, which crops the head. Keep the slices and undo the pan."""
    for logic in application_logic.GetSliceLogics():
        offset = logic.GetSliceOffset()
        logic.FitSliceToAll()
        logic.SetSliceOffset(offset)


def save_result(segmentation) -> None:
    pictures = [
        *(rendering.render_slice(name, 400) for name in ("Red", "Green", "Yellow")),
        rendering.render_3d(400),
    ]
    figure = Figure(figsize=(16, 4.8), facecolor="black")
    for index, picture in enumerate(pictures):
        axes = figure.add_axes((index / 4, 1 / 6, 1 / 4, 5 / 6))
        axes.imshow(picture)
        axes.set_axis_off()
    segments = map(segmentation.GetSegmentation().GetSegment, segmentation.GetSegmentation().GetSegmentIDs())
    handles = [Patch(color=segment.GetColor(), label=segment.GetName()) for segment in segments]
    figure.legend(
        handles=handles,
        loc="center",
        bbox_to_anchor=(0.5, 0.12),
        ncols=3,
        frameon=False,
        labelcolor="white",
        fontsize=13,
    )
    note = f"Rendered by slicer-core under the test stand-in, not by the Slicer application. {CREDIT}"
    figure.text(0.5, 0.03, note, color="silver", ha="center", fontsize=11)
    figure.savefig(IMAGES / "result.png", dpi=100)


def main(case_folder: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        session = application.start(Path(folder))
        session.application.setStyleSheet("* { font-size: 13px }")
        module, _ = application.load_module(MODULE_FILE)
        for logic in session.core.application_logic.GetSliceLogics():
            logic.ResizeSliceNode(400, 400)
        load_scans(case_folder)
        panel = Panel(session, application.open_widget(module))
        segmentation = panel.segment()
        panel.click("show3DButton")
        segmentation.GetDisplayNode().SetSegmentOpacity3D("ED", 0.25)
        save_panel(panel)
        show_whole_head(session.core.application_logic)
        save_result(segmentation)
        panel.module_widget.cleanup()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
