"""Any label file gives its labels in the task's values, and says what made them."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from MultiModalSegLib import InputError, __version__
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.provenance import Provenance, algorithm_name
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.formats import OWN_MARK
from MultiModalSegLib.io.images import read_header, write_volume
from MultiModalSegLib.io.results import OUTPUT_ENDINGS, write_labels
from MultiModalSegLib.labels.label_maps import read_label_map

BRAIN = builtin_task("brain")
MODELS = ("brain", "Müller's glioma model (a long name), trained on the second cohort")
ALGORITHM = algorithm_name(MODELS)


def tumour(seed=0):
    voxels = np.pad(np.random.default_rng(seed).integers(0, 4, (5, 6, 7), np.uint8), 3)
    return Volume(
        voxels, Grid(voxels.shape, np.array([[0, 1, 0, 5], [-2, 0, 0, 0], [0, 0, 3, 9], [0, 0, 0, 1.0]]))
    )


def write(path, state="automatic", seed=0):
    return write_labels(tumour(seed), path, BRAIN, BRAIN.structures, ALGORITHM, state=state)


@pytest.mark.parametrize("state", ["automatic", "corrected"])
@pytest.mark.parametrize("ending", OUTPUT_ENDINGS)
def test_a_result_names_its_models_and_shows_an_edit(tmp_path, ending, state):
    write(path := tmp_path / f"a{ending}", state)
    found = read_label_map(path)
    assert np.array_equal(found.volume.voxels_zyx, tumour().voxels_zyx)
    assert found.volume.grid.matches(tumour().grid) and found.names == BRAIN.scored_names
    assert found.provenance == Provenance(ALGORITHM, state)
    assert (set(found.provenance.models), found.provenance.version) == (set(MODELS), __version__)
    image = sitk.ReadImage(path)
    image[0, 0, 0] = 2
    sitk.WriteImage(image, path)
    assert read_label_map(path).provenance.state == "edited"


def test_an_edit_in_nibabel_keeps_the_models_name(tmp_path):
    write(path := tmp_path / "a.nii.gz")
    image = nibabel.load(path)
    nibabel.save(nibabel.Nifti1Image(np.asarray(image.dataobj).clip(0, 2), image.affine, image.header), path)
    assert read_label_map(path).provenance == Provenance(ALGORITHM, "edited")


@pytest.mark.parametrize(("voxel", "state"), [(0, "automatic"), (3, "edited")])
def test_a_segmentation_that_slicer_cropped_and_saved(tmp_path, voxel, state):
    write(path := tmp_path / "a.seg.nrrd")
    kept = {key: text for key, text in read_header(path).fields.items() if key.startswith("Segment")}
    labels = tumour().cropped((slice(1, 10),) + (slice(2, 11),) * 2).upright()
    labels.voxels_zyx[0, 0, 0] = voxel
    write_volume(labels, path, kept)
    assert read_label_map(path).provenance == Provenance(ALGORITHM, state)


def test_results_from_before_checksums_and_other_programs_have_no_known_history(tmp_path):
    write_volume(
        tumour(), tmp_path / "a.nii", dict.fromkeys(("descrip", "ITK_FileNotes"), OWN_MARK + "brain")
    )
    assert read_label_map(tmp_path / "a.nii").provenance == Provenance("MultiModalSeg", "unknown")
    write_volume(Volume(np.uint8([0, 1, 2, 4])[tumour().voxels_zyx], tumour().grid), tmp_path / "b.nii")
    found = read_label_map(tmp_path / "b.nii", convention="brats2021")
    assert np.array_equal(found.volume.voxels_zyx, tumour().voxels_zyx) and found.provenance == Provenance()


def test_a_region_alone_and_labels_of_no_task(tmp_path):
    write_volume(
        Volume(np.uint8([0, 70, 0, 9])[tumour().voxels_zyx], tumour().grid), path := tmp_path / "a.nii"
    )
    found = read_label_map(path, match={"70": "WT", "9": "none"})
    assert found.names == ("WT",)
    assert np.array_equal(found.volume.voxels_zyx, 5 * (tumour().voxels_zyx == 1))
    assert np.unique(read_label_map(path).volume.voxels_zyx).tolist() == [0, 9, 70]


def test_corrected_labels_give_way_only_to_further_work_and_leave_a_copy(tmp_path):
    write(path := tmp_path / "a.nii.gz", "corrected")
    with pytest.raises(InputError, match="a person's edits"):
        write(path, seed=1)
    write(path, "corrected", seed=1)
    (copy,) = tmp_path.glob(".replaced/*/a.nii.gz")
    assert np.array_equal(read_label_map(copy).volume.voxels_zyx, tumour().voxels_zyx)
