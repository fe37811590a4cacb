"""Tiny models with random weights, for tests that need several that differ."""

import torch

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.models.folder import write_description
from MultiModalSegLib.models.spec import FORMAT_VERSION, ModelSpec, NetworkSpec
from MultiModalSegLib.models.weights import build_network, save_weights

TINY = NetworkSpec("compact", {"width": 4, "growth": [1, 1], "depths": [1, 1]})


def write_model(folder, seed=0, members=1, task="brain", network=TINY, change=None):
    """`change` may edit each member's state before it is saved."""
    files = tuple(f"fold{number}.safetensors" for number in range(members))
    spec = ModelSpec(FORMAT_VERSION, builtin_tasks()[task], network, files)
    folder.mkdir(parents=True)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        for file in files:
            state = build_network(network, spec.task, spec.outputs).state_dict()
            for name, value in state.items():
                if name.endswith("bias"):
                    value.zero_()  # so that the scan, not a bias, decides each voxel's label
            if change:
                change(state)
            save_weights(state, folder / file)
    write_description(folder, spec)
    return folder
