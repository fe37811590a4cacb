"""Saves what a `segment` command read and wrote as a scene that opens on the result."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import slicer

from MultiModalSegLib import __version__
from MultiModalSegLib.cli.commands.segment import add_arguments
from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.cases import find_cases
from MultiModalSegLib.imaging.files import read_labels
from MultiModalSegLib.imaging.label_files import write_labels
from MultiModalSegLib.imaging.naming import stem_of
from MultiModalSegLib.imaging.tasks import Task
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.storage import whole_or_nothing

from . import results
from .choices import Choices, InputChoices

_SINGLE_FILE_WITH_AUTO_CONTRAST = 4 | 8  # vtkSlicerVolumesLogic::LoadingOptions


def save_results_as_scene(
    target: Path, arguments: Sequence[str], reports: Sequence[Mapping[str, Any]], choices: Choices
) -> None:
    parser = ArgumentParser()
    add_arguments(parser)
    parsed = parser.parse_args(arguments)
    task = find_model((parsed.model or reports[0]["models"])[0]).spec.task
    scans = _scans_by_case(parsed, task, reports[0]["case"])
    with whole_or_nothing(target) as draft:
        for report in reports:
            volumes = {name: _load_scan(path) for name, path in scans[report["case"]].items()}
            file = _as_segmentation_file(report, task, draft.parent)
            segmentation = results.add_result(file, f"{report['case']} {task.title}", report)
            results.attach(segmentation, volumes[report["grid_input"]])
        results.show_result(segmentation, volumes[report["grid_input"]], report["centre_lps_mm"])
        choices.set_text("Task", to=task.name)
        choices.set_reference("Result", to=segmentation)
        InputChoices(choices, task).use(volumes, picked=True)
        if not slicer.mrmlScene.WriteToMRB(str(draft)):
            raise OSError("Slicer could not save the scene")


def _scans_by_case(parsed: Namespace, task: Task, only_case: str) -> dict[str, dict[str, Path]]:
    if parsed.folder:
        return {case.name: case.scans for case in find_cases(Path(parsed.folder), task, parsed.modality)}
    own = {name.lower(): name for name in task.input_names}
    given = (text.split("=", 1) for text in parsed.input)
    return {only_case: {own[name.lower()]: Path(path) for name, path in given}}


def _load_scan(path: Path) -> Any:
    load = slicer.modules.volumes.logic().AddArchetypeVolume
    volume = load(str(path.absolute()), stem_of(path.name), _SINGLE_FILE_WITH_AUTO_CONTRAST)
    if volume is None:
        raise InputError(f"Slicer cannot load {path} into the scene. Leave out --save-scene.")
    return volume


def _as_segmentation_file(report: Mapping[str, Any], task: Task, folder: Path) -> Path:
    """Whatever the output's format, only a .seg.nrrd brings names, colours and terms into the scene."""
    looked_for = {row["structure"] for row in report["volumes"]}
    structures = [structure for structure in task.written_structures if structure.name in looked_for]
    algorithm = f"MultiModalSeg {__version__} ({' + '.join(report['models'])})"
    file = folder / "result.seg.nrrd"
    write_labels(read_labels(Path(report["output"]))[0], file, task, structures, algorithm)
    return file
