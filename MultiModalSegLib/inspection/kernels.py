"""How alike the kernels of two streams or two networks are, layer by layer."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from torch import nn


@dataclass(frozen=True)
class KernelSimilarity:
    layer: str
    other_layer: str
    shared: bool  # one set of weights serves both
    matched: float | None  # mean |cosine| of the filters, paired for the best fit; None if shapes differ
    by_chance: float | None  # the same after shuffling one side's weights
    spatial: float | None  # how alike the spatial patterns are, whatever the order and number of channels


def kernel_similarities(
    one: Mapping[str, nn.Module], other: Mapping[str, nn.Module]
) -> list[KernelSimilarity]:
    """Layers are paired in the order that they run, as far as the shorter network goes."""
    rng, similarities = np.random.default_rng(0), []
    for (name, mine), (other_name, theirs) in zip(one.items(), other.items(), strict=False):
        a, b = _filters(mine), _filters(theirs)
        matched = by_chance = None
        if a.shape == b.shape:
            matched, by_chance = _matched(a, b), _matched(a, rng.permutation(b.ravel()).reshape(b.shape))
        similarities.append(
            KernelSimilarity(name, other_name, mine is theirs, matched, by_chance, _spatial(a, b))
        )
    return similarities


def _filters(convolution: nn.Module) -> np.ndarray:
    """As (outputs, inputs, taps)."""
    weight = convolution.get_parameter("weight").detach().cpu().double().flatten(2).numpy()
    return weight.swapaxes(0, 1) if getattr(convolution, "transposed", False) else weight


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-30)


def _matched(one: np.ndarray, other: np.ndarray) -> float:
    cosines = np.abs(_unit(one.reshape(len(one), -1)) @ _unit(other.reshape(len(other), -1)).T)
    return float(cosines[linear_sum_assignment(cosines, maximize=True)].mean())


def _spatial(one: np.ndarray, other: np.ndarray) -> float | None:
    """The cosine between the two layers' covariances of different taps; near 0 for random kernels."""
    taps = one.shape[2]
    if taps != other.shape[2] or taps == 1:
        return None
    flat = (filters.reshape(-1, taps) for filters in (one, other))
    a, b = (_unit((kernels.T @ kernels)[np.triu_indices(taps, 1)]) for kernels in flat)
    return float(a @ b)
