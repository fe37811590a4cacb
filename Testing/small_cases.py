"""Scans of a few thousand voxels, for tests that train or import a model."""

import numpy as np

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.images import read_volume, write_volume

# Outside, healthy, necrosis, oedema, enhancing.
_BRAIN = {
    "t1": (0, 500, 200, 400, 450),
    "t1ce": (0, 500, 200, 400, 1000),
    "t2": (0, 400, 1000, 800, 600),
    "flair": (0, 400, 500, 900, 700),
}
_MMWHS = np.array([0, 205, 420, 500, 550, 600, 820, 850], np.uint16)


def write_brain(folder, name="patient7", seed=0, shape_zyx=(16, 16, 16), grid=None):
    """Write a case in BraTS 2021's values. Returns its scans' files by input, and its labels in ours."""
    rng = np.random.default_rng(seed)
    tissues = np.zeros(shape_zyx, np.uint8)
    tissues[1:-1, 1:-1, 1:-1] = 1
    tissues[3:13, 2:12, 3:14] = 3
    tissues[4:11, 4:11, 5:13] = 4
    tissues[5:10, 5:10, 7:12] = 2
    grid = grid or Grid.upright(shape_zyx)
    files = {sequence: folder / name / f"{name}_{sequence}.nii.gz" for sequence in _BRAIN}
    for sequence, levels in _BRAIN.items():
        voxels = (np.array(levels)[tissues] + rng.normal(0, 20, shape_zyx)) * (tissues > 0)
        write_volume(Volume((voxels * rng.uniform(0.5, 2)).astype(np.int16), grid), files[sequence])
    reference = np.array([0, 0, 1, 2, 4], np.uint8)[tissues]
    write_volume(Volume(reference, grid), folder / name / f"{name}_seg.nii.gz")
    return files, np.minimum(reference, 3)


def write_heart(folder, modality, seed=0):
    """Write a case in MM-WHS' values, a structure in each octant. Returns as `write_brain` does."""
    rng = np.random.default_rng(seed)
    labels = np.kron(np.arange(8).reshape(2, 2, 2), np.ones((8, 8, 8))).astype(np.uint8)
    # The background is mid-grey, as is the padding of a scan scaled from -1 to 1.
    levels = np.array([4, 0, 1, 2, 5, 6, 7, 8] if modality == "ct" else [4, 7, 0, 5, 1, 8, 2, 6]) * 100
    grid, name = Grid.upright(labels.shape), f"{modality}_case{seed}"
    scan = folder / name / f"{name}_image.nii.gz"
    write_volume(Volume((levels[labels] + rng.normal(0, 5, labels.shape)).astype(np.int16), grid), scan)
    write_volume(Volume(_MMWHS[labels], grid), scan.with_name(f"{name}_label.nii.gz"))
    return {modality: scan}, labels


def nnunet_labels(trained, files, scratch):
    """What nnunetv2 itself reads, predicts and writes for a folder that a test has made."""
    import torch
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    predictor = nnUNetPredictor(device=torch.device("cpu"), allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(str(trained), None)
    reader = predictor.plans_manager.image_reader_writer_class()
    images, properties = reader.read_images([str(path) for path in files])
    reader.write_seg(
        predictor.predict_single_npy_array(images, properties), str(scratch / "theirs.nii.gz"), properties
    )
    return read_volume(scratch / "theirs.nii.gz").voxels_zyx
