"""Telling a task's structures and regions from a segment's name or coded term."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import cache

from MultiModalSegLib.data.declaration import Declaration, declaration_of
from MultiModalSegLib.data.task import Task


def by_term(term: str, task: Task) -> str | None:
    """By the task's usual terms: those of a wording, such as a primary neoplasm, say too little."""
    usual = {one.name: one for one in declaration_of(task).task.written_structures}
    structures = (usual.get(one.name, one) for one in task.written_structures)
    coded = [s.name for s in structures if s.term and term == f"{s.term.type.scheme}^{s.term.type.value}"]
    return coded[0] if len(coded) == 1 else None


def by_name(name: str, task: Task) -> str | None:
    if name in task.scored_names:
        return name
    found = _names(task).get(_folded(name), set())
    return next(iter(found)) if len(found) == 1 else None


def shared_structures(other: Task, task: Task) -> dict[int, str]:
    """By its value in `other`, each structure that `task` has too. A bare number says nothing."""
    shared = {}
    for one in other.written_structures:
        coded = by_term(f"{one.term.type.scheme}^{one.term.type.value}", task) if one.term else None
        named = (
            by_name(text, task) for text in (one.name, one.title) if not re.fullmatch(r"(Label )?\d+", text)
        )
        if name := next(filter(None, named), coded):
            shared[one.value] = name
    return shared


@cache
def _names(task: Task) -> dict[str, set[str]]:
    declared = declaration_of(task)
    titles = {s.name: s.title for s in task.written_structures} | {r.name: r.title for r in task.regions}
    names: dict[str, set[str]] = {}
    for name, title in titles.items():
        # The undivided structure's short name, "tumour", is also what people call the core alone.
        short = [name] if name in task.scored_names else []
        for text in (*short, title, f"{title} {name}", f"{name} {title}", *_other_names(name, declared)):
            names.setdefault(_folded(text), set()).add(name)
    return names


def _other_names(name: str, declared: Declaration) -> list[str]:
    usual = [one.title for one in declared.task.structures if one.name == name]
    worded = [names[name].title for names in declared.wordings.values() if name in names]
    return [*declared.synonyms.get(name, ()), *usual, *worded]


def in_their_words(task: Task, segment_names: Collection[str], models: Sequence[str]) -> Task:
    """The task in the wording that a result was written in, going by its segments' names or its model."""
    declared = declaration_of(task)
    for wording in declared.wordings:
        worded = declared.worded(task, wording)
        if [*models] == [wording] or all(one.title in segment_names for one in worded.structures):
            return worded
    return task


def _folded(name: str) -> str:
    """Ignore letter case, accents, spaces and punctuation."""
    letters = unicodedata.normalize("NFKD", name.casefold().replace("œ", "oe"))
    return "".join(filter(str.isalnum, letters)).replace("tumor", "tumour") or name
