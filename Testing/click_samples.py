"""A click model whose answer is known without training."""

from dataclasses import replace

import numpy as np
from untrained import write_model

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.models.folder import open_model, write_description
from MultiModalSegLib.models.spec import NetworkSpec

TINY = NetworkSpec("clicks", {"width": 4, "growth": [1, 1], "depths": [1, 1]})


def write_click_model(folder, task="brain"):
    """It takes whatever looks like the clicked voxel. A real one's weights differ from voxel to voxel."""

    def by_likeness(state):
        (bias,) = (values for name, values in state.items() if name.endswith(".head.bias"))
        bias[4 if task == "brain" else 1] = 8

    write_model(folder, task=task, network=TINY, change=by_likeness)
    write_description(folder, replace(open_model(folder).spec, inputs_optional=True))
    return folder


def two_balls():
    """A scan for the heart's task with two bright balls 110 mm apart, and a mask of each."""
    grid = Grid.upright((40, 40, 100), (1.5, 1.5, 1.5))
    places = np.moveaxis(np.indices(grid.shape_zyx), 0, -1)
    balls = [np.linalg.norm(places - (20, 20, x), axis=-1) < 8 for x in (13, 86)]
    voxels = 100 + 500 * (balls[0] | balls[1]) + np.random.default_rng(0).normal(0, 5, grid.shape_zyx)
    return Volume(voxels.astype(np.int16), grid), balls
