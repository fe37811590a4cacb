import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from MultiModalSegLib import InputError
from MultiModalSegLib.models.catalogue import BUNDLED, find_model, list_models, user_models_folder
from MultiModalSegLib.models.folder import card_text
from MultiModalSegLib.models.spec import Card, DataCredit
from MultiModalSegLib.workflows.models import add_model, remove_model

pytestmark = pytest.mark.platform


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.setenv("MULTIMODALSEG_HOME", str(tmp_path / "home"))
    return shutil.copytree(BUNDLED / "brain", tmp_path / "mine")


def edit(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_add_and_remove(copy):
    (copy / "patient_list.txt").touch()
    added = add_model(copy)
    assert find_model("MINE").spec == find_model("brain").spec
    assert not (added.folder / "patient_list.txt").exists()
    with pytest.raises(InputError, match="already"):
        add_model(copy)
    (user_models_folder() / "mine.run" / "cache").mkdir(parents=True)
    remove_model("mine")
    assert not list(user_models_folder().iterdir())
    assert "mine" not in [model.name for model in list_models()]
    assert (copy / "model.json").exists()
    with pytest.raises(InputError, match="bundled"):
        remove_model("brain")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: edit(folder, format_version=99), "newer"),
        (lambda folder: edit(folder, members=["../other.safetensors"]), "own folder"),
        (lambda folder: edit(folder, preprocessing={"spacing_mm": "fine"}), "preprocessing.spacing_mm"),
        (lambda folder: (folder / "model.json").write_text("{"), "not valid JSON"),
        (lambda folder: (folder / "fold0.safetensors").unlink(), "lacks"),
        (lambda folder: (folder / "fold0.safetensors").write_bytes(b"0" * 99), "damaged"),
    ],
)
def test_a_damaged_model_is_named(copy, damage, cause):
    damage(copy)
    with pytest.raises(InputError, match=cause):
        add_model(copy)


def test_a_damaged_model_hides_no_other(copy):
    edit(shutil.copytree(copy, user_models_folder() / "broken"), members=3)
    names = [model.name for model in list_models()]
    assert "brain" in names
    assert "broken" not in names


def test_a_bundled_model_keeps_its_name_in_any_letter_case(copy):
    shutil.copytree(copy, user_models_folder() / "Heart")
    assert find_model("heart").folder == BUNDLED / "heart"


def test_bundled_cards_are_complete():
    for folder in BUNDLED.iterdir():
        card = find_model(folder).spec.card
        assert card.summary and card.data and card.scores
        assert "non-commercial" in card.terms
        assert "Not a medical device" in (folder / "README.md").read_text()


def test_each_sentence_of_a_credit_ends_in_one_full_stop():
    card = Card(data=(DataCredit("Hearts", "Not for sale.", "Zhuang et al."),))
    text = card_text(replace(find_model("heart").spec, card=card))
    assert text.endswith("- Hearts. Zhuang et al. Terms: Not for sale.\n")


def test_the_catalogue_and_recipes_need_only_the_standard_library():
    code = (
        "from MultiModalSegLib.models.catalogue import list_models\n"
        "from MultiModalSegLib.training.recipe import load_recipe\n"
        "print(list_models()[0].name, load_recipe('heart').task.name)"
    )
    result = subprocess.run([sys.executable, "-S", "-c", code], cwd=BUNDLED.parents[2], capture_output=True)
    assert result.stdout.split() == [b"brain", b"heart"], result.stderr
