"""Look inside a model: its size, its reach, its dead activations and its kernels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import combinations
from pathlib import Path

import torch

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.inference.devices import choose_device
from MultiModalSegLib.inference.predictor import predictor_for
from MultiModalSegLib.inference.segmenter import run_model
from MultiModalSegLib.inspection.findings import (
    DeadActivations,
    Inspection,
    KernelComparison,
    inspection_figure,
)
from MultiModalSegLib.inspection.kernels import kernel_similarities
from MultiModalSegLib.inspection.receptive_field import receptive_field
from MultiModalSegLib.inspection.tracing import Trace, spatial_axes
from MultiModalSegLib.io.tables import check_table_files
from MultiModalSegLib.messages import require
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.models.folder import SPEC_FILE, Model
from MultiModalSegLib.models.weights import load_member
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.storage import PathLike, refuse_to_replace, whole_or_nothing, write_json
from MultiModalSegLib.workflows.inputs import Inputs, task_and_cases, task_of

_PLOT_ENDINGS = (".png", ".pdf", ".svg")
_PROBE_SIDE = 32


def inspect_model(
    model: PathLike,
    inputs: Inputs | None = None,
    *,
    task: str | None = None,
    against: PathLike | None = None,
    plot: PathLike | None = None,
    json: PathLike | None = None,
    device: str = "auto",
    modality: str | None = None,
    force: bool = False,
    reporter: Reporter = SILENT,
) -> Inspection:
    """Measure a model's size and receptive field, its dead activations, and how alike its kernels are.

    Args:
        model: A name or a folder.
        inputs: Scans to count dead activations on, given as to `segment`.
        task, device, modality, force, reporter: As in `segment`.
        against: A model to compare kernels with, first member against first member.
        plot, json: Files to write the findings to. The plot is a .png, .pdf or .svg.

    Returns:
        An `Inspection`. Its `kernels` also compare the model's own streams, if it has several.

    Example:
        >>> inspect_model("brain", {"flair": "flair.nii.gz"}).receptive_field_zyx_mm
    """
    subject, other = find_model(model), find_model(against) if against else None
    task_of([subject], task)
    spec = subject.spec
    cases = [replace(case, trusted=force) for case in _cases(inputs, subject, modality)]
    if plot:
        require(
            Path(plot).suffix.lower() in _PLOT_ENDINGS,
            f"{plot} must end in one of {', '.join(_PLOT_ENDINGS)}.",
        )
        require(
            cases or other or len(spec.task.streams) > 1,
            "There is nothing to plot.",
            "Give a scan, or a second model.",
            option="against",
            example="MODEL",
        )
    model_files = [p for one in (subject, other) if one for p in (one.folder / SPEC_FILE, *one.weights_files)]
    scan_files = [path for case in cases for path in case.files]
    refuse_to_replace([Path(path) for path in (plot, json) if path], [*model_files, *scan_files])
    check_table_files(json)

    reporter.progress("Measuring the network", 0)
    network = load_member(spec, subject.weights_files[0])
    traces = _probed(subject, network)
    field = receptive_field(network, len(spec.task.streams[0]), stream=0)
    spacing_mm = spec.preprocessing.spacing_mm
    inspection = Inspection(
        model=subject.name,
        network=spec.network.name,
        members=len(spec.members),
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        multiply_adds_per_voxel=next(iter(traces.values())).multiply_adds
        / _probe_side(network) ** spatial_axes(network),
        receptive_field_zyx=field.voxels_zyx,
        receptive_field_zyx_mm=spacing_mm
        and tuple(n * mm for n, mm in zip(field.voxels_zyx, spacing_mm, strict=True)),
        normalises_over_window=field.normalises_over_window,
        dead=tuple(_dead_activations(subject, cases, choose_device(device, reporter), reporter.part(0.2, 1))),
        kernels=tuple(_kernel_comparisons(subject, traces, other)),
    )
    if json:
        write_json(Path(json), asdict(inspection))
    if plot:
        with whole_or_nothing(Path(plot)) as draft:
            inspection_figure(inspection).savefig(draft)
    return inspection


def _cases(inputs: Inputs | None, model: Model, modality: str | None) -> list[Case]:
    """A CT and an MR given together are a case each, one for each stream."""
    task = model.spec.task
    if isinstance(inputs, Mapping) and not task.paired:
        return [task_and_cases({name: path}, task, modality)[1][0] for name, path in inputs.items()]
    return task_and_cases(inputs, task, modality)[1] if inputs else []


def _probe_side(network: Network) -> int:
    return -(-max(_PROBE_SIDE, 2 * network.size_multiple) // network.size_multiple) * network.size_multiple


def _probed(model: Model, network: Network) -> dict[str, Trace]:
    """A trace of a blank cube through each stream that was trained, by the stream's inputs."""
    traces, side = {}, _probe_side(network) + 2 * network.context
    for stream, names in enumerate(model.spec.task.streams):
        if set(names) & set(model.spec.trained_inputs or names):
            trace = traces["+".join(names)] = Trace()
            with torch.inference_mode(), trace.watching(network):
                network(torch.zeros(1, len(names), *[side] * spatial_axes(network)), stream)
    return traces


def _dead_activations(
    model: Model, cases: Sequence[Case], device: torch.device, reporter: Reporter
) -> Iterator[DeadActivations]:
    """Each member runs as in `segment`, so that it sees the scan through the model's own preprocessing."""
    task = model.spec.task
    for index, case in enumerate(cases):
        share = reporter.part(index / len(cases), (index + 1) / len(cases), f"{case.name}: ")
        exam = read_exam(case, task)
        name = case.name if task.paired else f"{case.name} ({next(iter(exam.scans))})"
        for member, alone in model.members_alone().items():
            with (trace := Trace()).watching(predictor_for(alone).members[0]):
                run_model(exam, alone, device, share)
            yield DeadActivations(member, name, tuple(trace.activations))


def _kernel_comparisons(
    model: Model, traces: Mapping[str, Trace], other: Model | None
) -> Iterator[KernelComparison]:
    for one, two in combinations(traces, 2):
        layers = kernel_similarities(traces[one].kernels, traces[two].kernels)
        yield KernelComparison(f"the {one} and {two} streams", tuple(layers))
    if other is None:
        return
    theirs = _probed(other, load_member(other.spec, other.weights_files[0]))
    same = [(stream, stream) for stream in traces if stream in theirs]
    for one, two in same or [(next(iter(traces)), next(iter(theirs)))]:
        layers = kernel_similarities(traces[one].kernels, theirs[two].kernels)
        streams = (f" ({one})", f" ({two})") if len(model.spec.task.streams) > 1 else ("", "")
        yield KernelComparison(f"{model.name}{streams[0]} and {other.name}{streams[1]}", tuple(layers))
