from dataclasses import replace

import numpy as np
import pytest
from small_cases import write_brain
from untrained import write_model

from MultiModalSegLib import InputError, evaluate, segment
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.images import read_volume, write_volume
from MultiModalSegLib.models.folder import open_model, write_description


def always(*logits):
    def change(state):
        state["decoders.0.0.head.weight"].zero_()
        state["decoders.0.0.head.bias"].copy_(state["decoders.0.0.head.bias"].new_tensor(logits))

    return change


def test_it_is_the_widest_gap_between_two_members(tmp_path):
    files, _ = write_brain(tmp_path)
    shares = [(0.7, 0.1, 0.1, 0.1), (0.4, 0.1, 0.1, 0.4), (0.5, 0.05, 0.25, 0.2)]
    models = [write_model(tmp_path / str(n), change=always(*np.log(own))) for n, own in enumerate(shares)]
    segment(files, model=models, save_uncertainty=tmp_path / "map.nrrd")
    assert np.unique(read_volume(tmp_path / "map.nrrd").voxels_zyx).tolist() == [30]
    segment(files, model=[models[0], models[0]], save_uncertainty=tmp_path / "map.nrrd")
    assert not read_volume(tmp_path / "map.nrrd").voxels_zyx.any()


def test_it_lies_on_the_scan_and_changes_no_label(tmp_path):
    turned = Grid((16, 16, 16), Grid.upright((16, 16, 16)).zyx_to_lps[:, [2, 0, 1, 3]] * (1, -1, 1, 1))
    files, _ = write_brain(tmp_path, grid=turned)
    models = [write_model(tmp_path / str(seed), seed) for seed in range(2)]
    with_map = segment(files, model=models, save_uncertainty=tmp_path / "map.nii.gz")
    percent = read_volume(tmp_path / "map.nii.gz")
    assert percent.grid.matches(turned) and percent.voxels_zyx.any()
    assert np.array_equal(with_map.labels, segment(files, model=models).labels)


def test_a_cohorts_maps_are_not_taken_for_predictions(tmp_path):
    for seed in range(2):
        write_brain(tmp_path / "data", f"case{seed}", seed)
    model, out = write_model(tmp_path / "model", members=2), tmp_path / "out"
    options = ["--model", model, "-o", out, "--save-uncertainty", out]
    assert main(list(map(str, ["segment", tmp_path / "data", *options]))) == 0
    assert {path.name for path in out.glob("case1*")} == {"case1.nii.gz", "case1_uncertainty.nii.gz"}
    scored = evaluate(out, tmp_path / "data")
    assert not scored.failures and {row["case"] for row in scored.rows} == {"case0", "case1"}
    with pytest.raises(InputError, match="uncertainty map"):
        evaluate(out / "case0_uncertainty.nii.gz", tmp_path / "data" / "case0" / "case0_seg.nii.gz")


def test_maps_and_labels_never_replace_each_other(tmp_path):
    files, model = write_brain(tmp_path)[0], write_model(tmp_path / "model", members=2)
    labels, percent = tmp_path / "one.nii", tmp_path / "other.nii"
    segment(files, labels, model=model, save_uncertainty=percent)
    with pytest.raises(InputError, match="replace a segmentation"):
        segment(files, model=model, save_uncertainty=labels)
    with pytest.raises(InputError, match="replace an uncertainty map"):
        segment(files, percent, model=model)


@pytest.mark.parametrize(
    ("members", "name", "cause"),
    [(1, "map.nii", "one network"), (2, "out.nii", "of its own"), (2, "map.seg.nrrd", "no segmentation")],
)
def test_a_map_that_cannot_be_made_is_refused_first(tmp_path, members, name, cause):
    files, model = write_brain(tmp_path)[0], write_model(tmp_path / "model", members=members)
    with pytest.raises(InputError, match=cause):
        segment(files, tmp_path / "out.nii", model=model, save_uncertainty=tmp_path / name)
    assert not (tmp_path / "out.nii").exists()


def test_one_network_disagrees_with_its_mirror_images_and_can_average_them(tmp_path):
    files, model = write_brain(tmp_path)[0], write_model(tmp_path / "model")
    with pytest.raises(InputError, match="not trained on mirror images"):
        segment(files, model=model, mirror=True)
    write_description(model, replace(open_model(model).spec, mirror_axes=("x",)))
    plain = segment(files, model=model).labels
    assert np.array_equal(segment(files, model=model, save_uncertainty=tmp_path / "map.nii").labels, plain)
    assert read_volume(tmp_path / "map.nii").voxels_zyx.any()

    averaged = segment(files, model=model, mirror=True).labels
    for path in files.values():
        scan = read_volume(path)
        write_volume(Volume(scan.voxels_zyx[..., ::-1].copy(), scan.grid), path)
    assert np.mean(segment(files, model=model, mirror=True).labels[..., ::-1] == averaged) > 0.999
    assert np.mean(segment(files, model=model).labels[..., ::-1] == plain) < 0.99
