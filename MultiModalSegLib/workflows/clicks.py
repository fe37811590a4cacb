"""The two halves of `refine` that a panel asks for apart, so that a click need not wait for the scans.

The worker keeps nothing in between: the scans lie prepared in a file, and each click brings its labels.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from MultiModalSegLib.correction.corrector import Corrector
from MultiModalSegLib.correction.exchange import load_surroundings, save_surroundings
from MultiModalSegLib.correction.proposal import warm_up
from MultiModalSegLib.correction.scans import ClickScans
from MultiModalSegLib.data.clicks import Click, OpenedCorrection
from MultiModalSegLib.models.folder import open_model
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.workflows.correction_case import open_case


def open_correction(
    labels: Path, inputs: Mapping[str, Path], model: Path, prepared: Path, reporter: Reporter, **meaning: Any
) -> OpenedCorrection:
    """Prepare the scans into the file `prepared`. Their content is not judged, since they have labels."""
    case = open_case(labels, inputs, model, meaning=meaning, force=True, reporter=reporter)
    scans = ClickScans.of(case.exam, case.model, reporter.part(0.2, 0.9))
    scans.save(prepared)
    warm_up(case.model, scans)
    labelling, task = case.labels.labelling, case.model.spec.task
    meanings = {
        segment.identifier: match.structure
        for segment, match in zip(labelling.segments.segments, labelling.reading.matches, strict=True)
        if match.structure and task.values(match.structure)
    }
    view_mm = Corrector(case.model, scans).view_mm
    return OpenedCorrection(meanings, case.undivided, view_mm)


def apply_click(
    surroundings: Path,
    model: Path,
    prepared: Path,
    undivided: bool,
    click: Click,
    earlier: Sequence[Click],
    reporter: Reporter,
) -> int:
    """Correct the labels in the file `surroundings`, and return how many voxels changed."""
    labels, painted = load_surroundings(surroundings)
    corrector = Corrector(open_model(model), ClickScans.load(prepared), undivided)
    changed = corrector.apply(labels, click, earlier, painted)
    save_surroundings(surroundings, labels, painted)
    return changed
