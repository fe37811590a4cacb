"""The script that runs the module's self-test under `Slicer --python-script`."""

from MultiModalSegUI import locations

from slicer_module.driver import SELF_TEST, run_here, run_in_new_slicer


def test_it_passes_in_a_new_slicer(tmp_path):
    done = run_in_new_slicer(tmp_path, SELF_TEST, "--install-packages")
    assert done.returncode == 0, done.stderr
    assert "The self-test passed." in done.stdout


def test_a_failed_test_exits_1(monkeypatch, capsys):
    monkeypatch.setattr("MultiModalSeg.MultiModalSegLogic.segment", lambda *_: None)
    monkeypatch.setattr("MultiModalSegUI.scene.sample.tumour_dice", lambda *_: 0.1)
    assert run_here(SELF_TEST) == 1
    printed = capsys.readouterr()
    assert "AssertionError: 0.1" in printed.err and "passed" not in printed.out


def test_missing_packages_raise_no_dialog(capsys, tmp_path, monkeypatch, session):
    monkeypatch.setattr(locations, "REQUIREMENTS", tmp_path / "requirements.txt")
    locations.REQUIREMENTS.write_text("absent-package")
    assert run_here(SELF_TEST) == 2
    assert "lacks absent-package" in capsys.readouterr().err
    assert run_here(SELF_TEST, "--install-packages") == 1
    assert "Still not installed: absent-package" in capsys.readouterr().err
    assert session.questions == []


def test_an_unknown_option_exits_2():
    assert run_here(SELF_TEST, "--instal") == 2
