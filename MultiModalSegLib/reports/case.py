"""The one page that reports a case."""

from collections.abc import Mapping, Sequence

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.provenance import Provenance
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.evaluation.metrics import WARNED
from MultiModalSegLib.measures.masks import Masks
from MultiModalSegLib.measures.rows import Measure
from MultiModalSegLib.messages import Note, unworded
from MultiModalSegLib.reports.case_pictures import case_pictures
from MultiModalSegLib.reports.measure_tables import lesion_table, structure_table
from MultiModalSegLib.reports.page import Block, Page, Table

_MOST_LESIONS = 3  # of each structure


def case_page(
    masks: Masks,
    measures: Sequence[Measure],
    scans: Mapping[str, Volume],
    facts: Sequence[tuple[str, str]],
    notes: Sequence[Note],
) -> Page:
    """Warnings stand above the pictures, other notes in the small print. `scans` lie where the labels do."""
    declared, warnings = declaration_of(masks.task).measures, [note for note in notes if note.is_warning]
    warned = {note.subject for note in warnings} & set(masks.names)
    blocks: list[Block] = [
        case_pictures(masks, measures, scans),
        Table(
            "Volumes",
            tuple(structure_table(measures, warned)),
            f"{WARNED} See the warnings." if warned else "",
        ),
    ]
    lesions, others = lesion_table(measures, declared.size_rule, _MOST_LESIONS)
    if lesions:
        blocks.append(Table("Lesions", tuple(lesions), others, text_columns=2))
    method = declared.method if any(row.lesion or row.mass_g for row in measures) else ""
    return Page(
        f"{masks.task.title}: segmentation report",
        tuple(facts),
        tuple(note.text(unworded) for note in warnings),
        tuple(blocks),
        tuple(filter(None, (method, " ".join(note.cause for note in notes if not note.is_warning)))),
    )


def provenance_facts(provenance: Provenance) -> list[tuple[str, str]]:
    model = provenance.algorithm or "Not recorded in the file"
    if provenance.models:
        model = f"{' + '.join(provenance.models)} (MultiModalSeg {provenance.version})"
    return [("Model", model), ("Labels", provenance.state_text)]
