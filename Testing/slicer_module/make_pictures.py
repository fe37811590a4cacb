"""Makes pictures of the panels and their views by clicking through a real case, under the stand-in.

PYTHONPATH=Testing python -m slicer_module.make_pictures CASE_FOLDER [--compare MODEL MODEL] [-o FOLDER]
"""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

import slicer
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PyQt5 import QtWidgets
from slicer_standin import rendering

from slicer_module.driver import ROOT, Panel, opened_module
from slicer_module.scenes import add_label_map, load_scans

IMAGES = ROOT / "docs" / "images"
DOCUMENTED_CASE = "BraTS2021_00495"
CREDIT = f"Scan: case {DOCUMENTED_CASE} of the RSNA-ASNR-MICCAI BraTS 2021 data set (Baid et al.), CC BY 4.0."
RENDERED = "Rendered by slicer-core under the test stand-in, not by the Slicer application."


def save_panel(panel: Panel, file: Path, credit: str) -> None:
    caption = QtWidgets.QLabel(f"Drawn by the test stand-in, not by the Slicer application. {credit}")
    caption.setWordWrap(True)
    caption.setStyleSheet("color: grey; font-size: 11px")
    panel.window.layout().addWidget(caption)
    panel.window.setFixedWidth(520)
    panel.session.process_events()
    panel.window.resize(520, panel.window.heightForWidth(520))
    panel.session.process_events()
    panel.window.grab().save(str(file))


def show_whole_head(application_logic) -> None:
    """The panel centres the views on the tumour, which crops the head. Keep the slices and undo the pan."""
    for logic in application_logic.GetSliceLogics():
        offset = logic.GetSliceOffset()
        logic.FitSliceToAll()
        logic.SetSliceOffset(offset)


def legend_of(segmentation) -> list[Patch]:
    segments = map(segmentation.GetSegmentation().GetSegment, segmentation.GetSegmentation().GetSegmentIDs())
    return [Patch(color=segment.GetColor(), label=segment.GetName()) for segment in segments]


def save_result(segmentation, file: Path, credit: str, in_3d: bool = True) -> None:
    pictures = [rendering.render_slice(name, 400) for name in ("Red", "Green", "Yellow")]
    if in_3d:
        pictures.append(rendering.render_3d(400))
    figure = Figure(figsize=(16, 4.8), facecolor="black")
    for index, picture in enumerate(pictures):
        axes = figure.add_axes((index / len(pictures), 1 / 6, 1 / len(pictures), 5 / 6))
        axes.imshow(picture)
        axes.set_axis_off()
    figure.legend(
        handles=legend_of(segmentation),
        loc="center",
        bbox_to_anchor=(0.5, 0.12),
        ncols=3,
        frameon=False,
        labelcolor="white",
        fontsize=13,
    )
    figure.text(0.5, 0.03, f"{RENDERED} {credit}", color="silver", ha="center", fontsize=11)
    figure.savefig(file, dpi=100)


def save_side_by_side(panel: Panel, comparison, file: Path, credit: str) -> None:
    """The views with the labels, and below them the same views with the error maps."""
    views, first = panel.views(), comparison.models[0]
    figure = Figure(figsize=(4.6 * len(views), 10.4), facecolor="black")
    keys = (
        comparison.node("Labels", first),
        comparison.node("Errors", first) or comparison.node("Disagreement"),
    )
    for bottom, key in zip((0.55, 0.09), keys, strict=True):
        for index, view in enumerate(views):
            axes = figure.add_axes((index / len(views), bottom, 1 / len(views), 0.42))
            axes.imshow(rendering.render_slice(view.GetLayoutName(), 440))
            axes.set_title(view.GetLayoutLabel(), color="white", y=0.93, parse_math=False)
            axes.set_axis_off()
        place = {"loc": "center", "bbox_to_anchor": (0.5, bottom - 0.02), "ncols": 4}
        figure.legend(handles=legend_of(key), frameon=False, labelcolor="white", **place)
        panel.click("errorsBox")
    note = f"Lines are the reference. {RENDERED}" if comparison.node("Labels", "reference") else RENDERED
    figure.text(0.5, 0.01, f"{note}\n{credit}", color="silver", ha="center", fontsize=9)
    figure.savefig(file, dpi=100)


def picture_segment(panel: Panel, folder: Path, credit: str) -> None:
    segmentation = panel.segment()
    panel.click("show3DButton")
    segmentation.GetDisplayNode().SetSegmentOpacity3D("ED", 0.25)
    save_panel(panel, folder / "panel.png", credit)
    show_whole_head(panel.session.core.application_logic)
    save_result(segmentation, folder / "result.png", credit)
    panel.click("uncertaintyBox")
    unsure = panel.segment()
    show_whole_head(panel.session.core.application_logic)
    save_result(unsure, folder / "uncertainty.png", credit, in_3d=False)


def picture_compare(panel: Panel, models: Sequence[str], volumes: list, folder: Path, credit: str) -> None:
    panel.compare_models(models)
    for volume in volumes:
        if (name := volume.GetName()).endswith(("_seg", "-seg", "_label")):
            add_label_map(name, volume, slicer.util.arrayFromVolume(volume))
            slicer.mrmlScene.RemoveNode(volume)
            panel.select("referenceBox", name)
    comparison = panel.compare()
    save_side_by_side(panel, comparison, folder / "side-by-side.png", credit)
    save_panel(panel, folder / "compare-panel.png", credit)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--compare", nargs="+", metavar="MODEL", help="picture Compare, in place of Segment")
    parser.add_argument("-o", "--output", type=Path, help="default: docs/images")
    options = parser.parse_args()
    credit = CREDIT if options.case.resolve().name == DOCUMENTED_CASE else ""
    if not (credit or options.output):
        parser.error(f"The documents picture {DOCUMENTED_CASE} only. Give -o for another case.")
    folder = options.output or IMAGES
    folder.mkdir(parents=True, exist_ok=True)
    with opened_module() as panel:
        for logic in panel.session.core.application_logic.GetSliceLogics():
            logic.ResizeSliceNode(400, 400)
        volumes = load_scans(options.case)
        if options.compare:
            picture_compare(panel, options.compare, volumes, folder, credit)
        else:
            picture_segment(panel, folder, credit)


if __name__ == "__main__":
    main()
