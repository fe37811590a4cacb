"""Training on data sets as people have them."""

import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from toy_data import QUICK, organs, write_brains, write_hearts, write_organs

from MultiModalSegLib import InputError, segment, train
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.io.images import read_volume, write_volume
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.spatial.itk import to_image
from MultiModalSegLib.spatial.resampling import resampled
from MultiModalSegLib.training.data.examples import load_example
from MultiModalSegLib.training.recipe import load_recipe
from MultiModalSegLib.workflows.add_case import add_case
from MultiModalSegLib.workflows.train import check_training

pytestmark = pytest.mark.platform

TINY = QUICK | {"steps": 1, "split.test_share": 0}


def write_layout(folder, pet, adc, labels, description=None):
    for seed in range(2):
        first, second, marks = organs(seed)
        write_volume(marks, folder / labels.format(seed))
        if pet == adc:
            (folder / pet).parent.mkdir(exist_ok=True)
            sitk.WriteImage(sitk.JoinSeries([to_image(first), to_image(second)]), folder / pet.format(seed))
            continue
        write_volume(first, folder / pet.format(seed))
        if adc:
            write_volume(second, folder / adc.format(seed))
    if description:
        (folder / "dataset.json").write_text(json.dumps(description))
    return folder


DECATHLON = {"name": "Balls", "modality": {"0": "PET", "1": "ADC"}, "labels": {"7": "hot", "300": "cold"}}
NNUNET = {"channel_names": {"0": "PET", "1": "ADC"}, "labels": {"background": 0, "hot": 7, "cold": 300}}
NUMBERED = ("imagesTr/b_{}_0000.nii.gz", "imagesTr/b_{}_0001.nii.gz", "labelsTr/b_{}.nii.gz")
STACKED = ("imagesTr/b_{}.nii.gz", "imagesTr/b_{}.nii.gz", "labelsTr/b_{}.nii.gz")
LAYOUTS = {
    "decathlon": ((*STACKED, DECATHLON), ("PET", "ADC"), ("hot", "cold")),
    "nnunet": ((*NUMBERED, NNUNET), ("PET", "ADC"), ("hot", "cold")),
    "numbered": (NUMBERED, ("channel0", "channel1"), ("7", "300")),
    "stacked": (STACKED, ("channel0", "channel1"), ("7", "300")),
    "twins": (("images/{}.nrrd", None, "labels/{}.nrrd"), ("image",), ("7", "300")),
    "masks": (("s{}_image.nii", None, "s{}_mask.nii"), ("image",), ("7", "300")),
    "folders": (("p{}/pet.nii", "p{}/adc.nii", "p{}/seg.nii"), ("adc", "pet"), ("7", "300")),
    "endings": (("p{}_dwi_b0.mha", "p{}_dwi_b800.mha", "p{}_gt.mha"), ("dwi_b0", "dwi_b800"), ("7", "300")),
    "sequences": (("p{}_t1.nii", "p{}_flair.nii", "p{}_seg.nii"), ("flair", "t1"), ("7", "300")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_trains_with_its_own_names_and_values(tmp_path, layout):
    files, inputs, names = LAYOUTS[layout]
    model = train(write_layout(tmp_path / "data", *files), tmp_path / "m", settings=TINY)
    task = model.spec.task
    assert (task.input_names, task.structure_names) == (inputs, names)
    assert [structure.value for structure in task.structures] == [7, 300]
    assert len(model.spec.training_fingerprints) == 2 * len(inputs)


def test_an_own_task_is_learnt_from_inputs_on_different_grids(tmp_path):
    data = write_organs(tmp_path / "data", 4)
    for path in data.glob("*_pet.nii.gz"):
        scan = read_volume(path)
        write_volume(resampled(scan, scan.grid.rescaled(2)), path)
    model = train(data, tmp_path / "m", validation="case0", settings=QUICK | {"steps": 100})
    labels = segment({n: data / f"case0_{n}.nii.gz" for n in ("pet", "adc")}, model=model.folder).labels
    truth = organs(0)[2].voxels_zyx
    scores = [dice(labels == value, truth == value) for value in (7, 300)]
    assert min(scores) > 0.75
    assert [score.dice for score in model.spec.card.scores] == pytest.approx(scores, abs=1e-3)
    assert load_recipe(tmp_path / "m.run" / "recipe.toml").sampling.flip_axes == ()  # each has its side


def test_a_table_names_inputs_and_patients(tmp_path):
    write_organs(tmp_path / "files", 4)
    rows = [
        f"case{n},{patient},files/case{n}_pet.nii.gz,files/case{n}_adc.nii.gz,files/case{n}_seg.nii.gz"
        for n, patient in enumerate("ABAB")
    ]
    (tmp_path / "list.csv").write_text("\n".join(["case,patient,uptake,diffusion,label", *rows]))
    setup = check_training(tmp_path / "list.csv", validation="case0")
    assert setup.recipe.task.input_names == ("uptake", "diffusion")
    assert [item.case.name for item in setup.validation] == ["case0", "case2"]

    nameless = ["patient,uptake,diffusion,label", *(row.partition(",")[2] for row in rows)]
    (tmp_path / "list.csv").write_text("\n".join(nameless))
    assert [item.case.name for item in check_training(tmp_path / "list.csv", validation="B").validation] == [
        "B_1",
        "B_2",
    ]


def test_known_conventions_keep_our_tasks(tmp_path):
    for grade, name in (("HGG", "a"), ("LGG", "b")):
        write_brains(tmp_path / "brats" / grade, [name])
    assert check_training(tmp_path / "brats").recipe.outputs.channels == ("WT", "TC", "ET")
    whole = write_hearts(tmp_path / "ct_train", ["a", "b"], (205, 420, 500, 550, 600, 820, 850))
    recipe = check_training(whole).recipe
    assert (recipe.task.name, recipe.preprocessing.normalisation["ct"].limits[0]) == ("heart", 0)


def test_the_decathlon_s_brains_train_our_task_without_the_test_scans(tmp_path):
    data, made = tmp_path / "Task01", write_brains(tmp_path / "made", ["a", "b"])
    for case, images in (("a", "imagesTr"), ("b", "imagesTs")):
        scans = [read_volume(made / case / f"{case}_{name}.nii.gz") for name in ("flair", "t1", "t1ce", "t2")]
        (data / images).mkdir(parents=True)
        sitk.WriteImage(sitk.JoinSeries(list(map(to_image, scans))), data / images / f"{case}.nii.gz")
    labels = read_volume(made / "a" / "a_seg.nii.gz")
    renumbered = np.array([0, 2, 1, 0, 3], np.uint8)[labels.voxels_zyx]
    write_volume(Volume(renumbered, labels.grid), data / "labelsTr" / "a.nii.gz")
    description = {
        "modality": dict(enumerate(["FLAIR", "T1w", "t1gd", "T2w"])),
        "labels": dict(enumerate(["background", "edema", "non-enhancing tumor", "enhancing tumour"])),
    }
    (data / "dataset.json").write_text(json.dumps(description))
    assert train(data, tmp_path / "m", settings=TINY).spec.task.name == "brain"
    (example,) = map(load_example, (tmp_path / "m.run" / "cache").iterdir())
    voxels = np.bincount(example.allowed.argmax(axis=1)[np.asarray(example.codes)].ravel())
    assert list(voxels[1:]) == [np.sum(labels.voxels_zyx == value) for value in (1, 2, 4)]


def test_nnunet_s_ignore_label_teaches_nothing(tmp_path):
    description = NNUNET | {"labels": {"background": 0, "hot": 7, "ignore": 300}}
    model = train(write_layout(tmp_path / "data", *NUMBERED, description), tmp_path / "m", settings=TINY)
    assert model.spec.task.structure_names == ("hot",)
    example = load_example(next((tmp_path / "m.run" / "cache").iterdir()))
    assert example.allowed[example.codes[16, 16, 24]].all()


def test_brats_2015_trains(tmp_path):
    for number, case in enumerate(write_brains(tmp_path / "made", ["a", "b"]).iterdir()):
        for index, (name, tag) in enumerate({"t1": "T1", "t1ce": "T1c", "t2": "T2", "seg": "OT"}.items()):
            stem = f"VSD.Brain.XX.O.{'' if name == 'seg' else 'MR_'}{tag}.{number}{index}"
            target = tmp_path / "data" / "HGG" / f"brats_2013_pat{number}_1" / stem / f"{stem}.mha"
            write_volume(read_volume(case / f"{case.name}_{name}.nii.gz"), target)
    spec = train(tmp_path / "data", tmp_path / "m", settings=TINY).spec
    assert (spec.task.name, spec.trained_inputs) == ("brain", ("t1ce", "t1", "t2"))


def test_labels_that_only_count_up_are_not_taken_for_a_heart(tmp_path):
    data = write_hearts(tmp_path / "ct", ["a", "b"], range(1, 8))
    assert check_training(data).recipe.task.structure_names == tuple("1234567")
    assert check_training(data, convention="heart").recipe.task.name == "heart"


def test_structures_that_no_data_set_labels_are_not_invented(tmp_path):
    data = write_hearts(tmp_path / "mr", ["la_001", "la_002"], (0, 0, 0, 1, 0, 0, 0))
    steady = {"sampling.rotation_probability": 0, "sampling.out_of_place": 0, "steps": 60}
    model = train(data, tmp_path / "m", settings=TINY | steady)
    result = segment(data / "la_001", model=model.folder, force=True)  # a slab is no plausible atrium
    assert set(np.unique(result.labels)) == {0, 2}


def test_slicer_segments_go_by_name_not_by_value(tmp_path):
    for seed, values in enumerate([(1, 2), (2, 1)]):
        scan, _, labels = organs(seed, values)
        header = {}
        for index, (name, value) in enumerate(zip(("Hot", "Cold"), values, strict=True)):
            header |= {f"Segment{index}_Name": name, f"Segment{index}_LabelValue": str(value)}
        write_volume(scan, tmp_path / "data" / f"c{seed}_pet.nrrd")
        write_volume(labels, tmp_path / "data" / f"c{seed}.seg.nrrd", header)
    assert train(tmp_path / "data", tmp_path / "m", settings=TINY).spec.task.structure_names == (
        "Hot",
        "Cold",
    )
    for example in map(load_example, (tmp_path / "m.run" / "cache").iterdir()):
        assert example.allowed[example.codes[16, 16, 8]].argmax() == 1


def test_problems_of_scans_labels_and_lists_come_together(tmp_path):
    data = write_organs(tmp_path / "data", 7)
    (data / "case0_adc.nii.gz").unlink()
    (data / "case1_seg.nii.gz").write_text("broken")
    (data / "case2_pet.nii.gz").write_text("broken")
    write_volume(
        Volume(organs(3)[2].voxels_zyx, Grid.upright((32,) * 3, (2, 2, 2))), data / "case3_seg.nii.gz"
    )
    with pytest.raises(InputError) as raised:
        train(data, tmp_path / "m", validation="nobody", settings=TINY)
    for part in ("case0 lacks adc", "case1_seg", "case2_pet", "case3_seg", "nobody"):
        assert part in str(raised.value)


def test_the_plan_ignores_validation_cases_and_edits_are_kept(tmp_path):
    data, plan = write_organs(tmp_path / "data", 2), tmp_path / "m.run" / "recipe.toml"
    for path in data.glob("case1_*"):
        write_volume(Volume(read_volume(path).voxels_zyx, Grid.upright((32,) * 3, (5, 5, 5))), path)
    recipe = check_training(data, tmp_path / "m", validation="case1", settings=TINY).recipe
    assert recipe.preprocessing.spacing_mm == (1, 1, 1)
    edited = plan.read_text().replace("width = 16", "width = 4")
    plan.write_text(edited)
    assert train(data, tmp_path / "m", validation="case1").spec.network.arguments["width"] == 4
    assert plan.read_text() == edited


def test_fine_tuning_starts_from_the_parent_and_keeps_its_history(tmp_path):
    data = write_organs(tmp_path / "data", 5)
    later = tmp_path / "later"
    later.mkdir()
    for path in data.glob("case[34]_*"):
        shutil.move(path, later)
    credit = {"name": "Balls", "terms": "CC BY 4.0", "credit": "Made up"}
    history = {"steps": 80, "card.data": [credit], "card.terms": "Not for sale."}
    parent = train(data, tmp_path / "parent", settings=TINY | history)
    child = train(
        later, tmp_path / "child", start_from=parent.folder, validation="case4", settings={"steps": 2}
    )
    assert min(score.dice for score in child.spec.card.scores) > 0.7  # two steps alone learn nothing
    assert set(child.spec.training_fingerprints) > set(parent.spec.training_fingerprints)
    assert (child.spec.card.data, child.spec.card.terms) == (parent.spec.card.data, "Not for sale.")

    seen = train(data, tmp_path / "seen", start_from=parent.folder, settings={"steps": 1})
    assert not seen.spec.card.scores  # the parent was trained on the held-out case
    brains = write_brains(tmp_path / "brains", ["a"])
    assert (
        train(brains, tmp_path / "other", start_from=parent.folder, settings={"steps": 1}).spec.task.name
        == "brain"
    )


def test_a_scan_under_two_names_stays_on_one_side_of_every_split(tmp_path):
    data = write_brains(tmp_path, ["b", "c", "d", "e"])
    for original, copy in (("b", "a"), ("c", "f")):
        (data / copy).mkdir()
        for path in (data / original).iterdir():
            shutil.copy(path, data / copy / (copy + path.name[1:]))
    setup = check_training(data, recipe="brain", validation=["b"], folds=3)
    patient_of = {item.case.name: item.patient for item in setup.cases}
    assert sorted(patient_of) == ["c", "d", "e", "f"]
    assert patient_of["c"] == patient_of["f"] != patient_of["d"]
    assert sorted(patient for fold in setup.folds for patient in fold.test) == ["c", "d", "e"]


def write_table(folder, rows):
    """Each row is a case's name, its patient and the number of its files."""
    lines = [f"{name},{patient},case{n}_pet.nii.gz,case{n}_seg.nii.gz" for name, patient, n in rows]
    write_organs(folder, 1 + max(n for _, _, n in rows))
    (folder / "cases.csv").write_text("\n".join(["case,patient,pet,label", *lines]))
    return folder / "cases.csv"


def test_a_patient_who_shares_scans_with_two_others_joins_all_three(tmp_path):
    table = write_table(tmp_path, [("a", "A", 0), ("b", "B", 1), ("c", "C", 0), ("d", "C", 1), ("e", "E", 2)])
    patient_of = {item.case.name: item.patient for item in check_training(table).cases}
    assert patient_of["a"] == patient_of["b"] == patient_of["c"] == patient_of["d"] != patient_of["e"]


def test_a_tables_patients_are_taken_whole_even_if_they_end_like_visits(tmp_path):
    table = write_table(tmp_path, [("a", "10001-001", 0), ("b", "10001-001", 1), ("c", "10001-002", 2)])
    assert [item.patient for item in check_training(table).cases] == ["10001-001", "10001-001", "10001-002"]


def test_a_fold_learns_from_no_negative_of_the_patients_that_it_is_scored_on(tmp_path):
    data = write_organs(tmp_path / "data", 3)
    for seed in range(3):
        write_volume(organs(10 + seed)[0], tmp_path / "healthy" / f"case{seed}_tp2_pet.nii.gz")
    settings = QUICK | {"steps": 1}
    card = train(data, tmp_path / "model", negatives=tmp_path / "healthy", settings=settings).spec.card
    assert "on 2 labelled cases and 2 scans with none" in card.training


def test_old_weights_are_not_published_for_corrected_labels(tmp_path):
    data, model = write_organs(tmp_path / "data", 2), tmp_path / "model"
    shutil.rmtree(train(data, model, settings=TINY).folder)
    data = shutil.copytree(data, tmp_path / "moved" / "data")
    shutil.rmtree(train(data, model, settings=TINY).folder)
    labels = read_volume(data / "case1_seg.nii.gz")
    labels.voxels_zyx[tuple(np.argwhere(labels.voxels_zyx)[9])] = 0
    write_volume(labels, data / "case1_seg.nii.gz")
    with pytest.raises(InputError, match="have changed"):
        train(data, model, settings=TINY)


def test_a_table_with_both_ids_names_cases_by_their_own(tmp_path):
    write_organs(tmp_path, 2)
    rows = [f"p{n},c{n},{next(tmp_path.glob(f'case{n}_[!s]*')).name},case{n}_seg.nii.gz" for n in range(2)]
    (tmp_path / "list.csv").write_text("\n".join(["patient_id,case_id,image,label", *rows]))
    setup = check_training(tmp_path / "list.csv", validation=["c1"])
    assert [(item.case.name, item.patient) for item in setup.cases] == [("c0", "p0")]


def test_an_mr_is_not_added_as_a_ct(tmp_path):
    case = write_hearts(tmp_path, ["a"], range(11, 18)) / "a"
    scan, labels = case / "a_image.nii.gz", case / "a_label.nii.gz"
    add_case(tmp_path / "set", "one", {"ct": scan}, labels)
    with pytest.raises(InputError, match="have ct, not mr"):
        add_case(tmp_path / "set", "two", {"mr": scan}, labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validation": " , "}, "lists no cases"),
        ({"settings": {"seed": -1}}, "seed must"),
        ({"settings": {"loss.dice": -1}}, "cannot be negative"),
    ],
)
def test_options_that_cannot_be_meant_are_refused(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        check_training(write_organs(tmp_path, 2), **options)


def test_a_named_task_reads_labels_by_the_names_in_dataset_json(tmp_path):
    made = write_brains(tmp_path / "made", ["a"]) / "a"
    labels = read_volume(made / "a_seg.nii.gz")
    write_volume(read_volume(made / "a_flair.nii.gz"), tmp_path / "data" / "imagesTr" / "a_0000.nii.gz")
    renumbered = np.array([0, 3, 1, 0, 2], np.uint8)[labels.voxels_zyx]
    write_volume(Volume(renumbered, labels.grid), tmp_path / "data" / "labelsTr" / "a.nii.gz")
    description = {"channel_names": {"0": "FLAIR"}, "labels": {"edema": 1, "enhancing": 2, "necrosis": 3}}
    (tmp_path / "data" / "dataset.json").write_text(json.dumps(description))
    assert check_training(tmp_path / "data").recipe.task.structure_names == ("edema", "enhancing", "necrosis")
    (item,) = check_training(tmp_path / "data", task="brain").cases
    assert item.convention.values == {"1": "ED", "2": "ET", "3": "NCR"}


def test_an_own_task_is_made_as_released_runs_stored_it(tmp_path):
    """A run resumes only under the same task, down to its name and colours. These are 0.3.0's."""
    task = check_training(write_layout(tmp_path, *NUMBERED, NNUNET)).recipe.task
    assert (task.name, task.title) == ("own-e2aeaafa", "hot, cold in PET, ADC")
    assert [structure.colour for structure in task.structures] == [(242, 73, 73), (55, 184, 184)]


@pytest.mark.parametrize("ending", [".nii.gz", ".seg.nrrd"])
def test_a_result_of_the_core_alone_leaves_oedema_unlabelled(tmp_path, ending):
    case, task = write_brains(tmp_path, ["a"]) / "a", builtin_task("brain")
    labels = read_volume(case / "a_seg.nii.gz")
    (case / "a_seg.nii.gz").unlink()
    core = Volume(np.array([0, 1, 0, 0, 3], np.uint8)[labels.voxels_zyx], labels.grid)
    write_labels(core, case / f"a_seg{ending}", task, task.structures[::2], "test")
    (item,) = check_training(tmp_path, task="brain").cases
    assert item.convention.unlabelled(task) == ("ED",)
