"""Saves what a `segment` command read and wrote as a scene that opens on the result."""

from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import slicer

from MultiModalSegLib import __version__
from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.commands.segment import add_arguments
from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.reading import read_scans
from MultiModalSegLib.io.formats import stem_of
from MultiModalSegLib.io.images import read_labels, write_volume
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.storage import whole_or_nothing
from MultiModalSegLib.workflows.inputs import task_and_cases

from . import results, views
from .choices import Choices, InputChoices

_SINGLE_FILE_WITH_AUTO_CONTRAST = 4 | 8  # vtkSlicerVolumesLogic::LoadingOptions


def save_results_as_scene(
    target: Path, arguments: Sequence[str], reports: Sequence[Mapping[str, Any]], choices: Choices
) -> None:
    if reports[0]["output"].lower().endswith(".dcm"):
        raise InputError(
            "The DICOM SEG was written, but --save-scene needs another format, such as .seg.nrrd."
        )
    parser = ArgumentParser()
    add_arguments(parser)
    parsed = parser.parse_args(arguments)
    task = find_model((parsed.model or reports[0]["models"])[0]).spec.task
    series = options.reading(parsed)["series"]
    _, found = task_and_cases(options.inputs(parsed), task, parsed.modality, parsed.order or (), series)
    cases = {case.name: case for case in found}
    with whole_or_nothing(target) as draft:
        for report in reports:
            volumes = _load_scans(cases[report["case"]], task, draft.parent)
            file = _as_segmentation_file(report, task, draft.parent)
            segmentation = results.add_result(file, f"{report['case']} {task.title}", report)
            results.attach(segmentation, volumes[report["grid_input"]])
        views.add_slice_views_if_none(volumes[report["grid_input"]])
        results.show_result(segmentation, volumes[report["grid_input"]], report["centre_lps_mm"])
        choices.set_text("Task", to=task.name)
        choices.set_reference("Result", to=segmentation)
        InputChoices(choices, task).use(volumes, picked=True)
        if not slicer.mrmlScene.WriteToMRB(str(draft)):
            raise OSError("Slicer could not save the scene")


def _load_scans(case: Case, task: Task, scratch: Path) -> dict[str, Any]:
    """Through the library's reader, so the scene shows the very series and volumes that were segmented."""
    volumes = {}
    for name, scan in read_scans(case, task, list(case.scans)).items():
        path = case.scans[name]
        alone = name not in case.series and list(case.scans.values()).count(path) == 1
        write_volume(scan.volume, scratch / f"{name}.nrrd")
        volumes[name] = slicer.modules.volumes.logic().AddArchetypeVolume(
            str(scratch / f"{name}.nrrd"),
            stem_of(path.name) if alone else f"{case.name} {name}",
            _SINGLE_FILE_WITH_AUTO_CONTRAST,
        )
    return volumes


def _as_segmentation_file(report: Mapping[str, Any], task: Task, folder: Path) -> Path:
    """Whatever the output's format, only a .seg.nrrd brings names, colours and terms into the scene."""
    looked_for = {row["structure"] for row in report["volumes"]}
    structures = [structure for structure in task.written_structures if structure.name in looked_for]
    algorithm = f"MultiModalSeg {__version__} ({' + '.join(report['models'])})"
    file = folder / "result.seg.nrrd"
    write_labels(read_labels(Path(report["output"]))[0], file, task, structures, algorithm)
    return file
