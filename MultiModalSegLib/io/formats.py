"""Telling a file's format from its name or first bytes, and our own results from their mark."""

import re
from collections.abc import Mapping
from pathlib import Path

from MultiModalSegLib.io.archives import DAMAGE

DICOM_ENDINGS = (".dcm", ".ima")
_BARE_STARTS = (b"\x02\x00\x00\x00", b"\x08\x00\x00\x00", b"\x08\x00\x05\x00", b"\x08\x00\x08\x00")
OWN_MARK = "MultiModalSeg labels: "  # followed by the task's name, in the header of every result
WITHOUT = "; without "  # may follow the name, and lists the structures that were not looked for
CHECKSUM = "; #"  # comes last, before 12 digits; 0.3.0 wrote none
RECORD = "MultiModalSeg.Provenance"  # starts the line that says what made a result
WITHOUT_SCAN = "Filled without a scan"  # a key in the header of contours whose voxels had to be made up
UNCERTAINTY, PROBABILITIES = "uncertainty", "probabilities"  # in place of the task's name
MAPS = {UNCERTAINTY: "an uncertainty map", PROBABILITIES: "a probability map"}  # ours, but no labels
COMPARISON_MARK = ".comparison.json"  # lies in every output folder of `compare`
ENDINGS = (".seg.nrrd", ".seq.nrrd", ".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")
EXPORT_FORMATS = ("dcm", "rtstruct", "stl", "glb", "seg.nrrd", "nii.gz")
PHASE_ENDINGS = (".nii.gz", ".nii", ".seq.nrrd", ".nrrd")  # of the results that can hold phases


def is_dicom(path: Path) -> bool:
    """By content, since scanners give their files any name; old ones leave out the preamble too."""
    if ending_of(path.name) or not path.is_file():  # opening a pipe would wait for ever
        return False
    try:
        with path.open("rb") as file:
            start = file.read(132)
    except DAMAGE:
        start = b""
    named = path.suffix.lower() in DICOM_ENDINGS
    return named or start[128:] == b"DICM" or start.startswith(_BARE_STARTS)


def marked_task(header: Mapping[str, str]) -> str | None:
    """The name of the task that one of our own results was written for."""
    marks = (text.removeprefix(OWN_MARK) for text in header.values() if text.startswith(OWN_MARK))
    return next((mark.partition(";")[0] for mark in marks), None)


def marked_checksum(header: Mapping[str, str]) -> str:
    """The checksum of a result's voxels as they were written, or nothing."""
    found = (re.fullmatch(rf"{OWN_MARK}.*{CHECKSUM}([0-9a-f]{{12}})", text) for text in header.values())
    return next((match[1] for match in found if match), "")


def not_sought(header: Mapping[str, str]) -> set[str]:
    """The structures that one of our results says nothing about, as its scans could not show them."""
    found = (re.search(rf"MultiModalSeg [^|]*{WITHOUT}([^|;]+)", text) for text in header.values())
    return {name for match in found if match for name in match[1].split(",")}


def ending_of(file_name: str) -> str | None:
    return next((ending for ending in ENDINGS if file_name.lower().endswith(ending)), None)


def is_nifti(path: Path) -> bool:
    return ending_of(path.name) in (".nii", ".nii.gz")


def stem_of(file_name: str) -> str:
    return file_name[: len(file_name) - len(ending_of(file_name) or "")]
