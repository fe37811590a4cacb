"""An exam as a click model sees it. This is made once, and serves every click."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.inference.devices import CPU
from MultiModalSegLib.inference.intake import intake_for
from MultiModalSegLib.inference.preprocessing import preprocess
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.suitability import require_suitable
from MultiModalSegLib.progress import Reporter


@dataclass(frozen=True, eq=False)
class ClickScans:
    images: np.ndarray  # (inputs of the stream, z, y, x), aligned and scaled; a missing input is all 0
    grid: Grid
    stream: int

    @staticmethod
    def of(exam: Exam, model: Model, reporter: Reporter) -> "ClickScans":
        """On the CPU, as every step of a correction is, so that the voxels do not depend on a device."""
        spec = model.spec
        require_suitable(model, exam.scans)
        prepared = preprocess(intake_for([spec])(exam, CPU, reporter), spec.task, spec.preprocessing)
        return ClickScans(prepared.images.numpy(), prepared.grid, prepared.stream)

    def save(self, path: Path) -> None:
        np.savez(path, images=self.images, zyx_to_lps=self.grid.zyx_to_lps, stream=self.stream)

    @staticmethod
    def load(path: Path) -> "ClickScans":
        with np.load(path) as stored:
            images = stored["images"]
            return ClickScans(images, Grid(images.shape[1:], stored["zyx_to_lps"]), int(stored["stream"]))
