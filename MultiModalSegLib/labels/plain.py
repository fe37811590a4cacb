"""A task made up from the labels themselves, for those that belong to no known one."""

from collections.abc import Sequence

from MultiModalSegLib.data.segments import Segment, Segments
from MultiModalSegLib.data.task import BACKGROUND, HEALTHY, Code, Input, Structure, Task, Term
from MultiModalSegLib.labels.assignment import Assignment, chosen_names, labelling_from
from MultiModalSegLib.labels.choices import LabelChoices
from MultiModalSegLib.labels.conventions import PLAIN, Convention
from MultiModalSegLib.labels.labelling import Labelling

_COLOURS = ((230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66), (213, 94, 0), (204, 121, 167))


def plain_labelling(
    reference: Segments, source: str, others: Sequence[Segments], choices: LabelChoices
) -> Labelling:
    """One structure for each of the reference's segments, and for each bare value that only others hold."""
    chosen = chosen_names(reference, source, choices)
    assigned: Assignment = {
        segment: (chosen[segment], "choice")
        if segment in chosen
        else (_name(segment), "name" if segment.name else "value")
        for segment in reference.segments
    }
    named = {name: segment for segment, (name, _) in assigned.items() if name}
    values = {str(s.values[0]): name for s, (name, _) in assigned.items() if name and len(s.values) == 1}
    if not any(segment.name for segment in reference.segments) and not chosen:
        for value in sorted({value for other in others for value in other.values} - reference.values):
            named[str(value)], values[str(value)] = Segment((value,)), str(value)
    structures = [
        Structure(index + 1, name, name, _COLOURS[index % len(_COLOURS)], _term(segment))
        for index, (name, segment) in enumerate((named or {"1": Segment((1,))}).items())
    ]
    task = Task(PLAIN, "Plain labels", (Input("scan", "Scan"),), tuple(structures))
    convention = Convention(PLAIN, task.title, PLAIN, values if len(reference.layers) == 1 else {})
    return labelling_from(reference, source, task, assigned, convention)


def _name(segment: Segment) -> str:
    return segment.label.title() if segment.label in (BACKGROUND, HEALTHY) else segment.label


def _term(segment: Segment) -> Term | None:
    scheme, _, value = segment.term.partition("^")
    code = Code(scheme, value, segment.label)
    return Term(code, code) if segment.term else None
