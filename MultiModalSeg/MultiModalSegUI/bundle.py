"""Saves what a `segment` command read and wrote as a scene that opens on the result."""

from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import slicer

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.commands.segment import add_arguments
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.storage import whole_or_nothing
from MultiModalSegLib.workflows.inputs import task_and_cases
from MultiModalSegLib.workflows.results import SegmentedCase

from . import measuring
from .scene import figures, phase_labels, registration, results, scan_loading, views
from .scene.choices import Choices, InputChoices
from .scene.result import Result


def save_results_as_scene(
    target: Path, arguments: Sequence[str], reports: Sequence[SegmentedCase], choices: Choices
) -> None:
    if str(reports[0].output).lower().endswith(".dcm"):
        raise InputError(
            "The DICOM SEG was written, but --save-scene needs another format, such as .seg.nrrd."
        )
    parser = ArgumentParser()
    add_arguments(parser)
    parsed = parser.parse_args(arguments)
    task = find_model((parsed.model or reports[0].models)[0]).spec.task
    series = options.reading(parsed)["series"]
    _, found = task_and_cases(options.inputs(parsed), task, parsed.modality, parsed.order or (), series)
    cases = {case.name: case for case in found}
    with whole_or_nothing(target) as draft:
        for report in reports:
            volumes, _ = scan_loading.add_case(cases[report.case], task)
            file = phase_labels.as_segmentation_file(report, task, draft.parent)
            named = replace(report, inputs={name: f"'{node.GetName()}'" for name, node in volumes.items()})
            segmentation = results.add_result(file, f"{report.case} {task.title}", task, named)
            results.attach(segmentation, volumes[report.grid_input])
            if report.function:
                phase_labels.add_phases(segmentation, report, np.eye(4), volumes[report.grid_input])
            poses, place = registration.poses_of(volumes), figures.pose_of(segmentation)
            measuring.take_in(Result(segmentation, task, volumes), report, poses, place)
        views.add_slice_views_if_none(volumes[report.grid_input])
        results.show_result(segmentation, volumes[report.grid_input], report.centre_lps_mm)
        choices.set_text("Task", to=task.name)
        choices.set_reference("Result", to=segmentation)
        InputChoices(choices, task).use(volumes, picked=True)
        if not slicer.mrmlScene.WriteToMRB(str(draft)):
            raise OSError("Slicer could not save the scene")
