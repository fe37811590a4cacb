"""The steps of MONAI's brats_mri_segmentation bundle on one case, with random weights, to be timed.

python Testing/benchmarks/monai_steps.py T1CE T1 T2 FLAIR OUTPUT_FOLDER
"""

import sys

import torch
from monai import transforms
from monai.inferers import SlidingWindowInferer
from monai.networks.nets import SegResNet

*files, folder = sys.argv[1:]
network = SegResNet(
    blocks_down=(1, 2, 2, 4), blocks_up=(1, 1, 1), init_filters=16, in_channels=4, out_channels=3
)
images = transforms.NormalizeIntensity(nonzero=True, channel_wise=True)(transforms.LoadImage()(files))
with torch.inference_mode():
    whole = SlidingWindowInferer((240, 240, 160), overlap=0.5)
    core, tumour, enhancing = whole(images[None], network.eval())[0].sigmoid() > 0.5
    labels = torch.where(enhancing, 4, torch.where(core, 1, torch.where(tumour, 2, 0)))
transforms.SaveImage(folder, output_dtype="uint8", print_log=False)(labels[None])
