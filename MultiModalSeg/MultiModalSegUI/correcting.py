"""The jobs that correct a result: one prepares its scans, and then there is one for each click."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from MultiModalSegLib.cli.requests import ClickRequest, OpenCorrectionRequest
from MultiModalSegLib.correction.exchange import load_surroundings, save_surroundings
from MultiModalSegLib.correction.reach import box_near, clicked_voxels
from MultiModalSegLib.data.clicks import Click, OpenedCorrection
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.click_models import click_model_for
from MultiModalSegLib.spatial.grids import spanning

from .measuring import meaning_arguments
from .runner import Plan
from .runtime.scratch import make_scratch_folder, remove_scratch_folder
from .runtime.worker import Outcome
from .scene import geometry
from .scene.correct.history import History
from .scene.correct.label_values import LabelValues
from .scene.correct.painting import Painting
from .scene.result import Result


@dataclass(frozen=True)
class Change:
    """What one click did."""

    ml: float
    on_painting: bool


class Correction:
    """The work on one segmentation node. It lasts as long as the node, or until the module is closed."""

    def __init__(self, result: Result) -> None:
        self.history: History | None = None
        self.opened: OpenedCorrection | None = None
        self._folder: Path | None = None
        self._state: object = None
        self._scan = _scan_of(result)
        keys = result.node.GetSegmentation().GetSegmentIDs()
        if result.knows_task:  # Painting can be told from the model's work only if that is known first.
            self._follow(LabelValues(result.node, result.task, {k: k for k in keys if result.task.values(k)}))

    def forget_other_phase(self, result: Result) -> None:
        """In a sequence the same nodes take on another phase's voxels, to which the history is strange."""
        (scan, time), self._scan = self._scan, _scan_of(result)
        if self.history and scan is self._scan[0] and time != self._scan[1]:
            self.history.painting.forget()
            self.history = None

    def is_open(self, result: Result) -> bool:
        """Not if the scans, the segments or their places have changed since they were prepared."""
        return bool(
            self._folder
            and self._prepared.exists()
            and self.history
            and self.history.painting.still_fits
            and self._state == _state_of(result)
        )

    def close(self) -> None:
        """Delete the prepared scans."""
        if self._folder:
            remove_scratch_folder(self._folder)
        self._folder = None

    def open_plan(self, result: Result, folder: Path) -> Plan:
        require(result.scans, "The scans of this segmentation are not in the scene.", "Load and choose them.")
        LabelValues(result.node, result.task, {}).lattice()
        self.close()
        self._model, self._folder = click_model_for(result.task).folder.resolve(), make_scratch_folder()
        scans, labels, state = result.plan_scans(folder), result.plan_labels(folder), _state_of(result)
        meaning = meaning_arguments(result)
        inputs = {scan.input_name: scan.path for scan in scans}
        request = OpenCorrectionRequest(
            labels.path,
            inputs,
            self._model,
            self._prepared,
            meaning.get("convention"),
            meaning.get("match", {}),
            meaning.get("absent", ()),
        )

        def load(outcome: Outcome) -> None:
            self.opened = opened = outcome.value
            self._follow(LabelValues(result.node, result.task, opened.meanings, opened.undivided))
            in_world = scans[0].grid.in_lps()
            self._scan_grid = Grid(in_world.shape_zyx, np.linalg.solve(to_world(result), in_world.zyx_to_lps))
            self._state = state

        return Plan(request, load, scans, [labels])

    def click_plan(self, result: Result, click: Click, folder: Path) -> Plan:
        """The plan changes the node, and loads a `Change`."""
        assert self.history and self.opened
        history, values, matrix = self.history, self.history.painting.values, to_world(result)
        whole = spanning(values.lattice() or self._scan_grid, self._scan_grid)
        in_world = Grid(whole.shape_zyx, matrix @ whole.zyx_to_lps)
        voxels = clicked_voxels(click, in_world)
        box = box_near(voxels, in_world, self.opened.view_mm)
        before, file = values.read(whole.cropped(box)), folder / "surroundings.npz"
        painted = history.painting.within(before) | values.foreign(before.grid)
        save_surroundings(file, Volume(before.voxels_zyx, in_world.cropped(box)), painted)
        request = ClickRequest(
            file, self._model, self._prepared, self.opened.undivided, click, history.clicks
        )

        def load(outcome: Outcome) -> Change:
            require(self.is_open(result), "The segmentation changed meanwhile.", "Click again.")
            count = history.add(click, before, load_surroundings(file)[0].voxels_zyx)
            self._state = _state_of(result)  # It may have gained a segment.
            on_painting = painted[*(voxels - [part.start for part in box]).T].any()
            return Change(count * in_world.voxel_ml, bool(on_painting))

        return Plan(request, load)

    @property
    def _prepared(self) -> Path:
        assert self._folder
        return self._folder / "scans.npz"

    def _follow(self, values: LabelValues) -> None:
        """Keep the history, unless the voxels or the meaning of a segment have changed under it."""
        painting = self.history and self.history.painting
        known = painting.values.meanings if painting else {}
        same = all(values.meanings.get(key, name) == name for key, name in known.items())
        if painting and same and painting.still_fits and painting.values.task == values.task:
            painting.values = values
        else:
            self.history = History(Painting(values))


def to_world(result: Result) -> np.ndarray:
    """From the node's own coordinates, in LPS."""
    matrix = geometry.local_to_world(result.node)
    if matrix is None:
        name = result.node.GetName()
        raise InputError(f"'{name}' lies under a transform that bends it.", "Harden the transform first.")
    return geometry.flipped_transform(matrix)


def _scan_of(result: Result) -> tuple[Any, int]:
    image = result.scan and result.scan.GetImageData()
    voxels = image and image.GetPointData().GetScalars()
    return result.scan, 0 if voxels is None else voxels.GetMTime()


def _state_of(result: Result) -> object:
    segments = result.node.GetSegmentation()
    return (
        [(s.input_name, s.node, s.image_time, s.grid.ijk_to_ras.tolist()) for s in result.plan_scans(Path())],
        [(key, segments.GetSegment(key).GetName()) for key in segments.GetSegmentIDs()],
        to_world(result).tolist(),
        meaning_arguments(result),
    )
