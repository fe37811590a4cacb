"""Write a segmentation as DICOM SEG, RTSTRUCT, STL, GLB or a label map."""

from argparse import ArgumentParser, Namespace

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.text import CommandResult, as_flag
from MultiModalSegLib.io.formats import EXPORT_FORMATS
from MultiModalSegLib.process import collector_paused
from MultiModalSegLib.progress import Reporter


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("labels", metavar="LABELS", help="a label file, or a folder of one case's masks")
    parser.add_argument("-o", "--output", required=True, metavar="FOLDER")
    parser.add_argument("--format", required=True, help=f"{', '.join(EXPORT_FORMATS)}; dcm is a DICOM SEG")
    parser.add_argument("--scan", help="what the labels lie on; dcm and rtstruct need its DICOM folder")
    parser.add_argument("--series", metavar="NUMBER", help="which series there, by number or description")
    parser.add_argument(
        "--structures", default=(), metavar="NAMES", help="for rtstruct, stl and glb, as in WT,TC"
    )
    parser.add_argument("--phase", type=int, metavar="N", help="which of several phases, counted from 1")
    parser.add_argument("--name", help="what the files' names start with; by default the labels' name")
    options.add_task(parser)
    options.add_matching(parser, cohort=False)


def run(arguments: Namespace, reporter: Reporter) -> CommandResult:
    with collector_paused():
        from MultiModalSegLib.workflows.export import export

    given = {
        key: getattr(arguments, key)
        for key in ("format", "scan", "series", "phase", "structures", "name", "task")
    }
    result = export(
        arguments.labels, arguments.output, **given, **options.matching(arguments), reporter=reporter
    )
    lines = [f"Labels: {result.provenance}.", *(note.text(as_flag) for note in result.notes)]
    return CommandResult("\n".join([*lines, *(f"Wrote {path}" for path in result.files)]), result)
