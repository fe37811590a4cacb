"""Segment a synthetic head, to show that an installation works."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.reports.overlay import overlay_figure
from MultiModalSegLib.spatial.itk import to_image
from MultiModalSegLib.storage import PathLike, whole_or_nothing
from MultiModalSegLib.tasks.brain.phantom import TASK, synthetic_head
from MultiModalSegLib.workflows.results import SegmentedCase
from MultiModalSegLib.workflows.segment import segment


@dataclass(frozen=True)
class Demo:
    case: SegmentedCase
    dice: dict[str, float]  # against the tumour that was drawn
    overlay: Path


def synthetic_images() -> tuple[dict[str, sitk.Image], sitk.Image]:
    """The synthetic head's four sequences by input name, and its tumour in the brain task's values."""
    scans, truth = synthetic_head()
    return {name: to_image(scan) for name, scan in scans.items()}, to_image(truth)


def demo(output: PathLike, device: str = "auto", reporter: Reporter = SILENT) -> Demo:
    folder, task = Path(output), TASK
    reporter.progress("Making a synthetic head", 0)
    scans, truth = synthetic_head()
    files = {name: folder / "scans" / f"synthetic_{name}.nii.gz" for name in scans}
    for name, path in files.items():
        write_volume(scans[name], path)
    as_brats = np.array([0, 1, 2, 4], np.uint8)[truth.voxels_zyx]  # values that fit only one convention
    write_volume(Volume(as_brats, truth.grid), folder / "scans" / "synthetic_seg.nii.gz")
    result = segment(files, folder / "synthetic.nii.gz", device=device, reporter=reporter.part(0.4, 0.9))
    scores = {
        name: dice(np.isin(result.labels, task.values(name)), np.isin(truth.voxels_zyx, task.values(name)))
        for name in task.scored_names
    }
    reporter.progress("Drawing", 0.9)
    title = "Synthetic head, not a patient: the bundled model's result on T1 with contrast"
    figure = overlay_figure(scans["t1ce"], Volume(result.labels, truth.grid), task.structures, title)
    overlay = folder / "synthetic_overlay.png"
    with whole_or_nothing(overlay) as draft:
        figure.savefig(draft)
    return Demo(result.cases[0], scores, overlay)
