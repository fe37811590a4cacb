"""DICOM series for tests, written with pydicom alone."""

import numpy as np
import pydicom
from pydicom import uid
from scipy.spatial.transform import Rotation

from MultiModalSegLib.data.volume import Grid, Volume

T1 = {"ScanningSequence": "SE", "EchoTime": 12, "RepetitionTime": 500}
T2 = {"ScanningSequence": "SE", "EchoTime": 100, "RepetitionTime": 4500}
FLAIR = {"ScanningSequence": ["SE", "IR"], "EchoTime": 120, "RepetitionTime": 9000, "InversionTime": 2500}


def noise(seed=0, shape_zyx=(8, 10, 12)):
    """Oblique, with three different spacings."""
    matrix = np.eye(4)
    turn = Rotation.from_euler("xyz", (12, -20, 31), degrees=True).as_matrix()
    matrix[:3, :3] = turn @ Grid.upright(shape_zyx, (2.5, 0.8, 1.1)).zyx_to_lps[:3, :3]
    matrix[:3, 3] = -31.5, 12.25, 80
    voxels = np.random.default_rng(seed).integers(0, 2000, shape_zyx).astype(np.int16)
    return Volume(voxels, Grid(shape_zyx, matrix))


def decimals(values):
    return [f"{value:.6f}" for value in values]


def slices_of(volume, number=1, description="", study="1.2.3", **tags):
    grid, datasets = volume.grid, []
    axes = (grid.zyx_to_lps[:3, :3] / grid.spacing_zyx_mm).T
    for index, plane in enumerate(volume.voxels_zyx):
        one = pydicom.Dataset()
        one.file_meta = pydicom.FileMetaDataset()
        one.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        one.SOPClassUID = uid.CTImageStorage if tags.get("Modality") == "CT" else uid.MRImageStorage
        one.set_pixel_data(np.ascontiguousarray(plane, np.int16), "MONOCHROME2", 16)
        one.SpecificCharacterSet, one.PatientName, one.PatientID = "ISO_IR 100", "Prüf^Körper", "P0042"
        one.Modality, one.ImageType = "MR", ["ORIGINAL", "PRIMARY", "M"]
        one.StudyInstanceUID, one.FrameOfReferenceUID = study, f"{study}.999"
        one.SeriesInstanceUID, one.SeriesNumber, one.SeriesDescription = (
            f"{study}.{number}",
            number,
            description,
        )
        one.InstanceNumber = index * 5 % 7  # no guide to the order
        one.SliceThickness, one.PixelSpacing = 9, decimals(grid.spacing_zyx_mm[1:])  # nor this to the spacing
        one.ImageOrientationPatient = decimals([*axes[2], *axes[1]])
        one.ImagePositionPatient = decimals(grid.to_lps_mm(np.array([index, 0, 0])))
        one.update(tags)
        datasets.append(one)
    return datasets


def save(datasets, folder):
    """Under names that have no ending and say nothing of the order."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"I{one.SOPInstanceUID[-12:]}" for one in datasets]
    for one, path in zip(datasets, paths, strict=True):
        one.save_as(path, enforce_file_format=True)
    return paths


def write_series(volume, folder, *arguments, **tags):
    return save(slices_of(volume, *arguments, **tags), folder)
