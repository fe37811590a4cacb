"""The real cine series among the test scans, and its experts' figures."""

import tarfile

import numpy as np
import pydicom


def unpack(shared_data, folder):
    """Returns the folder of the DICOM files."""
    with tarfile.open(shared_data / "originals" / "cine_dicom.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "SCD0000301"


def expert_volumes_ml(series):
    """The left ventricle's at end-diastole and at end-systole: its contours' areas times the spacing."""
    by_time = {}
    for contour in (series.parent / "contours").glob("*-icontour-*"):
        image = pydicom.dcmread(series / f"{int(contour.name.split('-')[2])}.dcm", stop_before_pixels=True)
        x, y = np.loadtxt(contour).T
        pixels = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
        ml = pixels * np.prod(image.PixelSpacing) * image.SpacingBetweenSlices / 1000
        by_time[image.TriggerTime] = by_time.get(image.TriggerTime, 0) + ml
    return sorted(by_time.values(), reverse=True)


def roughness(curve_ml):
    """How far a phase lies from the mean of its two neighbours at most, as a share of the curve's range."""
    curve = np.array(curve_ml)
    return np.abs(curve - (np.roll(curve, 1) + np.roll(curve, -1)) / 2).max() / np.ptp(curve)
