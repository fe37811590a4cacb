"""Letting the network fill in what partly labelled cases leave open. Such labels are model-labelled."""

from dataclasses import replace

import numpy as np
import torch

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.inference.postprocessing import keep_one_piece_each
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.training.data.examples import Example, structure_points
from MultiModalSegLib.training.recipe import Recipe
from MultiModalSegLib.training.validation import predict_example

_SURE = 0.7


def is_partly_labelled(example: Example) -> bool:
    return bool((example.allowed.sum(axis=1) > 1).any())


def completed(network: Network, example: Example, recipe: Recipe, device: torch.device) -> Example:
    """Each voxel gets the likeliest class that its label allows, or stays open if the network is unsure."""
    probabilities = predict_example(network, example, recipe, device)
    classes, given = len(probabilities.values), np.asarray(example.codes, int)
    allowed = torch.from_numpy(example.allowed[:, :classes].T.copy())[:, torch.from_numpy(given)]
    probabilities = replace(probabilities, values=(probabilities.values + 1e-12) * allowed)
    if recipe.postprocessing.one_piece_each:
        keep_one_piece_each(probabilities)
    values = probabilities.values * allowed
    best = values.max(0)
    sure = (best.values > _SURE * values.sum(0)).numpy()
    likeliest = best.indices.numpy()
    if mend := declaration_of(recipe.task).function("mend_self_training"):
        mend(recipe.task, example, likeliest, sure)
    codes = np.where(sure, likeliest, given + classes)
    table = np.concatenate([np.eye(classes, example.allowed.shape[1], dtype=bool), example.allowed])
    codes = codes.astype(np.min_scalar_type(len(table)))
    return replace(example, codes=codes, allowed=table, points=structure_points(codes, table[:classes]))
