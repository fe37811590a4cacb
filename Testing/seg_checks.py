"""A DICOM SEG, as dcmqi reads it."""

import json
import shutil
import subprocess
from importlib.resources import files

import numpy as np

from MultiModalSegLib.io.images import read_volume


def assert_dcmqi_reads(path, labels, structures):
    """Every voxel of every segment, at the same place in the patient. Returns dcmqi's descriptions."""
    program = shutil.which("segimage2itkimage", path=files("dcmqi") / "bin")
    (folder := path.with_suffix(".read")).mkdir()
    command = [program, "--inputDICOM", path, "--outputDirectory", folder, "--outputType", "nrrd", "-p", "s"]
    subprocess.run(command, check=True, capture_output=True)
    found = np.zeros_like(labels.voxels_zyx)
    for file in folder.glob("*.nrrd"):
        theirs = read_volume(file)
        points = np.argwhere(theirs.voxels_zyx)
        to_ours = np.linalg.inv(labels.grid.zyx_to_lps) @ theirs.grid.zyx_to_lps
        indices = points @ to_ours[:3, :3].T + to_ours[:3, 3]
        assert np.allclose(indices, indices.round(), atol=0.02)
        values = np.array([0, *(one.value for one in structures)])[theirs.voxels_zyx[tuple(points.T)]]
        found[tuple(indices.round().astype(int).T)] = values
    assert np.array_equal(found, labels.voxels_zyx)
    return [
        one
        for group in json.loads((folder / "s-meta.json").read_text())["segmentAttributes"]
        for one in group
    ]
