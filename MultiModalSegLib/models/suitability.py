"""Whether models suit each other, and the scans that they are given."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.spec import ModelSpec


def essence(task: Task) -> object:
    """What two tasks must have in common for their models to be interchangeable."""
    return task.streams, [(structure.value, structure.name) for structure in task.structures]


def has_task(spec: ModelSpec, task: Task) -> bool:
    """Whether a model does `task`. Its titles and colours may be those of an earlier version."""
    return spec.task.name == task.name and essence(spec.task) == essence(task)


def common_task(models: Sequence[Model]) -> Task:
    for model in models[1:]:
        if essence(model.spec.task) != essence(models[0].spec.task):
            raise InputError(
                f"The models {models[0].name} and {model.name} are for different tasks.", "Use one."
            )
    task = models[0].spec.task
    is_mixed = any(model.spec.task.structures != task.structures for model in models)
    return declaration_of(task).task if is_mixed else task  # one tumour's words do not suit another's model


def require_alike(models: Sequence[Model]) -> None:
    """In an ensemble, a model would vote against each structure that it leaves out."""
    for one, other in pairwise(models):
        require(
            one.spec.outputs.left_out(one.spec.task) == other.spec.outputs.left_out(other.spec.task),
            f"The models {one.name} and {other.name} give different structures, so they form no ensemble.",
            "Use one.",
        )


def in_fixed_order(models: Sequence[Model]) -> list[Model]:
    """Sort them, so that neither an ensemble nor its name depends on the order that was given."""
    return sorted(models, key=lambda model: (model.name, model.folder.resolve()))


def has_uncertainty(models: Sequence[Model]) -> bool:
    """Whether there are answers to compare: those of several networks, or of one for mirror images."""
    return sum(len(model.spec.members) for model in models) > 1 or any(m.spec.mirror_axes for m in models)


def require_mirroring(models: Sequence[Model]) -> None:
    for model in models:
        require(
            model.spec.mirror_axes or (model.spec.nnunet and model.spec.nnunet.mirror_axes),
            f"The model {model.name} was not trained on mirror images, so it would answer them wrongly.",
            "Leave mirroring out.",
            code="no-mirroring",
            option="mirror",
        )


def require_suitable(model: Model, inputs: Collection[str]) -> None:
    spec = model.spec
    stream = spec.task.streams[spec.task.stream_of(inputs)]
    trained = [name for name in stream if name in (spec.trained_inputs or stream)]
    if untrained := [name for name in inputs if name not in trained]:
        raise InputError(
            f"The model {model.name} was not trained on {', '.join(untrained)}.", "Choose another model."
        )
    if not spec.inputs_optional and (missing := [name for name in trained if name not in inputs]):
        raise InputError(
            f"The model {model.name} also needs {', '.join(missing)}.", "Add it, or use another."
        )
