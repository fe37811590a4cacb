"""A step of a stock MONAI loop on our network and recipe: in float32, bfloat16, or AMP on a GPU.

It has the settings that MONAI's guide to fast training gives for the cache, the allocator's tuning that ours
has, channels-last memory, and AdamW, which is cheaper than our optimiser.
"""

from pathlib import Path

import numpy as np
import torch
from monai import transforms
from monai.data import CacheDataset, DataLoader
from monai.losses import DiceLoss
from monai.utils import set_determinism
from torch.nn import functional
from torch.utils.data import RandomSampler

from benchmarks.bench import SEQUENCES, Sizes, file_of
from benchmarks.clock import mean_seconds
from benchmarks.results import Sample
from benchmarks.shared_recipe import pace, shared_recipe
from MultiModalSegLib.models.weights import build_network
from MultiModalSegLib.process import reuse_freed_memory
from MultiModalSegLib.training.recipe import Recipe, Sampling
from MultiModalSegLib.training.sampling import augmentations

_BOTH = ("image", "label")
_MOST_WORKERS = 8


def step_time(cohort: Path, device: str, sizes: Sizes, bf16: bool) -> Sample:
    reuse_freed_memory()
    recipe, on_gpu = shared_recipe(sizes)[0], device == "cuda"
    set_determinism(0)
    torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = False, True
    # Beside a network on the CPU, workers would only fight it for the cores.
    workers = min(torch.get_num_threads(), _MOST_WORKERS) if on_gpu else 0
    batches = iter(_loader(cohort, recipe, workers))
    network = build_network(recipe.network, recipe.task, recipe.outputs)
    network.to(device, memory_format=torch.channels_last_3d)
    optimiser = torch.optim.AdamW(network.parameters(), 1e-4)
    scaler, dice = torch.amp.GradScaler(device, enabled=on_gpu), DiceLoss(sigmoid=True, batch=True)

    def step() -> float:
        batch = next(batches)
        images, labels = (batch[key].as_tensor().to(device).float() for key in _BOTH)
        optimiser.zero_grad()
        with torch.autocast(device, enabled=bf16 or on_gpu):
            logits = network(images.contiguous(memory_format=torch.channels_last_3d), 0)
        logits = logits.float()
        loss = dice(logits, labels) + functional.binary_cross_entropy_with_logits(logits, labels)
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        return loss.item()

    seconds = mean_seconds(step, device, sizes.warm_up_steps, sizes.timed_steps)
    return Sample(seconds, note=f"MONAI {pace(recipe, seconds)}")


def _loader(cohort: Path, recipe: Recipe, workers: int) -> DataLoader:
    cases = [
        {"image": [file_of(case, name) for name in SEQUENCES], "label": file_of(case, "seg")}
        for case in sorted(cohort.iterdir())
    ]
    steps = [
        transforms.LoadImaged(_BOTH, ensure_channel_first=True),
        transforms.CropForegroundd(_BOTH, "image"),
        transforms.NormalizeIntensityd("image", nonzero=True, channel_wise=True),
        transforms.SpatialPadd(_BOTH, recipe.sampling.patch[::-1]),
        transforms.FgBgToIndicesd("label"),
        *_sampling(recipe.sampling),
        *(step for one in augmentations.build_augmentations(recipe.augmentations) for step in _changes(one)),
        transforms.ConvertToMultiChannelBasedOnBratsClassesd("label"),
    ]
    dataset = CacheDataset(cases, transforms.Compose(steps), copy_cache=False, progress=False)
    endless = RandomSampler(dataset, replacement=True, num_samples=2**30)  # so no epoch's start is timed
    return DataLoader(dataset, workers, batch_size=recipe.sampling.batch, sampler=endless)


def _sampling(settings: Sampling) -> list[transforms.Transform]:
    """MONAI's axes are x, y, z. One warp stands for rotation and scale, and comes as often as ours."""
    unwarped = (1 - settings.rotation_probability) ** 3 * (1 - settings.scale_probability)
    return [
        transforms.RandCropByPosNegLabeld(
            _BOTH,
            "label",
            settings.patch[::-1],
            pos=settings.on_structure,
            neg=1 - settings.on_structure,
            fg_indices_key="label_fg_indices",
            bg_indices_key="label_bg_indices",
        ),
        transforms.SelectItemsd(_BOTH),
        transforms.RandAffined(
            _BOTH,
            prob=1 - unwarped,
            rotate_range=np.radians(settings.rotation_degrees[::-1]).tolist(),
            scale_range=[[scale - 1 for scale in settings.scale]] * 3,
            mode=("bilinear", "nearest"),
            padding_mode="zeros",
        ),
        *(transforms.RandFlipd(_BOTH, 0.5, "xyz".index(axis)) for axis in settings.flip_axes),
    ]


def _changes(ours: augmentations.Augmentation) -> list[transforms.Transform]:
    prob = ours.probability
    match ours:
        case augmentations.GainAndShift(gain=(low, high), shift=shift, each_input=each):
            return [
                transforms.RandScaleIntensityd("image", (low - 1, high - 1), prob=prob, channel_wise=each),
                transforms.RandShiftIntensityd("image", shift, prob=prob, channel_wise=each),
            ]
        case augmentations.Noise(sigma=(_, most)):
            return [transforms.RandGaussianNoised("image", prob=prob, std=most)]
        case augmentations.Blur(sigma_voxels=sigma):
            return [transforms.RandGaussianSmoothd("image", sigma, sigma, sigma, prob=prob)]
        case augmentations.Gamma(gamma=gamma):
            return [transforms.RandAdjustContrastd("image", prob=prob, gamma=gamma)]
    raise ValueError(f"MONAI has no equivalent of {ours}.")
