"""What a click model's card scores: how far it gets with no segmenting model at all."""

import numpy as np

from MultiModalSegLib.correction.corrector import Corrector
from MultiModalSegLib.correction.reach import among
from MultiModalSegLib.correction.scans import ClickScans
from MultiModalSegLib.correction.simulated_user import next_click
from MultiModalSegLib.data.clicks import Click
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.labels.conventions import Convention
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.progress import SILENT

CLICKS_FOR_CARD = 30  # enough to reach each of a heart's seven structures


def clicked_from_nothing(model: Model, exam: Exam, reference: Volume, convention: Convention) -> Volume:
    """The labels that a simulated user draws with a few clicks, on the reference's grid."""
    task = model.spec.task
    names = convention.scorable(task)
    undivided = bool(task.undivided and not set(task.parts(task.undivided.region)) & set(names))
    written = {structure.name: structure.value for structure in task.written_structures}
    own_values = {int(value): written.get(name) for value, name in convention.values.items()}
    truth = {
        name: among(reference.voxels_zyx, [v for v, own in own_values.items() if own in task.values(name)])
        for name in names
    }
    corrector = Corrector(model, ClickScans.of(exam, model, SILENT), undivided)
    labels = Volume(np.zeros(reference.grid.shape_zyx, np.uint16), reference.grid)
    clicks: list[Click] = []
    while len(clicks) < CLICKS_FOR_CARD and (click := next_click(labels, truth, task)):
        corrector.apply(labels, click, clicks)
        clicks.append(click)
    return labels
