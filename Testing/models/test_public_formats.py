"""Auto3DSeg's format and MONAI's CT bundle, with random weights, against MONAI's own steps."""

import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai import transforms
from monai.bundle import ConfigParser
from monai.inferers import sliding_window_inference
from published import write_auto3dseg, write_brats_bundle, write_ct_bundle, zipped
from scipy import ndimage
from small_cases import write_brain

from MultiModalSegLib import compare, evaluate, segment
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference.monai_steps import blended
from MultiModalSegLib.io.images import read_volume, write_volume
from MultiModalSegLib.labels.label_maps import read_label_map
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.catalogue import model_folders
from MultiModalSegLib.models.spec import Window
from MultiModalSegLib.workflows.models import add_model

CT = "wholeBody_ct_segmentation"
pytestmark = pytest.mark.filterwarnings("ignore:.*(apex|Orientation)")


def same_voxels(ours, theirs, values):
    assert all(np.count_nonzero(theirs == value) > 100 for value in values)
    assert np.count_nonzero(ours != theirs) <= 1  # sums are taken in another order


def inverted(chain, files, labels):
    """MONAI's way back, indexed z, y, x. Some of its versions would undo the z-score on the labels too."""
    chain = transforms.Compose([step for step in chain.transforms if "Intensity" not in type(step).__name__])
    back = transforms.Invertd("labels", chain, "image", nearest_interp=True)
    return back({**chain({"image": files}), "labels": labels.float()})["labels"].numpy().transpose(0, 3, 2, 1)


@torch.no_grad()
def auto3dseg_labels(folder, files):
    checkpoint = torch.load(folder / "model.pt", weights_only=True)
    network = ConfigParser(checkpoint["config"]["network"]).get_parsed_content().eval()
    network.load_state_dict(checkpoint["state_dict"])
    chain = transforms.Compose(
        [
            transforms.LoadImaged("image", ensure_channel_first=True),
            transforms.Orientationd("image", "RAS" if checkpoint["config"].get("orientation_ras") else "LPS"),
            transforms.CropForegroundd("image", "image", margin=10, allow_smaller=True),
            transforms.Spacingd(
                "image", [1] * 3, dtype=np.float32, min_pixdim=[0.75] * 3, max_pixdim=[1.25] * 3
            ),
            transforms.NormalizeIntensityd("image", nonzero=True, channel_wise=True),
        ]
    )
    ordered = [files[name] for name in ("flair", "t1ce", "t1", "t2")]
    images = chain({"image": ordered})["image"]
    window = checkpoint["config"]["roi_size"]
    logits = sliding_window_inference(images[None], window, 1, network, 0.625, "gaussian")[0]
    whole, core, enhancing = inverted(chain, ordered, logits > 0) > 0
    return np.select([enhancing, core, whole], [3, 1, 2])


def write_small_brain_in_a_wide_scan(folder, spacing_zyx_mm=(1, 1, 1)):
    files, _ = write_brain(folder, shape_zyx=(15, 18, 21))
    for path in files.values():
        voxels = np.pad(read_volume(path).voxels_zyx, ((0, 1), (13, 2), (3, 14)))
        write_volume(Volume(voxels, Grid.upright(voxels.shape, spacing_zyx_mm)), path)
    return files


@pytest.mark.parametrize(("ras", "spacing_zyx_mm"), [(False, (1, 1, 1)), (True, (1.5, 2.0, 1.2))])
def test_auto3dseg_gives_the_voxels_of_its_steps(tmp_path, publisher, ras, spacing_zyx_mm):
    folder = write_auto3dseg(tmp_path / "brats-gli-v1.0.0", orientation_ras=ras)
    files = write_small_brain_in_a_wide_scan(tmp_path, spacing_zyx_mm)
    model = add_model(folder)
    assert model.name == "brats-gli" and "somebody" not in (model.folder / "model.json").read_text()
    ours = segment(files, model="brats-gli", device="cpu", force=True).labels
    same_voxels(ours, auto3dseg_labels(folder, files), (1, 2, 3))


def write_ct(path, signs=(1, 1, 1)):
    """Its slices fall midway between the model's at every other step."""
    voxels = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 3000, (47, 30, 34)), 1.5)
    grid = Grid.upright(voxels.shape, (0.75, 0.83, 1.25))
    write_volume(Volume(voxels.astype(np.int16), Grid(grid.shape_zyx, grid.zyx_to_lps * (*signs, 1))), path)
    return {"ct": path}


@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, 1, -1)])
@torch.no_grad()
def test_the_ct_bundle_gives_the_voxels_of_its_config(tmp_path, publisher, signs):
    folder, files = write_ct_bundle(tmp_path / "bundle"), write_ct(tmp_path / "ct.nii", signs)
    parser = ConfigParser()
    parser.read_config(folder / "configs/inference.json")
    network, chain, inferer = map(parser.get_parsed_content, ("network_def", "preprocessing", "inferer"))
    network.eval().load_state_dict(torch.load(folder / "models/model.pt", weights_only=True))
    images = chain({"image": files["ct"]})["image"]
    (classes,) = inverted(chain, files["ct"], inferer(images[None], network)[0].argmax(0, keepdim=True))
    add_model(CT, file=zipped(folder))
    (case,) = (result := segment(files, model=CT, device="cpu", force=True)).cases
    same_voxels(
        result.labels, np.array([0, 0, 0, 1, 2, 3, 4, 5, 7, 0])[classes.astype(int)], (0, 1, 2, 3, 4, 5, 7)
    )
    assert [row.structure for row in case.volumes] == ["MYO", "LA", "LV", "RA", "RV", "PA"]


def test_a_region_limits_the_result_and_changes_nothing_in_it(tmp_path, publisher):
    add_model(write_ct_bundle(tmp_path / "bundle"))
    files = write_ct(tmp_path / "ct.nii")
    whole = segment(files, model="bundle", force=True).labels
    part = segment(files, model="bundle", force=True, roi_lps_mm=(10, 6, 9, 30, 20, 24)).labels
    assert not part[:9].any() and not part[:, :, 28:].any()
    np.testing.assert_array_equal(part[15:30, 10:22, 10:22], whole[15:30, 10:22, 10:22])


@given(
    st.tuples(*[st.integers(2, 8)] * 3),
    st.sampled_from([0, 0.25, 0.625]),
    st.sampled_from(["constant", "replicate"]),
)
def test_windows_blend_as_in_monai(shape, overlap, padding):
    def network(batch):
        return torch.cat([batch - batch.mean(), batch.flip(-1)], 1)

    images, size = torch.randn(1, *shape, generator=torch.Generator().manual_seed(0)), (4, 5, 6)
    ours = blended(
        lambda part, _: network(part[None])[0],
        images,
        Window(size, overlap, "gaussian"),
        padding,
        torch.clone,
    )
    theirs = sliding_window_inference(
        images[None], size, 1, network, overlap, "gaussian", padding_mode=padding
    )
    torch.testing.assert_close(ours, theirs[0])


@pytest.mark.parametrize(
    ("name", "title", "code"),
    [
        ("brats-men", "Enhancing meningioma", "372087000"),
        ("brats-met", "Enhancing metastasis", "14799000"),
        ("brats-ped", "Non-enhancing component", "372087000"),
    ],
)
def test_each_tumour_has_its_own_words_and_is_scored_like_ours(tmp_path, publisher, name, title, code):
    add_model(name, file=write_auto3dseg(tmp_path / "unpacked"))
    files, _ = write_brain(tmp_path)
    named, plain = tmp_path / "named.seg.nrrd", tmp_path / "plain.nii"
    for output in (named, plain):
        segment(files, output, model=name)
        assert title in [structure.title for structure in read_label_map(output).structures]
    assert title.encode() in named.read_bytes() and code.encode() in named.read_bytes()
    rows = evaluate(named, plain).rows
    assert {row["structure"]: row["dice"] for row in rows} == dict.fromkeys(
        ["NCR", "ED", "ET", "WT", "TC"], 1
    )


def test_only_the_published_brats_bundle_is_known_to_take_mirror_images(tmp_path, publisher):
    folder = write_brats_bundle(tmp_path / "retrained")
    assert not add_model(folder).spec.mirror_axes
    assert add_model("brats_mri_segmentation", file=folder).spec.mirror_axes == ("z", "y", "x")


def test_a_model_in_other_words_is_compared_with_one_in_ours(tmp_path, publisher):
    add_model("brats-men", file=write_auto3dseg(tmp_path / "unpacked"))
    add_model(write_brats_bundle(tmp_path / "usual"))
    write_brain(tmp_path / "cases")
    rows = compare(tmp_path / "cases", tmp_path / "out", models=["brats-men", "usual"], report=False).rows
    assert len(rows) == 10 and all(row["dice"] is not None for row in rows)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network": {"_target_": "DynUNet"}}, "DynUNet"),
        ({"network": {"preprocess": "$print"}}, "preprocess"),
        ({"network": {"in_channels": 1}}, "in_channels 1"),
        ({"network": {"init_filters": 8}}, "do not fit"),
        ({"normalize_mode": "range"}, "z-score"),
        ({"sigmoid": False}, "whole tumour"),
        ({"class_index": [[3], [1, 3], [1, 2, 3]]}, "in that order"),
        ({"roi_size": None}, "does not hold the config"),
        ({"roi_size": [8, 8]}, "3 values"),
    ],
)
def test_a_checkpoint_that_would_answer_differently_is_refused(tmp_path, publisher, changes, message):
    with pytest.raises(InputError, match=message):
        add_model("brats-gli", file=write_auto3dseg(tmp_path / "unpacked", **changes))
    assert "brats-gli" not in model_folders()


def test_another_model_under_a_public_name_is_refused(tmp_path, publisher):
    folder = write_auto3dseg(tmp_path / "unpacked")
    with pytest.raises(InputError, match="do not say which scans"):
        add_model(folder)
    with pytest.raises(InputError, match=r"has no configs/metadata\.json"):
        add_model(CT, file=folder)
    (folder / "labels.csv").write_text("LabelValue,Name\n1,Prostate\n")
    with pytest.raises(InputError, match="labels 1, 2 and 3"):
        add_model("brats-gli", file=folder)
    with pytest.raises(InputError, match="is a heart model"):
        add_model("brats_mri_segmentation", file=write_ct_bundle(tmp_path / "ct"))
    shutil.rmtree(tmp_path / "ct")
    with pytest.raises(InputError, match="names none of the heart"):
        add_model(write_ct_bundle(tmp_path / "ct", classes=("background", "spleen")))
    with pytest.raises(InputError, match=r"\[1, 1, 1\]"):
        add_model(write_ct_bundle(tmp_path / "finer", pixdim=[1, 1, 1]))
