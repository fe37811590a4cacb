"""Options that several commands share."""

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.labels.conventions import PLAIN, conventions
from MultiModalSegLib.messages import InputError, require


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (the default), cpu, cuda, cuda:N or mps")


def add_task(parser: ArgumentParser) -> None:
    parser.add_argument("--task", help=f"{', '.join(builtin_tasks())}; by default the files decide")


def add_modality(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--modality", type=str.lower, help="ct or mr, for heart scans whose file and folder names do not say"
    )


def add_matching(parser: ArgumentParser, source: str = "", cohort: bool = True) -> None:
    """`source` is what to write before a colon to speak of a prediction, where there is a reference too."""
    subject = "reference" if source else "segmentation"

    def or_prediction(value: str) -> str:
        return f"; {source}:{value} is about a prediction" if source else ""

    parser.add_argument(
        "--convention",
        action="append",
        metavar="NAME",
        help=f"the {subject}'s labels, where its files do not settle them: {', '.join(conventions())}, or "
        f"{PLAIN} for bare numbers{or_prediction('NAME')}",
    )
    parser.add_argument(
        "--match",
        action="append",
        metavar="SEGMENT=STRUCTURE",
        help=f"what a segment or value of the {subject} is, or none{or_prediction('SEGMENT')}",
    )
    parser.add_argument(
        "--absent",
        action="append",
        default=[],
        metavar="STRUCTURE",
        help=f"count a structure that the {subject} has no segment for, as the patient has none",
    )
    if cohort:
        add_cases(parser)


def add_cases(parser: ArgumentParser) -> None:
    parser.add_argument("--cases", metavar="LIST", help="only these cases: a text file, or names with commas")


def matching(arguments: Namespace) -> dict[str, Any]:
    """The keyword arguments that the options of `add_matching` stand for."""
    match = {}
    for text in arguments.match or ():
        segment, _, structure = text.rpartition("=")
        require(segment, f"--match takes SEGMENT=STRUCTURE, not {text!r}.")
        match[segment] = structure
    keys = [key for key in ("convention", "absent", "cases") if key in arguments]
    return {"match": match, **{key: getattr(arguments, key) for key in keys}}


def add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        metavar="FOLDER",
        help="one case or a cohort: a folder, a CSV table of files, or a 4D file",
    )
    add_named_inputs(parser)


def add_named_inputs(parser: ArgumentParser) -> None:
    titles = defaultdict(list)  # tasks may share an input
    for task in builtin_tasks().values():
        for item in task.inputs:
            titles[item.name].append(f"{task.title}: {item.title}")
    for name, uses in titles.items():
        text = f"{'; '.join(uses)} (a file or a DICOM folder)"
        named = f"{name}={{}}".format
        parser.add_argument(f"--{name}", dest="input", action="append", type=named, metavar="FILE", help=text)
    parser.add_argument("--input", action="append", metavar="NAME=FILE", help="an input of your own task")


def add_reading(parser: ArgumentParser) -> None:
    add_modality(parser)
    add_scan_choices(parser)


def add_scan_choices(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--order",
        default=(),
        metavar="NAMES",
        help="the inputs in a 4D file or in files _0000, _0001 and so on, as in flair,t1,t1ce,t2",
    )
    add_series(parser)
    add_force(parser)


def add_series(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--series",
        action="append",
        metavar="NAME=NUMBER",
        help="the DICOM series for an input, by its number or description; none leaves the input out",
    )


def add_force(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="skip the checks that judge the scans' content")


def reading(arguments: Namespace) -> dict[str, Any]:
    """The keyword arguments that the options of `add_reading` stand for."""
    series = named_files(arguments.series, "series", "NUMBER")
    return {"series": series, **{key: getattr(arguments, key) for key in ("modality", "order", "force")}}


def inputs(arguments: Namespace, required: bool = True) -> str | dict[str, str]:
    """The folder, or else the files by input name, that the options of `add_inputs` give."""
    files = named_files(arguments.input, "input")
    if (files and arguments.folder) or (required and not files and not arguments.folder):
        raise InputError("Give either a folder, or files with options such as --flair.")
    return arguments.folder or files


def named_files(texts: Sequence[str] | None, option: str, value: str = "FILE") -> dict[str, str]:
    files: dict[str, str] = {}
    for text in texts or ():
        at = text.find("=", 1)
        name, path = text[:at], text[at + 1 :]
        require(at > 0 and path, f"--{option} takes NAME={value}, not {text!r}.")
        require(name not in files, f"The {option} {name} is given twice.", "Give it once.")
        files[name] = path
    return files
