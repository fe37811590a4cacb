"""A task may have a second bundled model, for stacks of thick slices. The scan decides between the two."""

from collections.abc import Sequence

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.messages import Note
from MultiModalSegLib.models.catalogue import BUNDLED, find_model, model_folders
from MultiModalSegLib.models.folder import Model


def routed(models: Sequence[Model], exam: Exam) -> tuple[Sequence[Model], list[Note]]:
    """The models to run, and a note if they are not those given. Only the task's default gives way."""
    declared, grid = declaration_of(models[0].spec.task), exam.first.grid
    is_default = [model.folder.resolve() for model in models] == [(BUNDLED / declared.model).resolve()]
    if not (is_default and declared.is_stack(next(iter(exam.scans)), grid.spacing_zyx_mm, grid.shape_zyx)):
        return models, []
    if declared.stack_model not in model_folders():
        return models, []
    cause = (
        f"The scan is a stack of {grid.spacing_zyx_mm.max():.3g} mm slices, so {declared.stack_model} was "
        f"used in place of {declared.model}, which is for 3D scans."
    )
    return [find_model(declared.stack_model)], [Note(cause, code="routed")]
