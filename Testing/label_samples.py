"""Small label maps and Slicer segmentations for the tests of scoring."""

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.spatial.itk import to_image

SHAPE = (20, 26, 30)
GRID = Grid.upright(SHAPE, (2.0, 1.0, 0.8))
NECROSIS, EDEMA, ENHANCING, TISSUE = "SCT^6574001", "SCT^79654002", "NCIt^C113842", "SCT^85756007"


def tumour(shift=0):
    """Nested boxes in our values: oedema around enhancing tumour around necrosis."""
    labels = np.zeros(SHAPE, np.uint8)
    labels[3:16, 4:20, 5:22], labels[5:14, 7:17, 8:19], labels[7:11, 9:14, 10:15] = 2, 3, 1
    return np.roll(labels, shift, axis=2)


def heart(shift=0):
    labels = np.zeros(SHAPE, np.uint8)
    for value in range(1, 8):
        labels[2 * value : 2 * value + 2, 4:20, 5 : 12 + 2 * value] = value
    return np.roll(labels, shift, axis=2)


def save(path, labels, values=None, grid=GRID):
    """`values` lists what to write for 0, 1, 2 and so on."""
    write_volume(Volume(labels if values is None else np.array(values, np.uint16)[labels], grid), path)
    return path


def save_segmentation(path, layers, segments, grid=GRID):
    """Each segment is (name, layer, value) with an optional coded type."""
    images = [to_image(Volume(np.ascontiguousarray(layer, np.uint8), grid)) for layer in layers]
    image = sitk.Compose(images) if len(images) > 1 else images[0]
    for index, (name, layer, value, *term) in enumerate(segments):
        entry = f"List~SCT^85756007^Tissue~{term[0] if term else TISSUE}^Meaning~^^~Anatomy~^^~^^"
        fields = {"ID": f"S{index}", "Name": name, "Layer": layer, "LabelValue": value}
        for key, text in {**fields, "Tags": f"TerminologyEntry:{entry}|"}.items():
            image.SetMetaData(f"Segment{index}_{key}", str(text))
    draft = path.with_name("draft.nrrd")  # On Windows, ITK garbles a name with accents.
    sitk.WriteImage(image, str(draft))
    return draft.replace(path)


def figures(rows, keys=("dice", "hd_mm", "hd95_mm", "msd_mm", "reference_ml", "lesion_dice")):
    """By structure and metric, for comparing with pytest.approx."""
    return {(row["structure"], key): row[key] for row in rows for key in keys if key in row}


def dice_of(result):
    return {row["structure"]: row["dice"] for row in result.rows}
