"""What a label file holds, and which structure each of its segments is."""

import re
from dataclasses import dataclass
from pathlib import Path

from MultiModalSegLib.data.segments import Segment
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.io.dataset_json import description_file
from MultiModalSegLib.io.formats import OWN_MARK
from MultiModalSegLib.labels.reading import read_segments
from MultiModalSegLib.labels.vocabulary import by_name, by_term
from MultiModalSegLib.training.data.memo import Memo, key_of


@dataclass(frozen=True)
class LabelFacts:
    segments: tuple[Segment, ...]  # those that have voxels
    values: tuple[int, ...]
    from_slicer: bool  # its values then follow the order of drawing, and differ from case to case
    header: dict[str, str]  # only the mark that our own results bear

    def structures_in(self, task: Task) -> dict[Segment, str] | None:
        """By name or term, for a segmentation from Slicer whose segments all say what they are."""
        written = [structure.name for structure in task.written_structures]
        names = {s: by_name(s.name, task) or by_term(s.term, task) or "" for s in self.segments}
        return names if self.from_slicer and all(name in written for name in names.values()) else None


def label_facts(path: Path, memo: Memo) -> LabelFacts:
    descriptions = filter(None, [description_file(path.parent)])
    return memo.recall(LabelFacts, key_of([path, *descriptions]), lambda: _measure(path))


def stated_value(segment: Segment) -> int:
    """Our results call a structure without a name "Label 7", whatever value Slicer stores it under."""
    numbered = re.fullmatch(r"Label ([1-9]\d{0,3})", segment.name)
    return int(numbered[1]) if numbered else segment.values[0]


def _measure(path: Path) -> LabelFacts:
    found = read_segments(path)
    filled = tuple(segment for segment in found.segments if segment in found.filled)
    values = sorted({value for segment in filled for value in segment.values})
    marks = {key: text for key, text in found.header.items() if text.startswith(OWN_MARK)}
    return LabelFacts(filled, tuple(values), found.from_slicer, marks)
