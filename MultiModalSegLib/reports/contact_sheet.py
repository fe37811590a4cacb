"""A cohort's results as small pictures on one page, for checking by eye."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.measures.masks import Masks
from MultiModalSegLib.measures.rows import Measure
from MultiModalSegLib.messages import Note, unworded
from MultiModalSegLib.reports.case_pictures import case_pictures
from MultiModalSegLib.reports.page import Page, Picture, Pictures

_EACH = 2
_PIXELS = 260


def thumbnails(masks: Masks, measures: Sequence[Measure], scans: Mapping[str, Volume]) -> Pictures:
    return case_pictures(masks, measures, scans, _EACH, _PIXELS)


def contact_sheet(
    task: Task,
    facts: Sequence[tuple[str, str]],
    pictures: Mapping[str, Pictures],
    to_look_at: Mapping[str, Sequence[Note]],
) -> Page:
    """Both mappings are by case. A case without pictures has failed, and gets blank tiles."""
    tiles = []
    for case in dict.fromkeys([*to_look_at, *pictures]):
        own = [*(pictures[case].pictures if case in pictures else ()), *[Picture(b"", "")] * _EACH]
        flag = "" if case not in to_look_at else "Has a warning" if case in pictures else "No result"
        tiles += [replace(one, title=case, warning=flag) for one in own[:_EACH]]
    legend = dict.fromkeys(key for own in pictures.values() for key in own.legend)
    return Page(
        f"{task.title}: contact sheet",
        tuple(facts),
        tuple(f"{case}: {note.text(unworded)}" for case, notes in to_look_at.items() for note in notes),
        (Pictures(tuple(tiles), 2 * _EACH, tuple(legend)),),
    )
