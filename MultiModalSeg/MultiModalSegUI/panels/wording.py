"""How each panel words the option that a note names: as the control to use, or not at all if it has none."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from MultiModalSegLib.messages import InputError, Note

Controls = Mapping[str, str]  # by option

SEGMENT: Controls = {
    "force": "tick 'Skip the content checks' under Advanced",
    "mask": "'Own brain mask' under Advanced",
    "model": "'Models' under Advanced",
    "roi_lps_mm": "'Region (ROI)' under Advanced",
    "device": "'Device' under Advanced",
}
MEASURE: Controls = {
    **SEGMENT,
    "convention": "'Label values'",
    "match": "in the Compare tab, under 'What the labels mean'",
    "scan": "choose it under 'Task and scans'",
}
COMPARE: Controls = {
    "force": "in the Segment tab, under Advanced, and compare its result",
    "match": "under 'What the labels mean'",
    "absent": "'Patient has no', under 'What the labels mean'",
    "convention": "'Label values'",
    "modality": "'Type of scan'",
    "cases": "'Only cases'",
    "device": "'Device' in the Segment tab, under Advanced",
}
FOLLOW: Controls = {
    "force": "tick 'Skip the content and patient checks'",
    "dates": "'Date'",
    "labels": "'Labels'",
    "match": "in the Compare tab, under 'What the labels mean'",
    "convention": "in the Compare tab, under 'What the labels mean'",
    "device": "'Device' in the Segment tab, under Advanced",
}
TRAIN: Controls = {
    "convention": "'Label convention' under Advanced",
    "settings": "'Settings' under Advanced",
    "folds": "'Folds' under Advanced",
    "validation": "'Validation cases' under Advanced",
    "recipe": "'Recipe'",
    "start_from": "'Start from'",
    "minutes": "'Time'",
    "device": "'Device' in the Segment tab, under Advanced",
}


def worded(notes: Iterable[Note], controls: Controls, separator: str = "\n") -> str:
    return separator.join(_text(note, controls) for note in notes)


def _text(note: Note, controls: Controls) -> str:
    text = replace(note, place_lps_mm=None).text(lambda option, example: controls.get(option, ""))
    if not note.place_lps_mm:
        return text
    sides = zip(("LR", "PA", "SI"), note.place_lps_mm, strict=True)  # as Slicer's Data Probe gives a place
    return f"{text} Place: {', '.join(f'{pair[mm < 0]} {abs(mm):.0f}' for pair, mm in sides)} mm."


def error_text(error: Exception, controls: Controls) -> str:
    return worded(error.notes, controls) if isinstance(error, InputError) else str(error)
