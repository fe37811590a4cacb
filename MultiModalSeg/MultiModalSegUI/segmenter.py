"""The job that segments volume nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from MultiModalSegLib.cli.requests import SegmentRequest
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.models.folder import Model

from . import measuring
from .runner import Plan
from .runtime.worker import Outcome
from .scene import (
    export,
    figures,
    geometry,
    label_export,
    phase_labels,
    registration,
    results,
    sequences,
    slice_sequences,
    studies,
    uncertainty,
)
from .scene.result import Result

if TYPE_CHECKING:
    from MultiModalSegLib.workflows.results import SegmentedCase


@dataclass(frozen=True)
class SegmentJob:
    inputs: Mapping[str, Any]  # volume nodes by input name
    models: Sequence[Model]
    device: str = "auto"
    region: Any = None  # a markups ROI node
    mask: Any = None  # a segmentation or label map node that covers the brain
    show_mask: bool = False
    force: bool = False
    show_uncertainty: bool = False

    @property
    def task(self) -> Task:
        return self.models[0].spec.task

    def plan(self, folder: Path) -> Plan:
        """The plan loads the segmentation node."""
        result_file, mask_file = folder / "result.seg.nrrd", folder / "mask-used.seg.nrrd"
        map_file = folder / "uncertainty.nrrd"
        scans = self._plan_scans(folder)
        if scans[0].phases:
            result_file = folder / "result.seq.nrrd"
        poses = registration.poses_of({scan.input_name: scan.node for scan in scans})
        masks = [label_export.plan_labels(self.mask, folder / "mask", merged=True)] if self.mask else []
        request = SegmentRequest(
            {scan.input_name: scan.path for scan in scans},
            result_file,
            folders_of(self.models),
            self.device,
            mask=masks[0].path if masks else None,
            save_mask=mask_file if self.show_mask else None,
            save_uncertainty=map_file if self.show_uncertainty else None,
            roi_lps_mm=geometry.corners_lps_mm(self.region) if self.region else None,
            force=self.force,
        )

        def load(outcome: Outcome) -> Any:
            (report,) = outcome.value.cases
            source = next(item for item in scans if item.input_name == report.grid_input)
            notes = (*outcome.notices, *report.notes, *export.caveats(scans), *map(Note, self._caveats()))
            report = replace(report, notes=notes)
            case = studies.case_name(source.node, self.task)
            name = f"{case} {self.task.title}".strip()
            file = (
                phase_labels.as_segmentation_file(report, self.task, folder) if source.phases else result_file
            )
            segmentation = load_result(file, name, self.task, report, scans, poses)
            if self.show_mask:
                mask = results.add_mask(mask_file, f"{case} Brain mask".strip(), segmentation)
                results.place(mask, source)
            if self.show_uncertainty:
                uncertainty.add_uncertainty(map_file, f"{case} Uncertainty".strip(), segmentation, source)
            results.show_result(segmentation, source.node_in_scene, report.centre_lps_mm)
            sequences.play(segmentation, True)
            return segmentation

        return Plan(request, load, scans, masks)

    def _plan_scans(self, folder: Path) -> list[export.Export]:
        inputs = checked_inputs(self.task, self.inputs, [self.mask])
        if not self.task.takes_phases:
            return export.plan_exports(inputs, folder)
        stacks = {name: slice_sequences.as_stack(volume, name, self.task) for name, volume in inputs.items()}
        return list(map(export.with_phases, export.plan_exports(stacks, folder)))

    def _caveats(self) -> list[str]:
        notes = ["The content checks were skipped."] if self.force else []
        absent = [item.title for item in self.task.inputs if self.inputs.get(item.name) is None]
        if self.task.paired and absent:
            notes.append(f"Segmented without {', '.join(absent)}.")
        if self.region:
            notes.append(f"Only the box around '{self.region.GetName()}' was segmented.")
        if self.mask:
            notes.append(f"'{self.mask.GetName()}' was the brain mask.")
        return notes


def load_result(
    path: Path,
    name: str,
    task: Task,
    report: "SegmentedCase",
    scans: Sequence[export.Export],
    poses: Mapping[str, registration.Pose],
) -> Any:
    """Add the segmentation node on its scan, with its measures and its scans' registration."""
    segmentation = results.add_result(path, name, task, report)
    as_exported = figures.pose_of(segmentation)
    source = next(scan for scan in scans if scan.input_name == report.grid_input)
    results.place(segmentation, source)
    if source.phases:
        plays_with = None if source.is_stale else source.node_in_scene
        phase_labels.add_phases(segmentation, report, results.world_to_local(source), plays_with)
    nodes = {scan.input_name: scan.node for scan in scans if scan.node_in_scene}
    measuring.take_in(Result(segmentation, task, nodes), report, poses, as_exported)
    return segmentation


def checked_inputs(task: Task, inputs: Mapping[str, Any], labels: Sequence[Any]) -> dict[str, Any]:
    """In the task's order, which decides whose grid the result lies on. `labels` must be the patient's."""
    given = {name: volume for name, volume in inputs.items() if volume is not None}
    if not given or not set(given) <= set(task.input_names):
        raise InputError(f"Give one or more of the {task.name} task's inputs: {', '.join(task.input_names)}.")
    studies.require_one_patient([*given.values(), *filter(None, labels)])
    return {name: given[name] for name in task.input_names if name in given}


def folders_of(models: Sequence[Model]) -> tuple[Path, ...]:
    return tuple(model.folder.resolve() for model in models)
