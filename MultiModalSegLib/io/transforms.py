"""ITK's transform files, which Slicer reads."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.io.quiet import quiet_libraries
from MultiModalSegLib.spatial.itk import matrix_of, transform_of
from MultiModalSegLib.spatial.movement import Movement
from MultiModalSegLib.storage import whole_or_nothing


def write_transform(movement: Movement, path: Path) -> None:
    """In Slicer, it carries the scan that moved onto the one that it was registered to."""
    with whole_or_nothing(path) as draft:
        try:
            with quiet_libraries():
                sitk.WriteTransform(transform_of(np.array(movement.matrix)), str(draft))
                written = sitk.ReadTransform(str(draft))  # ITK reports nothing when the disk is full
        except RuntimeError as error:
            raise OSError(str(error).strip().splitlines()[-1]) from error
        if not np.allclose(matrix_of(written), movement.matrix):
            raise OSError("it did not reach the disk whole")
