"""What the name of a file or scene node says about its content."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from MultiModalSegLib.data.declaration import declarations, declarations_with, input_function
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.io.formats import ending_of, stem_of

_CONTRAST = {"ce", "gd", "gad", "gado", "contrast", "km", "postcontrast"}
_CONTRAST_IF_AFTER = {"c", "post"}  # before the sequence, these more likely name the case or the visit
_NO_CONTRAST = {"pre", "non", "no", "without", "wo", "native"}
_PROTOCOL = {"ax", "axial", "tra", "sag", "cor", "2d", "3d", "se", "tse", "fse", "iso"}
_DERIVED = {"map", "star", "sub", "subtraction"}
_LABELS = {"seg", "segmentation", "label", "labels", "labelmap", "gt", "truth"}
_MASKS = {"mask"}
_SCANS = {"image", "img"}


@dataclass(frozen=True)
class ParsedName:
    case: str  # empty where the name holds nothing else
    kind: Literal["scan", "labels", "mask"]
    input: str | None


def is_caseless(name: str) -> bool:
    """Whether a file is named in a way that leaves it to the folder to name the case."""
    patterns = filter(None, (declared.caseless_names for declared in declarations().values()))
    return any(re.search(pattern, name, re.IGNORECASE) for pattern in patterns)


def _declared(kind: str) -> set[str]:
    return {word for declared in declarations().values() for word in declared.name_words.get(kind, ())}


def name_by_place(case: str, place: Path) -> str:
    """Tells a case from its namesakes in other folders. `place` is its folder within the cohort's."""
    return "_".join(place.parts if place.name == case else (*place.parts, case))


def recognise_input(name: str, task: Task) -> str | None:
    """The input of `task` that a scan's name denotes, if any."""
    parsed = parse_name(name, task)
    return parsed.input if parsed.kind == "scan" else None


def parse_name(name: str, task: Task) -> ParsedName:
    stem = stem_of(name).replace("*", " star")
    spans = list(re.finditer(r"(?:[^\W_]|[\u0300-\u036f])+", stem))  # macOS stores accents apart
    words = [span.group().lower() for span in spans]
    input_name, used = _find_input(words, task)
    if not task.paired:  # in ct_train_1004 the modality is also part of the case's name
        used &= {len(words) - 1}
    labels, masks = _LABELS | _declared("labels"), _MASKS | _declared("mask")
    used |= {i for i, word in enumerate(words) if word in labels | masks | _SCANS}
    ends = [0, *(span.end() for span in spans[:-1]), len(stem)]  # the last word keeps what follows it
    case = "".join(stem[ends[i] : ends[i + 1]] for i in range(len(spans)) if i not in used)
    case = (case + _unclosed(case)).strip(" _-.")
    if labels & set(words) or ending_of(name) == ".seg.nrrd":
        return ParsedName(case, "labels", input_name)
    return ParsedName(case, "mask" if masks & set(words) else "scan", input_name)


def _unclosed(text: str) -> str:
    """A bracket that closes a case's name, as in "visit (2)_t1", lies in the gap before the next word."""
    pairs = {"(": ")", "[": "]", "{": "}"}.items()
    return "".join(right for left, right in pairs for _ in range(text.count(left) - text.count(right)))


def _find_input(words: list[str], task: Task) -> tuple[str | None, set[int]]:
    """The input that the words name, and the positions of those that describe the scan, not the case."""
    own = {name.lower(): name for name in task.input_names}
    for text, name in own.items():
        phrase = re.findall(r"[^\W_]+", text)
        if len(phrase) > 1 and words[-len(phrase) :] == phrase:
            return name, set(range(len(words) - len(phrase), len(words)))
    spelt = {
        word: name
        for declared in declarations_with(task.input_names)
        for name, spellings in declared.spellings.items()
        for word in (name, *spellings)
    }
    meanings = [word if word in own else spelt.get(word) for word in words]
    hits = [i for i, meaning in enumerate(meanings) if meaning in own]
    if not hits or _DERIVED & set(words[hits[-1] + 1 :]):
        return None, set()
    after = set(words[hits[0] + 1 :])
    qualifying = after | {words[i - 1] for i, word in enumerate(words) if i and word in _CONTRAST}
    stated = _CONTRAST & set(words) or _CONTRAST_IF_AFTER & after
    contrast = False if _NO_CONTRAST & qualifying else True if stated else None
    name_scan = input_function(task, "name_scan")
    meaning = name_scan(words, meanings[: hits[-1] + 1], contrast) if name_scan else meanings[hits[-1]]
    qualifiers = _CONTRAST | ((_CONTRAST_IF_AFTER | _NO_CONTRAST) & qualifying)
    describing = _PROTOCOL | _declared("protocol") | qualifiers
    return own.get(meaning or ""), {*hits, *(i for i, word in enumerate(words) if word in describing)}
