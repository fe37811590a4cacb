"""Correct a segmentation by clicks, from files to a file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.correction.reach import among, clickable_names, clicked_voxels, touched_voxels
from MultiModalSegLib.data.clicks import Click
from MultiModalSegLib.data.task import Structure
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.io.images import require_within_limit
from MultiModalSegLib.io.results import (
    check_output_name,
    is_seg,
    labels_image,
    refuse_to_replace_foreign,
    seg_source,
    write_labels,
)
from MultiModalSegLib.labels.assignment import require_structure
from MultiModalSegLib.measures.volumes import StructureVolume, structure_volumes
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.process import collector_paused
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.spatial.grids import offset_in, spanning
from MultiModalSegLib.spatial.resampling import labels_on
from MultiModalSegLib.storage import PathLike, refuse_to_replace
from MultiModalSegLib.workflows.correction_case import CorrectionCase, open_case
from MultiModalSegLib.workflows.given_images import Given, given_labels, given_scans
from MultiModalSegLib.workflows.inputs import Inputs


@dataclass(frozen=True)
class RefineResult:
    output: Path | None
    model: str
    changed_ml: tuple[float, ...]  # by each click
    before: tuple[StructureVolume, ...]
    volumes: tuple[StructureVolume, ...]
    notes: tuple[Note, ...]
    labels: np.ndarray | None = field(repr=False)  # in the task's values, indexed z, y, x as SimpleITK does
    image: sitk.Image | None = field(default=None, repr=False)  # the same, with their grid


def refine(
    labels: PathLike | Given,
    inputs: Inputs | Given,
    clicks: Iterable[Click | Sequence[object]],
    output: PathLike | None = None,
    *,
    model: PathLike | None = None,
    task: str | None = None,
    convention: str | Sequence[str] | None = None,
    match: Mapping[str, str] | None = None,
    absent: str | Sequence[str] = (),
    modality: str | None = None,
    order: str | Sequence[str] = (),
    series: Mapping[str, str | int] | None = None,
    force: bool = False,
    reporter: Reporter = SILENT,
) -> RefineResult:
    """Correct one case's labels with clicks, in order. It runs on the CPU.

    Args:
        labels: Any labels that `evaluate` takes, with its `convention`, `match` and `absent`.
        inputs: The case's scans, as `segment` takes them, with its `modality`, `order` and `series`.
        clicks: Each is ("add" or "remove", a structure or region, (x, y, z) in LPS mm). Further places
            make it a scribble through them.
        output: A file for the corrected labels, which are in the task's own values.
        model: A click model's name or folder; by default, the catalogue's for the task.
        task: "brain" or "heart"; by default, the labels or the scans decide.
        force: Skip the checks that judge the scans' content.
        reporter: Receives progress and notices.

    Returns:
        A `RefineResult`: the `labels`, what each click changed, and the volumes before and after.

    Raises:
        InputError: For anything that the user can mend. Its `notes` give each cause and remedy.

    Example:
        >>> refine("tumour.nii.gz", "case1", [("add", "TC", (-101, 92, 80))], "corrected.nii.gz").volumes
    """
    asked = [Click.of(click) for click in clicks]
    require(asked, "No click was given.", "Give at least one.", option="add", example="STRUCTURE X Y Z")
    target = None if output is None else Path(output)
    if target:
        check_output_name(target)
        refuse_to_replace_foreign(target)
    meaning = {"convention": convention, "match": match, "absent": absent}
    labels, inputs = given_labels(labels, "labels"), given_scans(inputs)
    case = open_case(labels, inputs, model, task, meaning, modality, order, series, force, reporter)
    if target:
        refuse_to_replace([target], replace(case.case, labels=None).files)
        if is_seg(target):
            seg_source(target, case.source)
    asked = [_checked(click, case) for click in asked]
    volume, own_task = _with_room(case, asked, bool(target and is_seg(target))), case.model.spec.task
    for click in asked:
        clicked_voxels(click, volume.grid)
    before = structure_volumes(volume, own_task, case.labels.structures)
    with collector_paused():
        from MultiModalSegLib.correction.corrector import Corrector
        from MultiModalSegLib.correction.scans import ClickScans
    corrector = Corrector(
        case.model, ClickScans.of(case.exam, case.model, reporter.part(0.2, 0.7)), case.undivided
    )
    changed_ml = []
    for number, click in enumerate(asked):
        reporter.progress("Correcting", 0.7 + 0.2 * number / len(asked))
        changed_ml.append(corrector.apply(volume, click, asked[:number]) * volume.grid.voxel_ml)
    structures, notes = _structures(case, volume), list(case.notes)
    if target:
        reporter.progress("Saving", 0.9)
        scan = case.source if is_seg(target) or volume.grid.matches(case.exam.grid) else case.labels_file
        notes += write_labels(
            volume,
            target,
            own_task,
            structures,
            case.labels.provenance.algorithm,
            scan,
            "corrected",
            case.labels.remarks,
        )
    volumes = structure_volumes(volume, own_task, structures)
    provenance = replace(case.labels.provenance, state="corrected")
    image = labels_image(volume, own_task, structures, provenance, case.labels.remarks)
    return RefineResult(
        target, case.model.name, tuple(changed_ml), before, volumes, tuple(notes), volume.voxels_zyx, image
    )


def _checked(click: Click, case: CorrectionCase) -> Click:
    """The click, with the task's own name for its structure."""
    task = case.model.spec.task
    name = require_structure(click.structure, task)
    if task.undivided and name == task.undivided.structure.name:
        name = task.undivided.region
    if name not in (names := clickable_names(task, case.undivided)):
        raise InputError(
            f"These labels do not tell {name} from the rest, so it cannot be corrected alone.",
            f"Click on {' or '.join(names)}.",
            code="undivided",
        )
    return replace(click, structure=name)


def _with_room(case: CorrectionCase, clicks: Sequence[Click], on_scan: bool) -> Volume:
    """A copy of the labels. Those that were cut down to their segments grow to the size of the scan."""
    volume, scan = case.labels.volume, case.exam.grid
    grid = volume.grid
    if on_scan:
        grid = scan
    elif (
        case.labels.labelling.segments.from_slicer
        or offset_in(volume.upright().grid, case.exam.first.grid) is not None
        or not all(len(touched_voxels(click, grid)) for click in clicks)
    ):
        grid = spanning(grid, case.exam.first.grid)
        require_within_limit(int(np.prod(grid.shape_zyx)), case.labels_file)
    return Volume(labels_on(volume, grid), grid)


def _structures(case: CorrectionCase, volume: Volume) -> tuple[Structure, ...]:
    """Those that the labels spoke of, and any that a click has added."""
    task, earlier = case.model.spec.task, {structure.name for structure in case.labels.structures}
    if case.undivided and task.undivided:
        earlier = earlier - set(task.parts(task.undivided.region)) | {task.undivided.structure.name}
    return tuple(
        s for s in task.written_structures if s.name in earlier or among(volume.voxels_zyx, [s.value]).any()
    )
