"""A drawn short-axis stack, and folders of it laid out as ACDC, M&Ms and M&Ms-2 are downloaded."""

import nibabel
import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.volume import Grid, Volume

SPACING_ZYX_MM = (10, 2, 2)
OURS = {"MYO": 1, "LV": 3, "RV": 5}
ACDC = {"RV": 1, "MYO": 2, "LV": 3}
MNMS = {"LV": 1, "MYO": 2, "RV": 3}
FRAMES = (1.0, 0.9, 0.7, 0.85)  # the cavities' width in each
LABELLED = (1, 3)


def stack_labels(width=1.0, values=OURS, shape_zyx=(7, 72, 80)):
    """A ring that narrows towards the apex, with a crescent beside it."""
    y, x = (np.indices(shape_zyx[1:]) - np.reshape(shape_zyx[1:], (2, 1, 1)) / 2) * SPACING_ZYX_MM[1]
    labels = np.zeros(shape_zyx, np.uint8)
    for plane, size in zip(labels, np.sqrt(np.linspace(1, 0.25, len(labels))), strict=True):
        cavity_mm = 26 * size * width
        plane[np.hypot(y / 1.3, x + 26 * size) < 30 * size * width] = values["RV"]
        plane[np.hypot(y, x - 8) < cavity_mm + 8 / width] = values["MYO"]
        plane[np.hypot(y, x - 8) < cavity_mm] = values["LV"]
    return Volume(labels, Grid.upright(shape_zyx, SPACING_ZYX_MM))


def stack_scan(width=1.0, seed=0, **shape):
    """Bright blood, dark muscle, a rim of fat and then lung."""
    labels = stack_labels(width, **shape)
    away = np.stack([ndimage.distance_transform_edt(plane == 0) for plane in labels.voxels_zyx])
    tissue = np.choose(
        labels.voxels_zyx, [np.select([away < 1.5, away < 4], [200, 450], 60), 180, 0, 700, 0, 650]
    )
    noise = np.random.default_rng(seed).normal(0, 20, (2, *tissue.shape))
    voxels = np.hypot(ndimage.gaussian_filter(tissue.astype(float), (0, 0.6, 0.6)) + noise[0], noise[1])
    return Volume(voxels.astype(np.int16), labels.grid)


def write(path, *volumes, blank_sform=False):
    """Several volumes make a 4D file."""
    voxels = np.stack([one.voxels_zyx for one in volumes]).T
    image = nibabel.Nifti1Image(voxels if len(volumes) > 1 else voxels[..., 0], np.diag([-2, -2, 10, 1]))
    if blank_sform:
        image.set_sform(np.diag([-1, -1, 1, 1]), code=1)
        image.header["pixdim"][1:4] = SPACING_ZYX_MM[::-1]
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def write_acdc(root, patients=(1, 2, 101)):
    for number in patients:
        name = f"patient{number:03d}"
        folder = root / ("testing" if number > 100 else "training") / name
        scans = [stack_scan(width, (number, frame)) for frame, width in enumerate(FRAMES)]
        write(folder / f"{name}_4d.nii.gz", *scans, blank_sform=True)
        for frame in LABELLED:
            labels = stack_labels(FRAMES[frame - 1], ACDC)
            write(folder / f"{name}_frame{frame:02d}.nii.gz", scans[frame - 1], blank_sform=True)
            write(folder / f"{name}_frame{frame:02d}_gt.nii.gz", labels, blank_sform=True)
        (folder / "Info.cfg").write_text(
            "ED: 1\nES: 3\nGroup: NOR\nHeight: 170.0\nNbFrame: 4\nWeight: 70.0\n"
        )
        (folder / "MANDATORY_CITATION.md").write_text("Cite the paper.\n")
    return root


def write_mnms(root):
    places = {"A0B1C2": "Training/Labeled", "D3E4F5": "Validation", "G6H7I8": "Testing"}
    for number, (code, place) in enumerate((places | {"J9K0L1": "Training/Unlabeled"}).items()):
        folder = root / place / code
        write(folder / f"{code}_sa.nii.gz", *(stack_scan(w, (number, n)) for n, w in enumerate(FRAMES)))
        labels = [stack_labels(width, MNMS) for width in FRAMES]
        for frame, one in enumerate(labels, 1):
            one.voxels_zyx[:] *= frame in LABELLED
        if code in places:
            write(folder / f"{code}_sa_gt.nii.gz", *labels)
    rows = "".join(f"{code},A,0,2\n" for code in places)
    (root / "M&Ms_Dataset_information.csv").write_text(f"External code,Vendor,ED,ES\n{rows}")
    return root


def write_mnms2(root):
    for number in (1, 2):
        start = root / "dataset" / f"{number:03d}" / f"{number:03d}"
        scans = [stack_scan(width, (number, frame)) for frame, width in enumerate(FRAMES)]
        for view, box in (("SA", None), ("LA", (slice(3, 4), slice(0, 72), slice(0, 80)))):
            write(start.with_name(f"{start.name}_{view}_CINE.nii.gz"), *(scan.cropped(box) for scan in scans))
            for phase, frame in zip(("ED", "ES"), LABELLED, strict=True):
                name, labels = f"{start.name}_{view}_{phase}", stack_labels(FRAMES[frame - 1], MNMS)
                write(start.with_name(f"{name}.nii.gz"), scans[frame - 1].cropped(box))
                write(start.with_name(f"{name}_gt.nii.gz"), labels.cropped(box))
    return root
