from dataclasses import replace
from itertools import groupby

import numpy as np
import torch
from geometry import seeds
from hypothesis import given

from MultiModalSegLib.data.declaration import builtin_task, declaration_of
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference.devices import CPU
from MultiModalSegLib.labels.conventions import conventions
from MultiModalSegLib.training.data.examples import Example, class_names, structure_points
from MultiModalSegLib.training.data.preparation import prepare_example
from MultiModalSegLib.training.losses import Loss
from MultiModalSegLib.training.recipe import Sampling, load_recipe
from MultiModalSegLib.training.sampling.augmentations import grafted
from MultiModalSegLib.training.sampling.batches import BatchesAhead, BatchSource
from MultiModalSegLib.training.sampling.patches import Patch, cut_patch


@given(seeds)
def test_labels_move_with_the_image(seed):
    codes = np.zeros((30, 40, 50), np.uint8)
    codes[5:20, 10:30, 25:45] = 1
    allowed = np.eye(2, 3, dtype=bool)
    example = Example(
        codes[None].astype(np.float16), codes, allowed, structure_points(codes, allowed), ("a",), 0, ()
    )
    settings = Sampling(
        (16, 24, 32), on_structure=1, rotation_degrees=(30,) * 3, scale=(0.7, 1.4), flip_axes=("z", "x")
    )
    patch = cut_patch(example, settings, 2, np.array([2.0, 1, 1]), np.random.default_rng(seed), CPU)
    assert patch.codes.shape == patch.images.shape[1:] == (20, 28, 36)
    assert patch.codes.any()
    assert torch.all(patch.images[0][patch.codes == 1] >= 0.125 - 1e-4)
    assert torch.all(patch.images[0][patch.codes == 0] <= 0.875 + 1e-4)


def child_example(recipe):
    """Along z: surroundings, a left ventricle 24 mm deep, a long aorta, and a vena cava."""
    column = np.repeat([0, 1, 5, 7], [8, 16, 46, 2])
    labels = np.broadcast_to(column[:, None, None], (72, 16, 16))
    scan = Volume(labels * 10.0, Grid.upright(labels.shape, (1.5,) * 3))
    return prepare_example(Exam({"mr": scan}, scan.grid, {}), labels, conventions()["hvsmr"], recipe)


def test_partial_labels_stay_open_except_where_anatomy_settles_them():
    recipe = load_recipe("heart")
    example = child_example(recipe)
    names = np.array(class_names(recipe.task))
    column = ["/".join(names[example.allowed[code]]) for code in example.codes[:, 8, 8]]
    runs = [name for name, _ in groupby(column)]
    assert runs == ["background", "background/MYO", "MYO", "LV", "AA", "background/AA", "background"]


def test_an_open_class_costs_nothing_but_a_wrong_one_does():
    steady = {"sampling.rotation_probability": 0, "sampling.scale_probability": 0, "sampling.out_of_place": 0}
    recipe = load_recipe("heart", {"patch": [80, 16, 16], "loss": {"cross_entropy": 1}, **steady})
    example = child_example(recipe)
    batch = BatchSource([example], recipe, 0, CPU, 0).batch(0)
    loss = Loss(recipe, [example], CPU)
    columns = batch.allowed[:, :8].long() * torch.arange(1, 9)

    def cost(choice):
        return loss(torch.eye(8)[choice[batch.codes.long()]].movedim(-1, 1) * 30, batch)

    assert (batch.allowed.sum(1) > 1)[batch.codes.long()].any()
    assert cost(batch.allowed.long().argmax(1)) < 1e-4
    assert cost(columns.argmax(1)) < 1e-4
    assert cost(columns.argmin(1)) > 1


def test_a_gap_at_the_mitral_valve_and_a_missing_wall_are_mended():
    task = load_recipe("heart").task
    names = class_names(task)
    atrium, ventricle, wall = (names.index(name) for name in ("LA", "LV", "MYO"))
    classes = np.zeros((70, 60, 60), int)
    classes[5:30, 15:45, 15:45], classes[33:58, 15:45, 15:45], classes[58:61, 15:45, 15:45] = (
        atrium,
        ventricle,
        wall,
    )
    scan = np.full(classes.shape, 0.2)
    scan[5:58, 15:45, 15:45] = 1
    sure = np.ones(classes.shape, bool)
    allowed = np.array([[name != "LA" for name in names], [name == "LA" for name in names]])
    example = Example(scan[None], (classes == atrium).astype(np.uint8), allowed, {}, ("mr",), 1)
    assert declaration_of(replace(task, name="own")).function("mend_self_training") is None
    declaration_of(task).function("mend_self_training")(task, example, classes, sure)
    assert np.all(classes[30:33, 20:40, 20:40] == ventricle)
    assert classes[45, 30, 44:53].tolist() == [ventricle, wall, wall, 0, 0, 0, 0, 0, 0]
    assert sure[45, 30, 46] and not sure[45, 30, 48] and sure[45, 30, 52]
    assert not classes[15, 30, 45:].any()


@given(seeds)
def test_a_graft_brings_its_labels_and_stays_inside_the_host(seed):
    rng = np.random.default_rng(seed)
    host_images, lesion = torch.ones(1, 40, 40, 40), torch.zeros(40, 40, 40, dtype=torch.int16)
    host_images[..., 26:] = 0
    lesion[tuple(slice(start, start + 14) for start in rng.integers(10, 20, 3))] = 1
    host = Patch(host_images, torch.zeros_like(lesion), np.eye(1, 4, dtype=bool), ("a",))
    donor = Patch(2 + 3.0 * lesion[None], lesion, np.eye(4, dtype=bool)[[0, 2]], ("a",))
    mixed = grafted(host, donor, builtin_task("brain"), rng)
    classes = torch.from_numpy(mixed.allowed.argmax(axis=1))[mixed.codes.long()]
    assert torch.equal(classes == 2, mixed.images[0] > 3) and (classes == 2).any()
    assert not mixed.images[..., 26:].any() and mixed.images[0, 0, 0, 0] < 1.01


def test_batches_drawn_ahead_are_those_of_their_step_and_of_the_present_examples():
    examples = ["old"]
    batches = BatchesAhead(lambda step: (step, examples[0]), overlapped=True)
    assert [batches.take(step) for step in (5, 6, 9)] == [(5, "old"), (6, "old"), (9, "old")]
    batches.discard()
    examples[0] = "new"
    assert batches.take(10) == (10, "new")
