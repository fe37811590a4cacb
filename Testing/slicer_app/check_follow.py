"""The Follow up tab: the exams side by side, their link, and an edit that reaches the next run."""

import numpy as np
import slicer
from later_exams import grafted, growth, scanned_again, warped
from slicer_module.follow_scenes import centre_voxel_zyx
from slicer_module.scenes import add_scan

from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.tasks.brain.phantom import synthetic_head
from slicer_app.application import DOCK_WIDTH
from slicer_app.looking import coloured_share, grey_share, pictured, rows_of, views_on_show

NEW_LESION_LPS_MM = np.array([42, 110, 78])


def load_exams(app):
    scans, labels = synthetic_head()
    scans = {name: scans[name] for name in ("t1ce", "flair")}
    grown = warped(scans, growth(Volume(labels.voxels_zyx > 0, labels.grid), 1.5))
    later = scanned_again(grafted(grown, np.array([100, 80, 74]), NEW_LESION_LPS_MM, 1.5), seed=0)
    for case, own in (("january", scans), ("april", later)):
        for name, scan in own.items():
            ijk_to_ras = np.diag([-1, -1, 1, 1]) @ scan.grid.zyx_to_lps[:, [2, 1, 0, 3]]
            add_scan(f"{case}_{name}", scan.voxels_zyx, ijk_to_ras).CreateDefaultDisplayNodes()
    app.open_tab("Follow up")


def click_row(app, table, row):
    app.click(app[table].viewport(), app[table].visualItemRect(app[table].item(row, 0)).center())


def check_the_exams_stand_side_by_side_and_an_edit_is_followed(app):
    load_exams(app)
    for row, date in enumerate(("2026-01-12", "2026-04-20")):
        click_row(app, "examsTable", row)
        app.type(app.module.follow_up_panel.form.date_edit, date)
    assert app.is_in_sight("followButton")
    pictured(app, "exams")
    app.run("followButton")
    app.settle(1)
    pictured(app, "follow-up")
    assert app.dock.width == DOCK_WIDTH and app.is_in_sight("reportButton")
    *slices, plot = views_on_show().items()
    assert [node.GetLayoutLabel() for node, _ in slices] == ["Exam 1, day 0", "Exam 2, day 98", "Growth"]
    for _, widget in slices:
        picture = app.picture(widget.sliceView())
        assert coloured_share(picture) > 0.005 and grey_share(picture) > 0.2
    assert coloured_share(app.picture(plot[1].plotView())) > 0.001

    assert [row["Change"] for row in rows_of(app["lesionsTable"])][1:] == ["new"]
    click_row(app, "lesionsTable", 1)
    (first, widget), (second, _), _ = slices
    assert np.abs(centre_voxel_zyx(first) - NEW_LESION_LPS_MM[::-1]).max() < 2
    before = centre_voxel_zyx(second)
    widget.sliceController().setSliceOffsetValue(first.GetSliceOffset() - 12)
    app.settle()
    assert abs(np.linalg.norm(centre_voxel_zyx(second) - before) - 12) < 1

    app["choicesFold"].collapsed = False
    app.settle()
    app.click("editButton")
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert editor.GetSegmentationNode().GetName().startswith("april")
    editor.GetSegmentationNode().GetSegmentation().RemoveSegment("ED")
    app.open_tab("Follow up")
    app.run("followButton")
    assert next(row for row in rows_of(app["volumesTable"]) if "Oedema" in row.values())["Change"] == "-100%"
    assert "not all made in the same way" in app.text("warningLabel")
