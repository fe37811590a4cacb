"""An edit that Slicer saves reaches the exports, and Slicer reads them in their place."""

import numpy as np
import slicer
import vtk
from dicom_samples import noise, write_series
from DICOMLib import DICOMUtils
from MultiModalSegUI.runtime.worker import Job, Worker

from MultiModalSegLib.cli.requests import ExportRequest
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.provenance import Provenance, algorithm_name
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.io.results import write_labels
from slicer_app.reading import provenance_and_oedema

BRAIN, ALGORITHM = builtin_task("brain"), algorithm_name(["brain"])
SCAN = noise(shape_zyx=(8, 30, 34))


def exported(labels, folder, formats):
    outcomes, worker = [], Worker()
    for kind in formats:
        request = ExportRequest(labels, folder / "out", kind, scan=folder / "scan")
        worker.submit(Job(request, outcomes.append, lambda *_: None, lambda _: None))
        worker.wait()
    worker.stop()
    assert not any(outcome.errors for outcome in outcomes), outcomes
    return [outcome.value for outcome in outcomes]


def load_dicom(folder):
    DICOMUtils.importDicom(str(folder), slicer.dicomDatabase)
    patient = slicer.dicomDatabase.patients()[0]
    return map(slicer.mrmlScene.GetNodeByID, DICOMUtils.loadPatientByUID(patient))


def check_an_edit_is_exported_and_slicer_reads_the_seg_and_the_stl(app):
    voxels = np.zeros(SCAN.grid.shape_zyx, np.uint8)
    voxels[1:6, 2:22, 5:30], voxels[2:5, 5:18, 9:24], voxels[3, 8:15, 12:21] = 2, 3, 1
    file, saved = app.folder / "p1.seg.nrrd", app.folder / "saved.seg.nrrd"
    write_series(SCAN, app.folder / "scan", 4, "FLAIR")
    write_labels(Volume(voxels, SCAN.grid), file, BRAIN, BRAIN.structures, ALGORITHM)
    node, grid = slicer.util.loadSegmentation(str(file)), slicer.util.loadVolume(str(file), {"show": False})
    node.GetStorageNode().SetCropToMinimumExtent(True)
    slicer.util.saveNode(node, str(saved))
    assert provenance_and_oedema(saved)[0] == Provenance(ALGORITHM, "automatic")
    voxels[6:8, 25:29, 1:4] = 3
    slicer.util.updateSegmentBinaryLabelmapFromArray((voxels == 3).astype(np.uint8), node, "ET", grid)
    slicer.util.saveNode(node, str(saved))
    seg, stl = exported(saved, app.folder, ("dcm", "stl"))
    assert seg.provenance == stl.provenance == Provenance(ALGORITHM, "edited")

    with DICOMUtils.TemporaryDICOMDatabase(str(app.folder / "database")):
        DICOMUtils.importDicom(str(app.folder / "scan"), slicer.dicomDatabase)
        list(load_dicom(app.folder / "out"))
    (theirs,) = (one for one in slicer.util.getNodesByClass("vtkMRMLSegmentationNode") if one is not node)
    for structure, surface in zip(BRAIN.structures, stl.files, strict=True):
        expected = voxels == structure.value
        segment = theirs.GetSegmentation().GetSegmentIdBySegmentName(structure.title)
        assert np.array_equal(slicer.util.arrayFromSegmentBinaryLabelmap(theirs, segment, grid) > 0, expected)
        model, mass = slicer.util.loadModel(str(surface)), vtk.vtkMassProperties()
        mass.SetInputData(model.GetPolyData())
        assert abs(mass.GetVolume() / 1000 / (expected.sum() * SCAN.grid.voxel_ml) - 1) < 0.01
        bounds_ras = np.reshape(model.GetPolyData().GetBounds(), (3, 2)).T
        centres_ras = SCAN.grid.to_lps_mm(np.argwhere(expected)) * (-1, -1, 1)
        assert np.allclose(bounds_ras, [centres_ras.min(axis=0), centres_ras.max(axis=0)], atol=2.5)
