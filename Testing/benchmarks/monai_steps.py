"""The steps of MONAI's brats_mri_segmentation bundle, with random weights.

They run in float32 as published, in bfloat16 and channels-last on request, and under AMP on a GPU.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from monai import transforms
from monai.inferers import SlidingWindowInferer
from monai.networks.nets import SegResNet

from benchmarks.bench import SEQUENCES, file_of


def steps_for(
    output: Path, device: str, window_xyz: Sequence[int], bf16: bool = False
) -> Callable[[Path], None]:
    network = SegResNet(
        blocks_down=(1, 2, 2, 4), blocks_up=(1, 1, 1), init_filters=16, in_channels=4, out_channels=3
    )
    torch.nn.init.constant_(network.conv_final[-1].conv.bias, -100)  # noise would be slow to compress
    layout = torch.channels_last_3d if bf16 else torch.contiguous_format
    network.to(device, memory_format=layout).eval()
    load, normalise = transforms.LoadImage(), transforms.NormalizeIntensity(nonzero=True, channel_wise=True)
    infer = SlidingWindowInferer(window_xyz, overlap=0.5)
    save = transforms.SaveImage(output, output_dtype="uint8", print_log=False)

    def steps(case: Path) -> None:
        images = normalise(load([file_of(case, name) for name in SEQUENCES]))
        with torch.inference_mode(), torch.autocast(device, enabled=bf16 or device == "cuda"):
            core, tumour, enhancing = infer(images[None].to(device), network)[0].sigmoid() > 0.5
            labels = torch.where(enhancing, 4, torch.where(core, 1, torch.where(tumour, 2, 0))).cpu()
        save(labels[None])

    return steps


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--device", required=True)
    parser.add_argument("--window", type=int, nargs=3, required=True)
    parser.add_argument("--bf16", action="store_true")
    options = parser.parse_args()
    steps = steps_for(options.output, options.device, options.window, options.bf16)
    for case in options.cases:
        steps(case)


if __name__ == "__main__":
    main()
