"""Segment one case or a cohort, from files or images to files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.datasets.read_ahead import ReadAhead
from MultiModalSegLib.distributed import join_processes
from MultiModalSegLib.inference.open_exam import LastExam, OpenExam
from MultiModalSegLib.io.formats import PROBABILITIES, UNCERTAINTY, ending_of, is_nifti
from MultiModalSegLib.io.results import check_output_name, is_seg, refuse_to_replace_foreign
from MultiModalSegLib.messages import Failure, notes_of, require
from MultiModalSegLib.models.catalogue import default_model
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.suitability import has_uncertainty, in_fixed_order, require_mirroring
from MultiModalSegLib.process import collector_paused
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.reports.page import Pictures
from MultiModalSegLib.storage import PathLike, refuse_to_replace
from MultiModalSegLib.workflows.cohort_sheets import with_sheets
from MultiModalSegLib.workflows.cohorts import CaseList, selected
from MultiModalSegLib.workflows.given_images import Given, given_image, given_scans
from MultiModalSegLib.workflows.inputs import Inputs, find_models, task_and_cases, task_of
from MultiModalSegLib.workflows.registered_scans import registered_folder
from MultiModalSegLib.workflows.results import SegmentedCase, SegmentResult


def segment(
    inputs: Inputs | Given,
    output: PathLike | None = None,
    *,
    model: PathLike | Sequence[PathLike] = (),
    task: str | None = None,
    device: str = "auto",
    modality: str | None = None,
    order: str | Sequence[str] = (),
    series: Mapping[str, str | int] | None = None,
    file_format: str = "nii.gz",
    cases: CaseList | None = None,
    mask: PathLike | Given = None,
    save_mask: PathLike | None = None,
    save_uncertainty: PathLike | None = None,
    save_probabilities: PathLike | None = None,
    save_registered: PathLike | None = None,
    roi_lps_mm: Sequence[float] | None = None,
    mirror: bool = False,
    force: bool = False,
    keep: bool = True,
    reporter: Reporter = SILENT,
    last_exam: LastExam | None = None,
) -> SegmentResult:
    """Segment one case or a cohort. Under torchrun, the processes share out a cohort's cases.

    Args:
        inputs: One case's files by input name, such as "flair" or "ct", or a folder or table of cases.
            A SimpleITK or nibabel image may stand for any file.
        output: A file for one case, or a folder, which gets `<case>.<file_format>` for each. A cohort also
            leaves `measures.csv` and `contact-sheet.html` there.
        model: A name or a folder, or several for an ensemble; by default, the task's bundled model.
        task: "brain" or "heart"; by default, the model or the scans decide.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        modality: "ct" or "mr", for single scans whose names do not say.
        order: The inputs in a 4D file, or in files that end in _0000, _0001 and so on.
        series: DICOM series by input, each by its number or description, as in {"t1ce": 7}.
        cases: The cases to segment: names, or a file of them. By default all are segmented.
        mask, save_mask: For one case, your own brain mask, and a file for the mask that was used.
        save_uncertainty: A file or folder like `output`, for a map of how far the answers disagree.
        save_probabilities: Likewise, for a 4D NIfTI file with a volume for each class or region.
        save_registered: A folder for the scans on the result's grid, and the transforms that put them there.
        roi_lps_mm: For one case, two opposite corners (x, y, z, x, y, z) of a box that limits the work.
        mirror: Average the answers for the scan's mirror images too, which takes up to eight times as long.
        force: Skip the checks that judge the scans' content.
        keep: Keep a single case's `image`, `probabilities` and picture in the result.
        reporter: Receives progress and notices.
        last_exam: Keeps the work on these scans for the next call that is given the same object.

    Returns:
        A `SegmentResult`: each case's inputs, volumes and notes, the failures that a cohort went on past,
        and `to_look_at`, which gathers the failures and warnings by case. Its `rows` are the measures.

    Raises:
        InputError: For anything that the user can mend. Its `notes` give each cause and remedy.

    Example:
        >>> segment({"t1ce": "T1c.nii.gz", "flair": "FLAIR.nii.gz"}, "tumour.seg.nrrd").cases[0].volumes
    """
    inputs, mask = given_scans(inputs), None if mask is None else given_image(mask, "mask")
    models = find_models(model)
    chosen, found = task_and_cases(
        inputs, task_of(models, task), modality, order, series, reporter, settle=False
    )
    wanted = set(selected([case.name for case in found], cases, reporter))
    todo = [replace(case, trusted=force, mask=mask) for case in found if case.name in wanted]
    models = in_fixed_order(models) or [default_model(chosen)]
    if mirror:
        require_mirroring(models)
    if mask or save_mask:
        from MultiModalSegLib.workflows.segment_case import mask_task

        mask_task(models, "mask" if mask else "save_mask")  # refuses models that use none
    require(
        len(todo) == 1 or (not mask and not save_mask and roi_lps_mm is None),
        f"A mask or a region of interest belongs to one case, but {inputs} holds {len(todo)}.",
    )
    outputs = _output_files(todo, output, file_format)
    corners, mask_file = _corners(roi_lps_mm), _mask_file(save_mask, todo, outputs)
    maps = _uncertainty_files(save_uncertainty, todo, models, [*outputs, mask_file])
    probabilities = _probability_files(save_probabilities, todo, [*outputs, mask_file, *maps.values()])
    registered = registered_folder(save_registered, chosen)
    pictures: dict[str, Pictures] = {}
    processes = join_processes()
    head_start = None if last_exam else declaration_of(chosen).function("head_start")  # it may know the scans
    with ReadAhead(processes.share(todo), chosen, head_start) as reading:
        with collector_paused():  # torch loads while the first case is read
            from MultiModalSegLib.inference.devices import choose_device
            from MultiModalSegLib.workflows.segment_case import SegmentSettings, segment_case
        where = choose_device(processes.device_name(device), reporter)
        opened = last_exam.open if last_exam else OpenExam
        settings = SegmentSettings(
            models,
            where,
            lambda case: opened(reading.take(case)),
            corners,
            mask_file,
            maps,
            mirror,
            registered,
            pictures if len(todo) > 1 else None,
            probabilities,
            keep and len(todo) == 1,
        )
        if len(todo) == 1:
            return SegmentResult(
                (processes.on_leader(lambda: segment_case(todo[0], outputs[0], settings, reporter)),), ()
            )

        def attempt(index: int) -> SegmentedCase | Failure:
            case, end = todo[index], min(index + processes.size, len(todo))
            share = reporter.part(index / len(todo), end / len(todo), f"{case.name}: ")
            try:
                return segment_case(case, outputs[index], settings, share).without_labels()
            except Exception as error:
                return Failure(case.name, notes_of(error))

        outcomes = processes.map(attempt, range(len(todo)))
    result = SegmentResult(
        tuple(one for one in outcomes if isinstance(one, SegmentedCase)),
        tuple(one for one in outcomes if isinstance(one, Failure)),
    )
    shares, folder = processes.on_all(lambda: pictures), Path(output or "")
    gathered = {
        case.case: share[case.case] for case in result.cases for share in shares if case.case in share
    }
    return processes.on_leader(lambda: with_sheets(result, gathered, folder, chosen, reporter))


def _output_files(
    cases: Sequence[Case], output: PathLike | None, file_format: str, kind: str = ""
) -> Sequence[Path | None]:
    if output is None:
        require(len(cases) == 1, "A cohort needs an output folder.")
        return [None]
    path = Path(output)
    if ending_of(path.name) or (path.suffix[1:].isalpha() and not path.is_dir()):
        require(len(cases) == 1, f"There are {len(cases)} cases, so the output {path} must be a folder.")
        files = [path]
    else:
        require(not path.is_file(), f"The output {path} is a file, not a folder.", "Choose another name.")
        ending = f"{kind and '_'}{kind}.{file_format.lstrip('.')}"
        files = [path / f"{case.name}{ending}" for case in cases]
    _check_outputs(files, cases, kind)
    return files


def _check_outputs(files: Sequence[Path], cases: Sequence[Case], kind: str = "") -> None:
    refuse_to_replace(files, [file for case in cases for file in replace(case, labels=None).files])
    for file in files:
        check_output_name(file)
        refuse_to_replace_foreign(file, kind)


def _corners(roi_lps_mm: Sequence[float] | None) -> np.ndarray | None:
    if roi_lps_mm is None:
        return None
    require(len(roi_lps_mm) == 6 and np.isfinite(roi_lps_mm).all(), "A region of interest is six numbers.")
    return np.array(list(product(*zip(roi_lps_mm[:3], roi_lps_mm[3:], strict=True))))


def _mask_file(name: PathLike | None, cases: Sequence[Case], outputs: Sequence[Path | None]) -> Path | None:
    if name is None:
        return None
    path = Path(name)
    require(not outputs[0] or path.resolve() != outputs[0].resolve(), "The mask needs a file of its own.")
    _check_outputs([path], cases)
    return path


def _uncertainty_files(
    name: PathLike | None, cases: Sequence[Case], models: Sequence[Model], taken: Sequence[Path | None]
) -> dict[str, Path]:
    if name is None:
        return {}
    require(
        has_uncertainty(models),
        f"Uncertainty is the disagreement of several answers, but {models[0].name} is one network, "
        "which was not trained on mirror images.",
        "Add a model.",
    )
    files = [path for path in _output_files(cases, name, "nii.gz", UNCERTAINTY) if path]
    require(
        not is_seg(files[0]) and ending_of(files[0].name) != ".seg.nrrd",
        f"The uncertainty map is no segmentation, so it cannot be {name}.",
        "Use .nii.gz or .nrrd.",
    )
    _require_own_files(files, taken, "uncertainty map")
    return {case.name: path for case, path in zip(cases, files, strict=True)}


def _probability_files(
    name: PathLike | None, cases: Sequence[Case], taken: Sequence[Path | None]
) -> dict[str, Path]:
    if name is None:
        return {}
    files = [path for path in _output_files(cases, name, "nii.gz", PROBABILITIES) if path]
    require(is_nifti(files[0]), f"Probabilities are written as NIfTI, so not as {name}.", "Use .nii.gz.")
    _require_own_files(files, taken, "probability map")
    return {case.name: path for case, path in zip(cases, files, strict=True)}


def _require_own_files(files: Sequence[Path], taken: Sequence[Path | None], what: str) -> None:
    require(
        not {path.resolve() for path in files} & {path.resolve() for path in taken if path},
        f"The {what} needs a file of its own.",
    )
