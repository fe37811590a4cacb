import json
import shutil
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from label_samples import figures, heart, save, save_segmentation, tumour
from small_cases import write_brain, write_heart
from untrained import write_model

from MultiModalSegLib import InputError, evaluate, export, measure, segment
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.io.images import read_volume, read_volumes
from MultiModalSegLib.workflows.given_images import given_image

SHAPE = (16, 18, 20)
TURN = np.array([[0.96, -0.28, 0, 5], [0.28, 0.96, 0, -7], [0, 0, 1, 3], [0, 0, 0, 1]])
OBLIQUE = Grid(SHAPE, TURN @ Grid.upright(SHAPE, (2, 1, 0.8)).zyx_to_lps[:, [2, 0, 1, 3]] * (1, -1, 1, 1))
LOADERS = pytest.mark.parametrize("load", [sitk.ReadImage, nibabel.load], ids=["SimpleITK", "nibabel"])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("models") / "one", seed=1)


@pytest.fixture
def files(tmp_path):
    return write_brain(tmp_path, shape_zyx=SHAPE, grid=OBLIQUE)[0]


def without_case(rows):
    return [{**row, "case": ""} for row in rows]


@LOADERS
def test_images_give_what_their_files_give(load, files, model, tmp_path, monkeypatch):
    reference = files["t1"].with_name("patient7_seg.nii.gz")
    from_files = segment(files, output := tmp_path / "result.nii.gz", model=model)
    scans, sizes, remove = {name: load(path) for name, path in files.items()}, [], shutil.rmtree

    def watched(folder, *arguments, **options):
        sizes.extend(path.stat().st_size for path in Path(folder).rglob("*"))
        remove(folder, *arguments, **options)

    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    monkeypatch.setattr(shutil, "rmtree", watched)
    scratch.mkdir()
    result = segment(scans, model=model)
    assert len(np.unique(result.labels)) > 1 and np.array_equal(result.labels, from_files.labels)
    assert max(sizes, default=0) <= 352 and not any(scratch.iterdir())  # a NIfTI header at most

    image, scan = result.image, sitk.ReadImage(files["t1ce"])
    assert np.array_equal(sitk.GetArrayFromImage(image), result.labels)
    for part in ("GetSize", "GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(image, part)() == pytest.approx(getattr(scan, part)(), abs=1e-6)
    scores, measures = figures(evaluate(output, reference).rows), measure(output, scan=files).rows
    for labels in (result, result.cases[0], image, load(output)):
        assert figures(evaluate(labels, load(reference)).rows) == pytest.approx(scores)
        rows = measure(labels, scan=scans).rows
        assert [row["volume_ml"] for row in rows] == pytest.approx([row["volume_ml"] for row in measures])
    assert measure(result).cases[0].provenance == measure(output).cases[0].provenance
    (exported,) = export(result, tmp_path / "out", format="nii.gz", scan=scans["t1ce"]).files
    assert np.array_equal(read_volumes(exported)[0].voxels_zyx, result.labels)


def test_nibabel_images_keep_their_values_however_they_were_made(files, tmp_path):
    source = nibabel.load(files["t1"])
    fractions = (source.get_fdata() / 7).astype(np.float32)
    nibabel.save(nibabel.Nifti1Image(fractions, source.affine, source.header), tmp_path / "scaled.nii")
    scaled = nibabel.load(tmp_path / "scaled.nii")
    assert scaled.dataobj.slope != 1
    for image, voxels in (
        (scaled, read_volume(tmp_path / "scaled.nii").voxels_zyx.T),
        (nibabel.Nifti1Image(fractions, source.affine, source.header), fractions),  # the header says int16
        (nibabel.Nifti2Image(fractions.astype(">f8"), source.affine), fractions),
        (nibabel.Nifti1Pair(fractions, source.affine), fractions),
        (nibabel.MGHImage(fractions, source.affine), fractions),
        (nibabel.Nifti1Image(fractions > 50, source.affine, source.header), fractions > 50),
    ):
        before = image.header.copy()
        volume = read_volume(given_image(image, "scan"))
        assert np.array_equal(volume.voxels_zyx, voxels.T) and volume.grid.matches(OBLIQUE)
        assert image.header == before


@LOADERS
def test_images_get_the_checks_that_files_get(load, files, model, tmp_path, monkeypatch):
    scans = {name: load(path) for name, path in files.items()}
    labels = load(files["t1"].with_name("patient7_seg.nii.gz"))
    with pytest.raises(InputError, match="hold the same scan"):
        segment(scans | {"t2": scans["flair"]}, model=model)
    with pytest.raises(InputError, match="<t2 in memory> holds only a few values"):
        segment(scans | {"t2": labels}, model=model)
    with pytest.raises(InputError, match="not known which scan"):
        segment(scans["t1"])
    with pytest.raises(InputError, match=r"<prediction in memory> \((\d+, ){10}and \d+ more\) cannot"):
        evaluate(scans["t1"], labels)
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": {"background": 0, "liver": 1, "cyst": 2}}))
    monkeypatch.chdir(tmp_path)
    assert {row["structure"] for row in measure(labels).rows} == {"NCR", "ED", "ET", "WT", "TC"}


def test_the_callers_image_is_not_changed(files, model):
    scans = {name: sitk.Cast(sitk.ReadImage(path), sitk.sitkFloat32) for name, path in files.items()}
    scans["t1"][0, 0, 0] = float("nan")
    segment(scans, model=model)
    assert np.isnan(scans["t1"][0, 0, 0])


def test_other_types_get_a_clear_error(files, model):
    array = np.zeros(SHAPE)
    for call in (
        lambda: segment(array),
        lambda: segment(files | {"t1": array}, model=model),
        lambda: segment(files, model=model, mask=array),
        lambda: evaluate(array, files["t1"]),
        lambda: measure(array),
    ):
        with pytest.raises(InputError, match=r"of type ndarray\. An array does not say where"):
            call()
    with pytest.raises(InputError, match=r"as reference is of type NoneType\. Give a path"):
        evaluate(files["t1"], None)


@LOADERS
def test_one_4d_image_holds_sequences_or_phases(load, files, model, tmp_path):
    order = ["flair", "t1", "t1ce", "t2"]
    sitk.WriteImage(sitk.JoinSeries([sitk.ReadImage(files[name]) for name in order]), tmp_path / "all.nii")
    stacked = segment(load(tmp_path / "all.nii"), model=model, order=order)
    assert np.array_equal(stacked.labels, segment(files, model=model).labels)

    for name, shifts in (("found", (0, 1, 2)), ("drawn", (0, 0, 0))):
        frames = [sitk.ReadImage(save(tmp_path / "one.nii", heart(shift))) for shift in shifts]
        sitk.WriteImage(sitk.JoinSeries(frames), tmp_path / f"{name}.nii")
    pair = tmp_path / "found.nii", tmp_path / "drawn.nii"
    rows = evaluate(*map(load, pair), convention="heart").rows
    assert len(rows) == 3 * 7 and without_case(rows) == without_case(evaluate(*pair, convention="heart").rows)


def test_a_result_over_phases_is_a_4d_image(tmp_path):
    scans = [sitk.ReadImage(write_heart(tmp_path, "mr", seed)[0]["mr"]) for seed in range(3)]
    result = segment(
        sitk.JoinSeries(scans), modality="mr", model=write_model(tmp_path / "m", task="heart"), force=True
    )
    assert np.array_equal(sitk.GetArrayFromImage(result.image), result.labels) and result.labels.ndim == 4
    assert measure(result).rows[0]["volume_ml"] == pytest.approx(result.rows[0]["volume_ml"])
    with pytest.raises(InputError, match="one phase"):
        _ = result.probabilities


def test_a_slicer_segmentation_keeps_its_segments_in_memory(tmp_path):
    segments = [("Oedema", 0, 1), ("Enhancing", 1, 1)]
    path = save_segmentation(tmp_path / "a.seg.nrrd", [tumour() == 2, tumour() == 3], segments)
    assert without_case(measure(sitk.ReadImage(path)).rows) == without_case(measure(path).rows)


def test_probabilities_fit_the_labels_and_their_file(files, model, tmp_path):
    file = tmp_path / "shares.nii.gz"
    result = segment(files, model=model, save_probabilities=file)
    assert list(result.probabilities) == ["background", "NCR", "ED", "ET"]
    shares = np.stack(list(result.probabilities.values()))
    assert shares.dtype == np.float32 and np.allclose(shares.sum(0), 1, atol=1e-4)
    assert (shares.argmax(0) == result.labels).mean() > 0.99
    written = read_volumes(file)
    assert written[0].grid.matches(OBLIQUE) and np.array_equal([one.voxels_zyx for one in written], shares)

    segment(files, model=write_model(tmp_path / "two", seed=2), save_probabilities=file)
    assert not (tmp_path / ".replaced").exists()
    for call, said in (
        (lambda: segment({"ct": file}), "is a probability map"),
        (lambda: measure(file), "is a probability map"),
        (lambda: segment(files, file, model=model), "would replace a probability map"),
        (lambda: segment(files, model=model, save_probabilities=tmp_path / "p.nrrd"), "NIfTI"),
    ):
        with pytest.raises(InputError, match=said):
            call()


def test_a_cohorts_listed_cases_go_on_to_scores_and_their_probabilities_mislead_no_run(model, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    for seed, name in enumerate("abc"):
        write_brain(data, name, seed)
    command = ["segment", data, "-o", out, "--model", model, "--cases", "A,c", "--save-probabilities"]
    for folder in (data / "a", out):
        assert main(list(map(str, [*command, folder]))) == 0
    names = {"a.nii.gz", "c.nii.gz", "a_probabilities.nii.gz", "c_probabilities.nii.gz"}
    assert {path.name for path in out.glob("*.gz")} == names
    assert [case.case for case in measure(out).cases] == ["a", "c"]
    assert [failure.case for failure in evaluate(out, data).failures] == ["b"]

    result = segment(data, out, model=model, cases=["a", "b"])
    scored = evaluate(result, data)
    assert list(scored.readings) == ["a", "b"] and not scored.failures and not result.failures
    assert figures(evaluate(result.cases[1], data / "b" / "b_seg.nii.gz").rows) == figures(scored.rows[5:])
    with pytest.raises(InputError, match="not kept in memory"):
        _ = result.image


def test_a_result_draws_itself_and_its_names_stay_text(model, tmp_path):
    page = segment(write_brain(tmp_path, "a&b")[0], model=model)._repr_html_()
    assert "data:image/jpeg" in page and "a&amp;b" in page
