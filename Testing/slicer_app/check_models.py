"""The Models tab: each public format, from a server on this machine to a measured and named result."""

import os
import shutil
import subprocess
import sys

import numpy as np
import slicer
from drawn_heart import heart_ct, heart_labels
from exam_changes import in_drawn_skull, moved, saved, thick_sliced
from published import publishing

from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.models.catalogue import model_folders
from MultiModalSegLib.models.home import home_folder
from MultiModalSegLib.tasks.brain.phantom import synthetic_head
from slicer_app.application import DOCK_WIDTH
from slicer_app.launch import OTHER_PYTHON, ROOT
from slicer_app.looking import rows_of
from slicer_app.steps import load_folder

CT = "wholeBody_ct_segmentation"
_BUILD = """
import pathlib, sys
sys.path[:0] = sys.argv[2:]
from published import *
folder = pathlib.Path(sys.argv[1])
zipped(write_auto3dseg(folder / "brats-men", roi_size=[160, 192, 160]))
zipped(write_brats_bundle(folder / "brats_mri_segmentation", (160, 192, 160)))
zipped(write_ct_bundle(folder / "wholeBody_ct_segmentation", (128, 128, 64)))
"""


def publish_all(app, server):
    """The archives are built in another process, since torch must stay out of this one."""
    python = os.environ.get(OTHER_PYTHON)
    command = [python or sys.executable, "-c", _BUILD, app.folder, ROOT, ROOT / "Testing"]
    subprocess.run(command, check=True, env=slicer.util.startupEnvironment() if python else None)
    for archive in app.folder.glob("*.zip"):
        server.publish(archive.stem, archive.read_bytes(), checksum=True)


def write_raw_exam(folder):
    """In a skull, with FLAIR moved and in thick slices."""
    scans = {name: in_drawn_skull(scan) for name, scan in synthetic_head()[0].items()}
    scans["flair"] = thick_sliced(moved(scans["flair"], np.random.default_rng(0)), 4)
    saved(scans, folder)
    return folder


def ask_for(app, name):
    app.open_tab("Models")
    app["modelsTable"].selectRow([row["Model"] for row in rows_of(app["modelsTable"])].index(name))
    app.run("downloadButton")
    assert "Size: " in app.text("termsLabel") and "Licence: " in app.text("termsLabel")
    assert app.is_in_sight("termsLabel") and app.is_in_sight("agreeButton") and app.dock.width == DOCK_WIDTH


def segment_with(app, name, folder, force=False):
    """Returns the segments' names and the table's rows."""
    ask_for(app, name)
    app.run("agreeButton")
    app.click("useButton")
    load_folder(app, folder)
    if force:
        app["advancedArea"].collapsed = False
        app.click("forceBox")
    app.run("segmentButton")
    result = app.module.segment_panel.scans.choices.reference("Result")
    assert f"(model: {name};" in result.GetAttribute("MultiModalSeg.Summary")
    segments = result.GetSegmentation()
    names = [segments.GetNthSegment(n).GetName() for n in range(segments.GetNumberOfSegments())]
    return names, rows_of(app["volumesTable"])


def check_each_format_goes_from_a_server_to_a_result(app):
    head, chest = write_raw_exam(app.folder / "head"), app.folder / "chest"
    write_volume(heart_ct(heart_labels()), chest / "p2_ct.nii.gz")
    try:
        with publishing() as server:
            publish_all(app, server)
            server.cut_after, server.stalls = 2**16, True
            ask_for(app, "brats-men")
            app.click("agreeButton")
            app.wait_until(lambda: app["progressBar"].value > 20)
            app.click("cancelButton")
            assert "brats-men" not in model_folders()
            server.cut_after, server.stalls = None, False

            for name, folder, title, count in (
                ("brats-men", head, "Enhancing meningioma", 3),
                ("brats_mri_segmentation", head, "Oedema", 3),
                (CT, chest, "Left ventricle", 6),
            ):
                # Random weights find no heart, which the checks rightly refuse.
                names, rows = segment_with(app, name, folder, force=name == CT)
                assert title in names and len(names) == count
                assert float(next(row for row in rows if row["Structure"] == title)["ml"].split()[-1]) > 0
            assert ("GET", f"bytes={2**16}-") in server.asked
    finally:
        shutil.rmtree(home_folder())
    assert "torch" not in sys.modules
