"""Runs each public format through its own tool and through ours, and prints how far the labels agree.

    PYTHONPATH=Testing python -m public_tools AUTO3DSEG MODEL_ZOO BRATS_CASE CT --python PYTHON

The first two are clones of lassoan/SlicerMONAIAuto3DSeg and Project-MONAI/model-zoo. PYTHON runs their code,
and needs monai 1.4, fire, pynrrd, nibabel and pytorch-ignite. The networks are narrowed and have random
weights, which a server on this machine publishes.
"""

import json
import os
import shutil
import subprocess
from argparse import ArgumentParser
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk
import torch
from monai.bundle import ConfigParser
from published import balanced, publishing, write_auto3dseg, zipped

from MultiModalSegLib import add_model, segment
from MultiModalSegLib.evaluation.metrics import dice

BRATS, CT = "brats_mri_segmentation", "wholeBody_ct_segmentation"
HEART = {44: 1, 45: 2, 46: 3, 47: 4, 48: 5, 49: 7}  # the CT bundle's values, and ours


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def run_theirs(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def report(title, ours, theirs):
    values = np.unique(theirs[theirs > 0])
    lowest = min(dice(ours == value, theirs == value) for value in values)
    fewest = min(np.count_nonzero(theirs == value) for value in values)
    differing = f"{np.count_nonzero(ours != theirs)} of {ours.size} voxels differ"
    print(f"{title}: {len(values)} labels of {fewest} voxels or more, lowest Dice {lowest:.5f}, {differing}")


def run_ours(server, name, folder, scans):
    server.publish(name, zipped(folder).read_bytes(), checksum=True)
    add_model(name, agree=True)
    return segment(scans, model=name, device="cpu", force=True).labels


def check_auto3dseg(options, server, name, scans, **config):
    folder = write_auto3dseg(Path("built", name).absolute(), roi_size=[128, 128, 96], **config)
    files = [f"{name}-{key}.nrrd" for key in ("flair", "t1ce", "t1", "t2")]
    for file, key in zip(files, ("flair", "t1ce", "t1", "t2"), strict=True):
        sitk.WriteImage(scans[key], file)
    run_theirs(
        *(options.python, options.auto3dseg / "MONAIAuto3DSeg/Scripts/auto3dseg_segresnet_inference.py"),
        *("--model-file", folder / "model.pt", "--image-file", files[0], "--result-file", "theirs.nrrd"),
        *(f"--image-file-{number}={file}" for number, file in enumerate(files[1:], 2)),
    )
    report(f"Auto3DSeg {config or ''}", run_ours(server, name, folder, scans), voxels("theirs.nrrd"))


def check_bundle(options, server, name, scans, values):
    folder = shutil.copytree(options.model_zoo / "models" / name, Path("built", name).absolute())
    config = json.loads((folder / "configs/inference.json").read_text())
    config["network_def"] |= {"init_filters": 8, "blocks_down": [1, 1, 1], "blocks_up": [1, 1]}
    (folder / "configs/inference.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    network = ConfigParser(config["network_def"]).get_parsed_content()
    head = network.conv_final[2].conv
    if name == CT:  # or else the heart's few classes would seldom win
        head.weight.data[list(HEART)] *= 3
    (folder / "models").mkdir()
    torch.save(balanced(network, head), folder / "models/model.pt")
    files = [f"{key}.nii" for key in scans]
    for file, scan in zip(files, scans.values(), strict=True):
        sitk.WriteImage(scan, file)
    run_theirs(
        *(options.python, "-m", "monai.bundle", "run", "--config_file", folder / "configs/inference.json"),
        *("--bundle_root", folder, "--output_dir", f"{name}-out", "--dataloader#num_workers", 0),
        *("--dataset#data", [{"image": files[0] if name == CT else files}], "--evaluator#amp", False),
    )
    (result,) = Path(f"{name}-out").rglob("*.nii.gz")
    theirs = voxels(result)
    theirs = np.select([theirs == value for value in values], list(values.values()))
    report(name, run_ours(server, name, folder, scans), theirs)


def main():
    parser = ArgumentParser(description=__doc__)
    for name in ("auto3dseg", "model_zoo", "brats_case", "ct", "--python"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    options = parser.parse_args()
    scans = {
        key: sitk.ReadImage(next(options.brats_case.glob(f"*_{key}.nii.gz")), sitk.sitkFloat32)
        for key in ("t1ce", "t1", "t2", "flair")
    }
    with TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["MULTIMODALSEG_HOME"] = scratch
        with publishing() as server:
            check_auto3dseg(options, server, "brats-gli", scans)
            thick = {key: scan[60:180, 60:180, 20:140:2] for key, scan in scans.items()}
            check_auto3dseg(options, server, "brats-men", thick, orientation_ras=True)
            check_bundle(options, server, BRATS, scans, {1: 1, 2: 2, 4: 3})
            check_bundle(options, server, CT, {"ct": sitk.ReadImage(options.ct)}, HEART)


if __name__ == "__main__":
    main()
