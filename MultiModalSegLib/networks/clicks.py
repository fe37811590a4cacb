"""A small network that redraws one structure or region around a click."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from MultiModalSegLib.networks.base import Network, Ports
from MultiModalSegLib.networks.compact import CompactUNet

_LEARNT_CHANNELS = 3
_NEAR_VOXELS = (2.5, 9.0)
_AROUND_VOXELS = 8.0  # the spread of what sets the scale of differences, whatever the patch's size
_LIKENESS_FALL = 3.0
_FIRST_TRUST = 3.0  # in logits: an untrained network leaves the labels as they are


@dataclass(frozen=True, eq=False)
class Prompt:
    """The labels as they are, and one click in each patch. Class 0 is the background."""

    classes: Tensor  # (N, Z, Y, X), whole numbers
    members: Tensor  # (N, classes), true for those that make up the clicked structure or region
    adds: Tensor  # (N,), true where it is missing at the click, false where it is wrong
    points_zyx: Tensor  # (N, 3), indices

    @property
    def inside(self) -> Tensor:
        """Where the labels now have the clicked structure or region."""
        return self.members.gather(1, self.classes.flatten(1)).view_as(self.classes)

    def distances(self) -> Tensor:
        """From the click, in voxels."""
        z, y, x = (
            (torch.arange(size, device=self.classes.device) - centres[:, None]).square()
            for size, centres in zip(self.classes.shape[1:], self.points_zyx.T.float(), strict=True)
        )
        return (z[:, :, None, None] + y[:, None, :, None] + x[:, None, None, :]).sqrt_()


class ClickNetwork(Network):
    """Channel 0 of its output is the logit of the clicked structure or region; the rest are the classes'.

    A compact U-Net sets the weights of a linear rule at each voxel, on how the voxel differs from the clicked
    one. So a coarse network still follows the scans' edges. It takes the compact U-Net's arguments.
    """

    def __init__(self, ports: Ports, **arguments: Any) -> None:
        super().__init__()
        self._cues = ports.inputs + 3
        self.of_class = nn.Embedding(ports.outputs, _LEARNT_CHANNELS)
        self.of_target = nn.Linear(ports.outputs, _LEARNT_CHANNELS, bias=False)
        inputs = ports.inputs + 5 + _LEARNT_CHANNELS
        self.unet = CompactUNet(Ports(inputs, self._cues + 1 + ports.outputs, ports.streams), **arguments)
        for name, values in self.unet.named_parameters():
            if ".head." in name:
                nn.init.zeros_(values)
        self.size_multiple = self.unet.size_multiple
        self.features_per_voxel = self.unet.features_per_voxel

    def fold_norms(self) -> None:
        self.unet.fold_norms()

    def forward(self, images: Tensor, stream: int, prompt: Prompt) -> Tensor:
        scans = images.float().movedim(1, -1)  # channels come last until the U-Net
        sign = torch.where(prompt.adds, 1.0, -1.0).view(-1, 1, 1, 1, 1)
        distances = prompt.distances()[..., None]
        differences, likeness = _compared_with_click(scans, prompt.points_zyx, distances)
        near, wide = (sign * torch.exp(distances / -voxels) for voxels in _NEAR_VOXELS)
        inside = prompt.inside[..., None] * 2.0 - 1
        labelled = (prompt.classes > 0)[..., None].float()
        tables = 0.3 * self.of_class.weight + self.of_target(prompt.members.float())[:, None]
        one_hot = prompt.classes.flatten(1)[..., None] == torch.arange(tables.shape[1], device=scans.device)
        learnt = (one_hot.to(tables) @ tables).view(*scans.shape[:-1], -1)
        likeness = sign * likeness
        features = torch.cat([scans, inside, labelled, near, wide, likeness, learnt], -1)
        outputs = self.unet(features.movedim(-1, 1), stream).movedim(1, -1).float()
        weights, bias, classes = outputs.split([self._cues, 1, tables.shape[1]], -1)
        cues = torch.cat([differences, likeness, inside, near], -1)
        logit = (weights * cues).sum(-1, keepdim=True) + bias + _FIRST_TRUST * (inside + 2 * near)
        return torch.cat([logit, classes], -1).movedim(-1, 1)


def _compared_with_click(scans: Tensor, points_zyx: Tensor, distances: Tensor) -> tuple[Tensor, Tensor]:
    """Each scan's difference from the clicked voxel, in the deviations near it, and a likeness up to 1."""
    samples, axes = scans[:, ::3, ::3, ::3], (1, 2, 3)
    weights = torch.exp(-0.5 * (distances[:, ::3, ::3, ::3] / _AROUND_VOXELS).square())
    weights /= weights.sum(axes, keepdim=True)
    means = (weights * samples).sum(axes, keepdim=True)
    deviations = (weights * (samples - means).square()).sum(axes, keepdim=True).sqrt()
    given = deviations > 1e-4  # a missing scan is all 0
    clicked = scans[torch.arange(len(scans)), *points_zyx.T][:, None, None, None]
    differences = ((scans - clicked) * (given / deviations.clamp(min=1e-4))).clamp_(-3, 3)
    fall = -_LIKENESS_FALL / given.sum(-1, keepdim=True).clamp(min=1)
    return differences, (differences.square().sum(-1, keepdim=True) * fall).exp_()
