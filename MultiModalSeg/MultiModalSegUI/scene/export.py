"""Writes volume nodes to files as the user sees them: in world coordinates, transforms applied."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray
from vtk.util.numpy_support import vtk_to_numpy

from MultiModalSegLib.io.nrrd_header import nrrd_header
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.storage import as_path

from . import geometry, registration, sequences
from .geometry import WorldGrid

_VOXELS_PER_STEP = 8_000_000
_COST_OF_RESAMPLING = 8  # against copying
LABEL_MAP_CLASS = "vtkMRMLLabelMapVolumeNode"


@dataclass(frozen=True)
class Export:
    """A volume as it was when the run began, and the file that it goes to."""

    input_name: str
    node: Any
    path: Path
    grid: WorldGrid
    image: Any
    image_time: int
    resampling: Any = None
    phases: tuple[Any, ...] = ()  # the images of a sequence that is written whole, in place of `image`

    @property
    def node_in_scene(self) -> Any:
        """None if the user has deleted it."""
        return self.node if slicer.mrmlScene.IsNodePresent(self.node) else None

    @property
    def is_stale(self) -> bool:
        if self.phases:
            return list(map(_voxel_time, _images_of_phases(self.node))) != list(map(_voxel_time, self.phases))
        image = self.node.GetImageData()
        return image is None or _voxel_time(image) != self.image_time


def plan_exports(inputs: Mapping[str, Any], folder: Path) -> list[Export]:
    """The first input sets the grid. Voxels are resampled only where a transform demands it.

    A registration that we put on show is left out: the worker gets the scans as before, and registers once.
    """
    for volume in inputs.values():
        _check(volume)
    first = next(iter(inputs.values()))
    first_grid = geometry.own_grid(first)
    target = first_grid or geometry.enclosing_grid(first)
    exports = []
    for number, (name, volume) in enumerate(inputs.items(), start=1):
        # A different transform is the user's own alignment of this scan with the first.
        carrier = registration.carrier_of(volume, first)
        grid = geometry.own_grid(volume, carrier) if first_grid and carrier is first else None
        path = folder / f"scan-{number}.nrrd"  # Names of nodes and inputs need not be valid file names.
        exports.append(_export(name, volume, path, grid, target, carrier))
    return exports


def plan_as_shown(inputs: Mapping[str, Any], folder: Path) -> list[Export]:
    """Each on its own grid, where all its transforms put it, our registration included."""
    exports = []
    for number, (name, volume) in enumerate(inputs.items(), start=1):
        _check(volume)
        grid, path = geometry.own_grid(volume), folder / f"scan-{number}.nrrd"
        exports.append(_export(name, volume, path, grid, grid or geometry.enclosing_grid(volume)))
    return exports


def with_phases(planned: Export) -> Export:
    """All the phases of a sequence's proxy, and not only the one on show."""
    items = sequences.items(planned.node)
    for item in items:
        _check(item)
    forms = {(item.GetImageData().GetDimensions(), item.GetImageData().GetScalarType()) for item in items}
    places = pairwise(map(geometry.ijk_to_local, items))
    require(
        len(forms) <= 1 and all(np.allclose(one, other, atol=1e-3) for one, other in places),
        f"The phases of '{planned.node.GetName()}' differ in their size, place or number type.",
        "Resample them to one grid.",
    )
    return replace(planned, phases=tuple(map(_snapshot, _images_of_phases(planned.node))))


def plan_label_map(volume: Any, path: Path) -> Export:
    _require_image(volume)
    grid = geometry.own_grid(volume)
    return _export("labels", volume, path, grid, grid or geometry.enclosing_grid(volume))


def write_exports(exports: Sequence[Export]) -> Generator[float, None, None]:
    """Yields the fraction done after each slab, so that the caller can let Slicer draw in between."""
    for index, export in enumerate(exports):
        columns, rows, slices = export.grid.size_ijk
        cost = columns * rows * (_COST_OF_RESAMPLING if export.resampling else 1)
        step = max(1, _VOXELS_PER_STEP // cost)
        images = export.phases or (export.image,)
        with export.path.open("wb") as file:
            for phase, start in product(range(len(images)), range(0, slices, step)):
                stop = min(start + step, slices)
                slab = _slab(replace(export, image=images[phase]), start, stop)
                if start == phase == 0:
                    file.write(nrrd_header(export.grid.in_lps(), slab.dtype, len(images)))
                file.write(slab.data)
                yield (index + (phase + stop / slices) / len(images)) / len(exports)


def caveats(exports: Sequence[Export]) -> list[Note]:
    """What the user should know about how the scans went in."""
    resampled = [f"'{e.node.GetName()}' was resampled to apply a transform." for e in exports if e.resampling]
    stale = [f"'{e.node.GetName()}' changed during the run." for e in exports if e.is_stale]
    return [*map(Note, resampled), *(Note(cause, "Run it again.") for cause in stale)]


def _export(
    name: str, volume: Any, path: Path, own: WorldGrid | None, target: WorldGrid, carrier: Any = None
) -> Export:
    resampling = None if own else geometry.grid_to_voxels(target, volume, carrier)
    image, path = _snapshot(volume.GetImageData()), as_path(path, volume.GetName())
    return Export(name, volume, path, own or target, image, _voxel_time(volume.GetImageData()), resampling)


def _snapshot(image: Any) -> Any:
    copy = vtk.vtkImageData()
    copy.ShallowCopy(image)
    return copy


def _images_of_phases(proxy: Any) -> list[Any]:
    return [item.GetImageData() for item in sequences.items(proxy)]


def _require_image(volume: Any) -> None:
    image = volume.GetImageData()
    if image is None or image.GetPointData().GetScalars() is None or image.GetNumberOfPoints() == 0:
        raise InputError(f"'{volume.GetName()}' holds no image. Choose a loaded scan.")


def _check(volume: Any) -> None:
    _require_image(volume)
    if volume.IsA(LABEL_MAP_CLASS) or volume.GetImageData().GetNumberOfScalarComponents() != 1:
        raise InputError(f"'{volume.GetName()}' is a label map or a colour image. Choose a grey-scale scan.")


def _voxel_time(image: Any) -> int:
    return int(image.GetPointData().GetScalars().GetMTime())


def _slab(export: Export, start: int, stop: int) -> NDArray[Any]:
    columns, rows, _ = export.grid.size_ijk
    if export.resampling is None:
        voxels = vtk_to_numpy(export.image.GetPointData().GetScalars())
        return np.asarray(voxels[start * rows * columns : stop * rows * columns])
    reslice = vtk.vtkImageReslice()
    reslice.SetInputData(export.image)
    reslice.SetResliceTransform(export.resampling)
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    reslice.SetOutputExtent(0, columns - 1, 0, rows - 1, start, stop - 1)
    if not export.node.IsA(LABEL_MAP_CLASS):  # Labels take the nearest voxel, and 0 outside.
        reslice.SetOutputScalarType(vtk.VTK_FLOAT)
        reslice.SetInterpolationModeToLinear()
        reslice.SetBackgroundLevel(export.image.GetScalarRange()[0])  # Air, in CT as in MR.
    reslice.Update()
    return np.asarray(vtk_to_numpy(reslice.GetOutput().GetPointData().GetScalars()))
