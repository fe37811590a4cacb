"""What the name of a file or scene node says about its content."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Literal

from MultiModalSegLib.data.declaration import declaration_of, declarations, declarations_with, input_function
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.contrast_words import CONTRAST_WORD, folded, stated_contrast
from MultiModalSegLib.io.formats import ending_of, stem_of

_PROTOCOL = {"ax", "axial", "tra", "sag", "cor", "2d", "3d", "se", "tse", "fse", "iso"}
_DERIVED = {"map", "star", "sub", "subtraction"}
_LABELS = {"seg", "dseg", "segmentation", "label", "labels", "labelmap", "gt", "truth"}
_MASKS = {"mask"}
_SCANS = {"image", "img"}
_TOWARDS = {"to", "in", "on", "onto", "space", "reg2"}  # as in flair_to_t1, which is a FLAIR
_RUN_TOGETHER = {"ax", "axial", "tra", "sag", "cor", "2d", "3d", "fs"}
_LONGEST_RUN = 32
# macOS stores accents apart, and Chinese and Japanese put no space after a Latin word.
_WORD = re.compile(r"[\u3040-\ud7af]+|(?:[^\W_\u3040-\ud7af]|[\u0300-\u036f])+")


@dataclass(frozen=True)
class ParsedName:
    case: str  # empty where the name holds nothing else
    kind: Literal["scan", "labels", "mask"]
    input: str | None
    start: str = ""  # the part of `case` that stands before the input's name
    contrast: bool | None = None  # None unless the name states or denies contrast agent
    is_other: bool = False  # it names a kind of scan that is no input, such as a diffusion map


@dataclass(frozen=True)
class _Word:
    text: str  # folded
    end: int  # its place in the name


def is_caseless(name: str) -> bool:
    """Whether a file is named in a way that leaves it to the folder to name the case."""
    patterns = filter(None, (declared.caseless_names for declared in declarations().values()))
    return any(re.search(pattern, name, re.IGNORECASE) for pattern in patterns)


def input_in_data_set(name: str, task: Task) -> str | None:
    """The input that a file is, if it is named as in a public data set."""
    patterns = declaration_of(task).scan_names.items()
    return next((key for key, pattern in patterns if re.search(pattern, name, re.IGNORECASE)), None)


def is_for_no_input(name: str) -> bool:
    patterns = filter(None, (declared.other_files for declared in declarations().values()))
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


def contrast_in(description: str, task: Task) -> bool | None:
    """What a series' description says of contrast agent, whether or not it names the sequence."""
    return stated_contrast(words_in(description, task))[0]


def words_in(name: str, task: Task) -> list[str]:
    return [word.text for word in _words(name, task)]


def parse_name(name: str, task: Task) -> ParsedName:
    stem = re.sub(r"(?i)\.zip$", "", stem_of(name)).replace("*", " star")
    spans = _words(stem, task)
    words = [word.text for word in spans]
    input_name, hits, contrast, used = _find_input(words, task)
    if not task.paired:  # in ct_train_1004 the modality is also part of the case's name
        used &= {len(words) - 1}
    labels, masks = _LABELS | _declared("labels"), _MASKS | _declared("mask")
    used |= {i for i, word in enumerate(words) if word in labels | masks | _SCANS}
    ends = [0, *(word.end for word in spans[:-1]), len(stem)]  # the last word keeps what follows it

    def unused(stop: int) -> str:
        text = "".join(stem[ends[i] : ends[i + 1]] for i in range(stop) if i not in used)
        return (text + _unclosed(text)).strip(" _-.")

    kind: Literal["scan", "labels", "mask"] = "mask" if masks & set(words) else "scan"
    if labels & set(words) or ending_of(name) == ".seg.nrrd":
        kind = "labels"
    is_other = not input_name and bool(hits or _declared("other") & set(words) or _DERIVED & set(words[1:]))
    return ParsedName(unused(len(words)), kind, input_name, unused(min(hits, default=0)), contrast, is_other)


def _words(name: str, task: Task) -> list[_Word]:
    """Words that were run together are parted, and the signs in "+C", "-C" and "C-" become words."""
    words = []
    for span in _WORD.finditer(name):
        text, before, after = folded(span[0]), name[: span.start()], name[span.end() :]
        parts = _parted(text, frozenset(_spellings(task))) or (text,)
        signed = CONTRAST_WORD.fullmatch(parts[-1])
        if signed and re.search(r"([\s(]-|\+\s?)$", before):
            words.append(_Word("minus" if before.endswith("-") else "plus", span.start()))
        words += [_Word(part, span.end()) for part in parts]
        if signed and re.match(r"-($|[\s_)])|\s?\(-\)", after):
            words.append(_Word("minus", span.end()))
    return words


@lru_cache(maxsize=4096)
def _parted(word: str, spellings: frozenset[str], is_rest: bool = False) -> tuple[str, ...] | None:
    """Part a word such as "t1postgad", if all of it is known. Short parts would find too much in names."""

    def is_known(part: str) -> bool:
        return part in spellings or part in _RUN_TOGETHER or bool(CONTRAST_WORD.fullmatch(part))

    if is_known(word):
        return (word,)
    if len(word) > _LONGEST_RUN:
        return None
    for cut in range(len(word) - 1, 0, -1):
        if is_known(word[:cut]) and (rest := _parted(word[cut:], spellings, True)):
            parts = (word[:cut], *rest)
            if is_rest or (len(word) > 3 and _is_telling(parts, spellings)):
                return parts
    return None


def _is_telling(parts: tuple[str, ...], spellings: frozenset[str]) -> bool:
    if not spellings & set(parts):
        return stated_contrast(parts, len(parts))[0] is not None
    before = [
        part for part in takewhile(lambda part: part not in spellings, parts) if part not in _RUN_TOGETHER
    ]
    return not before or (before != ["c"] and stated_contrast(before)[0] is not None)


def _spellings(task: Task) -> dict[str, str]:
    """The input that each word spells."""
    spelt = {
        word: name
        for declared in declarations_with(task.input_names)
        for name, spellings in declared.spellings.items()
        for word in (name, *spellings)
    }
    return spelt | {folded(name): name.lower() for name in task.input_names}


def _unclosed(text: str) -> str:
    """A bracket that closes a case's name, as in "visit (2)_t1", lies in the gap before the next word."""
    pairs = {"(": ")", "[": "]", "{": "}"}.items()
    return "".join(right for left, right in pairs for _ in range(text.count(left) - text.count(right)))


def _find_input(words: list[str], task: Task) -> tuple[str | None, list[int], bool | None, set[int]]:
    """The input, the places of its name, the stated contrast, and the places of all words about the scan."""
    own = {name.lower(): name for name in task.input_names}
    for text, name in own.items():
        phrase = words_in(text, task)
        if len(phrase) > 1 and words[-len(phrase) :] == phrase:
            places = list(range(len(words) - len(phrase), len(words)))
            return name, places, None, set(places)
    meanings = list(map(_spellings(task).get, words))
    hits = [i for i, meaning in enumerate(meanings) if meaning in own]
    targets = [i for i in hits[1:] if words[i - 1] in _TOWARDS or words[i + 1 : i + 2] == ["space"]]
    stop = min(targets, default=len(words))
    hits = [i for i in hits if i < stop]
    if not hits or _DERIVED & set(words[hits[-1] + 1 :]):
        return None, [], None, set()
    contrast, about_contrast = stated_contrast(words[:stop], hits[0] + 1)
    name_scan = input_function(task, "name_scan")
    meaning = name_scan(words, meanings[: hits[-1] + 1], contrast) if name_scan else meanings[hits[-1]]
    protocol = {i for i, word in enumerate(words) if word in _PROTOCOL | _declared("protocol")}
    return own.get(meaning or ""), hits, contrast, {*hits, *about_contrast, *protocol}
