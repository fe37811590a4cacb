import csv
import re

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from drawn_cine import EDV_ML, WALL_ML, beating_labels, cine_of
from drawn_heart import TASK, VALUES
from geometry import AXIS_ORDERS, restored
from hypothesis import given, settings
from hypothesis import strategies as st

from MultiModalSegLib import InputError, evaluate, export, measure
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.measures.function import function_of, slice_volumes
from MultiModalSegLib.spatial.itk import to_image

BEAT = beating_labels()
STRUCTURES = [one for one in TASK.structures if one.name in ("MYO", "LV", "RV")]


def function_in(volumes):
    return function_of([slice_volumes(one, STRUCTURES) for one in volumes], volumes[0].grid, TASK)


def codes(volumes):
    return [note.code for note in function_in(volumes).notes]


def write_result(path, volumes=BEAT):
    phases = LabelPhases(volumes[0].grid, (one.voxels_zyx for one in volumes))
    write_labels(phases, path, TASK, STRUCTURES, "MultiModalSeg 1.0 (drawn)")
    return path


def write_by_itk(path, volumes):
    sitk.WriteImage(sitk.JoinSeries([to_image(one) for one in volumes]), path)
    return path


@settings(max_examples=8)
@given(st.integers(15, 70), st.integers(0, 9), st.sampled_from(AXIS_ORDERS))
def test_a_drawn_heart_gives_its_known_figures_in_any_axis_order(ef_percent, first, order):
    function = function_in([restored(one, *order) for one in beating_labels(10, ef_percent, first=first)])
    left = function.ventricles[0]
    assert (left.ed_phase, left.es_phase, function.phase) == (first + 1, (first + 5) % 10 + 1, first + 1)
    assert left.edv_ml == pytest.approx(EDV_ML, rel=0.02)
    assert left.ef_percent == pytest.approx(ef_percent, abs=1.5)
    assert left.sv_ml == pytest.approx(left.edv_ml - left.esv_ml)
    assert function.mass_g == pytest.approx(1.05 * WALL_ML, rel=0.04)
    assert not function.notes


@pytest.mark.parametrize("order", [AXIS_ORDERS[0], AXIS_ORDERS[29], AXIS_ORDERS[47]])
@pytest.mark.parametrize(("kept", "code"), [(slice(2, 14), "missing-base"), (slice(0, 8), "missing-apex")])
def test_a_stack_that_misses_an_end_is_warned_of(kept, code, order):
    box = (kept, *BEAT[0].grid.whole[1:])
    assert codes([restored(one.cropped(box), *order) for one in BEAT]) == [code]


def without(volume, name, part=np.s_[:]):
    voxels = volume.voxels_zyx.copy()
    voxels[part][voxels[part] == VALUES[name]] = 0
    return Volume(voxels, volume.grid)


def test_a_wall_that_swings_is_warned_of_with_its_phase():
    (note,) = function_in([*BEAT[:3], without(BEAT[3], "MYO", np.s_[:6]), *BEAT[4:]]).notes
    assert (note.code, note.subject, note.is_warning) == ("wall-swing", "MYO", True)
    assert "phases 4 and" in note.remedy


def test_an_unlabelled_phase_is_not_end_systole():
    function = function_in([*BEAT[:2], without(BEAT[2], "LV"), *BEAT[3:]])
    assert function.ventricles == function_in(BEAT).ventricles
    assert [note.code for note in function.notes] == ["unlabelled-phases"]


def test_of_two_equally_full_phases_all_figures_name_the_same():
    function = function_in([without(BEAT[0], "RV", np.s_[:3]), *BEAT[1:], BEAT[0]])
    assert function.phase == function.ventricles[0].ed_phase == 11


def test_phases_that_do_not_span_the_beat_are_named():
    assert codes(beating_labels(20)[3:12]) == ["part-of-cycle"]
    assert codes(BEAT[::5]) == ["few-phases"]


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.seq.nrrd", "plain.nii", "plain.mha"])
def test_measure_adds_a_row_for_each_ventricle(tmp_path, name):
    shifted = BEAT[7:] + BEAT[:7]
    path = (write_by_itk if "plain" in name else write_result)(tmp_path / name, shifted)
    convention = "heart" if "plain" in name else None
    result = measure(path, height_cm=180, weight_kg=80, convention=convention, csv=tmp_path / "a.csv")
    rows = {row["structure"]: row for row in result.rows if "ef_percent" in row}
    assert list(rows) == ["LV", "RV"]
    for structure, row in rows.items():
        ml = [np.count_nonzero(one.voxels_zyx == VALUES[structure]) * 0.032 for one in shifted]
        assert (row["edv_ml"], row["esv_ml"]) == pytest.approx((max(ml), min(ml)), rel=1e-4)
        assert row["ef_percent"] == pytest.approx(100 * (1 - min(ml) / max(ml)), rel=1e-4)
        assert row["edv_ml_per_m2"] == pytest.approx(max(ml) / 2, rel=0.01)
        whole = next(own for own in result.rows if own["structure"] == structure)
        assert (whole["phase"], whole["volume_ml"]) == (4, pytest.approx(max(ml), rel=1e-4))
        assert whole["curve_ml"] == pytest.approx(ml, rel=1e-4)
    assert not result.to_look_at
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert sum(bool(row["ef_percent"]) for row in csv.DictReader(file)) == 2


def test_the_figures_follow_an_edit_and_the_edit_is_kept(tmp_path, capsys):
    path = write_result(tmp_path / "a.nii.gz")
    before = measure(path).cases[0].function.ventricles[0]
    image = nibabel.load(path)
    voxels = np.asarray(image.dataobj).copy()
    voxels[:, :, 4, 5] = 0
    nibabel.save(nibabel.Nifti1Image(voxels, image.affine, image.header), path)
    lost_ml = np.count_nonzero(BEAT[5].voxels_zyx[4] == VALUES["LV"]) * 0.032
    assert main(["measure", str(path)]) == 0
    assert f"End-systolic volume, ml      {before.esv_ml - lost_ml:.1f}" in capsys.readouterr().out
    with pytest.raises(InputError, match="has been changed"):
        write_result(path)


def test_labels_and_scan_must_have_the_same_phases(tmp_path):
    scan = write_by_itk(tmp_path / "mr.nii", map(cine_of, BEAT[:4]))
    with pytest.raises(InputError, match=r"has 10 phases, but .* has 4"):
        measure(write_result(tmp_path / "a.nii"), scan={"mr": scan})


def test_masks_as_channels_are_not_taken_for_phases(tmp_path):
    masks = [Volume((BEAT[0].voxels_zyx == value).astype(np.uint8), BEAT[0].grid) for value in range(6)]
    with pytest.raises(InputError, match="one for each structure"):
        measure(write_by_itk(tmp_path / "a.nii", masks))


def test_evaluate_scores_phase_by_phase_and_refuses_a_reference_of_unknown_phase(tmp_path):
    result = write_result(tmp_path / "a.nii", BEAT[:2])
    rows = evaluate(result, write_result(tmp_path / "b.nii", BEAT[:6:5])).rows
    dices = {row["case"]: row["dice"] for row in rows if row["structure"] == "LV"}
    assert dices["b_frame01"] == 1 and dices["b_frame02"] < 0.7
    write_labels(BEAT[0], tmp_path / "c.nii", TASK, STRUCTURES, "drawn")
    with pytest.raises(InputError, match=r"2 volumes \(phases"):
        evaluate(result, tmp_path / "c.nii")


def test_the_report_has_the_function_the_curves_and_both_ends_of_the_beat(tmp_path):
    scan = write_by_itk(tmp_path / "mr.nii", map(cine_of, BEAT))
    result = measure(write_result(tmp_path / "a.nii"), scan={"mr": scan}, report=tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert f">{result.cases[0].function.ventricles[0].ef_percent:.1f}<" in page
    assert 'alt="Volume curves"' in page
    assert "ED, phase 1. MR" in page
    assert "ES, phase 6. MR" in page
    assert "Not edited" in page
    assert len(set(re.findall(r"image/jpeg;base64,([^\"]+)", page))) == 6


def test_export_keeps_all_the_phases_in_nifti_and_asks_for_one_elsewhere(tmp_path):
    path = write_result(tmp_path / "a.seq.nrrd")
    (file,) = export(path, tmp_path / "out", format="nii.gz").files
    assert np.array_equal(np.asarray(nibabel.load(file).dataobj).T, [one.voxels_zyx for one in BEAT])
    assert measure(file).cases[0].provenance.state == "automatic"
    with pytest.raises(InputError, match="has 10 phases"):
        export(path, tmp_path / "out", format="stl")
