"""Show a model's size and reach, its dead activations on a scan, and how alike its kernels are."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.text import CommandResult, table
from MultiModalSegLib.progress import Reporter

if TYPE_CHECKING:
    from MultiModalSegLib.inspection.findings import DeadActivations, Inspection, KernelComparison


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a name or folder")
    options.add_inputs(parser)
    parser.add_argument("--against", metavar="MODEL", help="compare the kernels with this model's")
    parser.add_argument("--plot", metavar="FILE", help="write a .png, .pdf or .svg")
    parser.add_argument("--json", metavar="FILE", help="write all the figures")
    options.add_task(parser)
    options.add_modality(parser)
    options.add_force(parser)
    options.add_device(parser)


def run(arguments: Namespace, reporter: Reporter) -> CommandResult:
    from MultiModalSegLib.workflows.inspect import inspect_model

    found = inspect_model(
        arguments.model,
        options.inputs(arguments, required=False),
        task=arguments.task,
        against=arguments.against,
        plot=arguments.plot,
        json=arguments.json,
        device=arguments.device,
        modality=arguments.modality,
        force=arguments.force,
        reporter=reporter,
    )
    dead = [*map(_dead_text, found.dead)] or ["Give a scan, as to `segment`, to count dead activations."]
    return CommandResult("\n\n".join([_overview(found), *dead, *map(_kernels_text, found.kernels)]))


def _overview(found: "Inspection") -> str:
    field = " x ".join(map(str, found.receptive_field_zyx[::-1])) + " voxels"
    if found.receptive_field_zyx_mm:
        field += f" ({' x '.join(f'{mm:g}' for mm in found.receptive_field_zyx_mm[::-1])} mm)"
    if found.normalises_over_window:
        field += ", and the whole window through its normalisation"
    return table(
        [
            ("Model", f"{found.model}: {found.members} member(s) of network {found.network}"),
            ("Parameters", f"{found.parameters:,} in each member"),
            ("Operations", f"{found.multiply_adds_per_voxel:,.0f} multiply-adds for each voxel and member"),
            ("Receptive field", field),
        ]
    )


def _dead_text(run: "DeadActivations") -> str:
    dead, channels = (sum(getattr(layer, key) for layer in run.layers) for key in ("dead", "channels"))
    rows = [(str(n), a.layer, a.kind, str(a.channels), str(a.dead)) for n, a in enumerate(run.layers, 1)]
    heading = f"Dead activations of {run.member} on {run.case}: {dead} of {channels} channels"
    return f"{heading}\n{table([('', 'Layer', 'Kind', 'Channels', 'Dead'), *rows])}"


def _kernels_text(comparison: "KernelComparison") -> str:
    rows = [("", "Layer", "Matched filters", "By chance", "Spatial patterns")]
    for number, layer in enumerate(comparison.layers, 1):
        a, b, c = ("-" if v is None else f"{v:.3f}" for v in (layer.matched, layer.by_chance, layer.spatial))
        rows.append((str(number), layer.layer, *(("shared", "", "") if layer.shared else (a, b, c))))
    return f"Kernel similarity between {comparison.between}\n{table(rows)}"
