import json

import pytest

from MultiModalSegLib.io.dataset_json import Description, ListedCase, description_near


def described(folder, content):
    (folder / "dataset.json").write_text(json.dumps(content))
    return description_near(folder / "imagesTr")


def test_the_decathlon_form(tmp_path):
    content = {
        "name": "BRATS",
        "modality": {"1": "T1w", "0": "FLAIR"},
        "labels": {"0": "background", "1": "edema"},
        "training": [{"image": "./imagesTr/a.nii.gz", "label": "./labelsTr/a.nii.gz"}],
        "test": ["./imagesTs/b.nii.gz"],
    }
    assert described(tmp_path, content) == Description(
        "BRATS",
        ("FLAIR", "T1w"),
        {"edema": (1,)},
        training=(ListedCase((tmp_path / "imagesTr/a.nii.gz",), tmp_path / "labelsTr/a.nii.gz"),),
        test=(ListedCase((tmp_path / "imagesTs/b.nii.gz",), None),),
    )


def test_the_nnunet_form_with_regions(tmp_path):
    content = {
        "channel_names": {"0": "CT"},
        "labels": {"background": 0, "whole": [1, 2], "core": 2},
        "regions_class_order": [1, 2],
        "dataset": {"a": {"images": ["x/a_0000.nii.gz"], "label": "y/a.nii.gz"}},
    }
    assert described(tmp_path, content) == Description(
        channels=("CT",),
        labels={"whole": (1, 2), "core": (2,)},
        region_order=(1, 2),
        training=(ListedCase((tmp_path / "x/a_0000.nii.gz",), tmp_path / "y/a.nii.gz"),),
    )


@pytest.mark.parametrize("content", [[], {"labels": 3, "modality": {"1": "CT"}, "name": 7}])
def test_another_programs_file_describes_nothing(tmp_path, content):
    assert described(tmp_path, content) == Description()
