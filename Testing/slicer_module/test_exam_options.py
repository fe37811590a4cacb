"""The Segment panel's region of interest, brain mask and content checks, and a real heart."""

import numpy as np
import slicer
from MultiModalSegUI.scene import geometry

from MultiModalSegLib.data.declaration import builtin_tasks
from slicer_module.scenes import (
    add_exam,
    add_label_map,
    add_scan,
    add_segmentation,
    dice,
    labels_on,
    load_scans,
    put_under,
    rigid,
)

BRAIN, HEART = builtin_tasks()["brain"], builtin_tasks()["heart"]


def add_region(centre_ras=(0, 0, 0), size_mm=(0, 0, 0)):
    region = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode", "box")
    region.SetCenter(centre_ras)
    region.SetSize(size_mm)
    return region


def test_a_region_limits_the_result_in_the_world_of_a_moved_scan(panel, head):
    scan = head["t1ce"]
    plain = labels_on(panel.segment(), scan, BRAIN)
    voxels = np.argwhere(plain)
    middle = int(np.median(voxels[:, 2]))
    corners_kji = np.array([voxels.min(axis=0) - 2, [*(voxels.max(axis=0)[:2] + 2), middle]])
    corners = np.column_stack([corners_kji[:, ::-1], [1, 1]]) @ geometry.ijk_to_local(scan).T[:, :3]
    region = add_region(corners.mean(axis=0), np.ptp(corners, axis=0))
    put_under(rigid(0, (70, -90, 40)), region, *head.values())
    panel["regionSelector"].choose(region)
    limited = labels_on(panel.segment(), scan, BRAIN)
    assert plain[..., middle + 3 :].any() and not limited[..., middle + 3 :].any()
    assert dice(limited[..., :middle], plain[..., :middle]) > 0.8
    assert "'box'" in panel.text("resultLabel")


def test_a_new_region_starts_within_the_scan_and_is_kept(panel, head):
    region = panel["regionSelector"].create()
    bounds = [0.0] * 6
    head["t1ce"].GetRASBounds(bounds)
    sides = np.reshape(bounds, (3, 2))
    assert np.allclose(region.GetCenter(), sides.mean(axis=1))
    assert np.allclose(region.GetSize(), np.ptp(sides, axis=1) / 2)
    assert panel["regionSelector"].currentNode() is region


def test_a_region_that_was_never_placed_is_refused(panel, head):
    panel["regionSelector"].choose(add_region())
    panel.click("segmentButton")
    assert "'box' has no size" in panel.text("errorLabel")


def own_mask(scan):
    """The brain less its lowest third, as two overlapping segments."""
    brain = slicer.util.arrayFromVolume(scan) > 0
    level = np.arange(len(brain))[:, None, None] / len(brain)
    parts = {"lower": brain & (level > 0.33) & (level < 0.6), "upper": brain & (level > 0.5)}
    return parts, parts["lower"] | parts["upper"]


def test_nothing_is_found_outside_the_users_mask(panel, head):
    scan = head["t1ce"]
    plain = labels_on(panel.segment(), scan, BRAIN)
    middle = int(np.median(np.argwhere(plain)[:, 0]))
    mask = (slicer.util.arrayFromVolume(scan) > 0).astype(np.uint8)
    mask[middle:] = 0
    panel["maskSelector"].choose(add_label_map("mask", scan, mask))
    panel["advancedArea"].setCollapsed(False)
    panel.click("forceBox")  # Part of a brain may be refused as too small.
    masked = labels_on(panel.segment(), scan, BRAIN)
    assert plain[middle + 2 :].any() and masked.any() and not masked[middle + 2 :].any()


def test_the_mask_used_is_shown(panel, head):
    scan = head["t1ce"]
    parts, mask = own_mask(scan)
    panel["maskSelector"].choose(add_segmentation("mask", scan, parts))
    panel["advancedArea"].setCollapsed(False)
    panel.click("showMaskBox")
    panel.click("segmentButton")
    panel.wait()
    assert not panel.text("errorLabel")
    shown = slicer.util.getNode("*Brain mask")
    (segment,) = shown.GetSegmentation().GetSegmentIDs()
    assert dice(slicer.util.arrayFromSegmentBinaryLabelmap(shown, segment, scan), mask) > 0.99
    assert shown.GetDisplayVisibility() and not shown.GetDisplayNode().GetVisibility2DFill()


def test_the_uncertainty_lies_over_a_moved_scan_until_the_next_result(panel, head):
    put_under(rigid(25, (70, -90, 40)), *head.values())
    panel["advancedArea"].setCollapsed(False)
    panel.tick("brain-scalenet")
    panel.click("uncertaintyBox")
    tumour = labels_on(panel.segment(), head["t1ce"], BRAIN) > 0
    shown, view = slicer.util.getNode("*Uncertainty"), slicer.util.getNode("vtkMRMLSliceCompositeNodeRed")
    assert view.GetForegroundVolumeID() == shown.GetID() and shown.GetDisplayNode().GetColorNode()
    assert shown.GetTransformNodeID() == head["t1ce"].GetTransformNodeID()
    assert np.allclose(geometry.ijk_to_local(shown), geometry.ijk_to_local(head["t1ce"]), atol=1e-3)
    percent = slicer.util.arrayFromVolume(shown)
    assert percent[tumour].mean() > 5 * percent[~tumour].mean()
    assert panel.inputs() == head
    panel.click("uncertaintyBox")
    panel.segment()
    assert view.GetForegroundVolumeID() is None


def test_a_refusal_points_to_the_box_that_skips_the_checks(panel, head):
    flair = slicer.util.arrayFromVolume(head["flair"])
    flair[:] = np.ceil(flair / flair.max() * 8)
    panel.click("segmentButton")
    panel.wait()
    assert "--force" not in panel.text("errorLabel")
    assert f"'{panel['forceBox'].text()}' under Advanced" in panel.text("errorLabel")
    panel["advancedArea"].setCollapsed(False)
    panel.click("forceBox")
    panel.segment()
    assert "checks were skipped" in panel.text("resultLabel")


def test_another_exam_starts_without_the_last_ones_options(panel):
    first = add_exam("p1")
    panel["advancedArea"].setCollapsed(False)
    panel["regionSelector"].choose(add_region())
    panel["maskSelector"].choose(add_label_map("mask", first["t1"], np.ones((16, 20, 24), np.uint8)))
    panel.click("forceBox")

    def options():
        nodes = [panel[name].currentNode() is not None for name in ("regionSelector", "maskSelector")]
        return [*nodes, panel["forceBox"].isChecked()]

    add_scan("unrelated")
    assert options() == [True, True, True]
    panel.pick("t2", None)
    assert options() == [True, True, False]
    panel.click("forceBox")
    panel.pick("t1ce", add_exam("p2")["t1ce"])
    assert options() == [False, False, False]


def test_a_real_ct_gives_the_seven_structures_of_its_heart(shared_data, panel):
    scan, reference = load_scans(shared_data / "originals" / "heart_ct")
    panel.select("taskBox", "Whole heart")
    panel.pick("scan", scan)
    assert panel.kind_box.currentText() == "CT"
    labels = labels_on(panel.segment(), scan, HEART)
    assert not panel["maskSelector"].isVisible()
    truth = slicer.util.arrayFromVolume(reference)
    for structure, value in zip(HEART.structures, (205, 420, 500, 550, 600, 820, 850), strict=True):
        assert dice(labels == structure.value, truth == value) > 0.5, structure.name
        assert panel.table()[structure.title] > 0
