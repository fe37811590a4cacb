"""The Models tab, with a server on this machine in place of the publishers'."""

import pytest
from published import publishing, write_auto3dseg, zipped
from slicer_standin.qt_module import QFileDialog

from MultiModalSegLib.models.catalogue import model_folders

NAME = "brats-met"


@pytest.fixture
def server(shared_logic, session):
    shared_logic.stop()  # a worker knows only the catalogue that it was started with
    with publishing() as running:
        yield running
    shared_logic.stop()


def choose(panel, name):
    table = panel["modelsTable"]
    row = [table.item(row, 0).text() for row in range(table.rowCount())].index(name)
    table.selectRow(row)
    return table.item(row, 2).text()


def test_a_model_is_agreed_to_downloaded_used_removed_and_added_from_its_file(server, panel, tmp_path):
    archive = zipped(write_auto3dseg(tmp_path / "any name"))
    server.publish(NAME, archive.read_bytes())
    panel.open_tab("Models")
    assert choose(panel, "brain") == "bundled" and not panel["removeButton"].isVisible()
    assert choose(panel, NAME) == "no" and "Licence: " in panel.text("cardLabel") and not server.asked
    panel.click("downloadButton")
    panel.wait()
    assert "Size: 0.1 MB" in panel.text("termsLabel") and server.asked == [("HEAD", None)]
    choose(panel, "brats-ped")
    assert not panel["agreeButton"].isVisible()  # those were another model's terms

    choose(panel, NAME)
    for button in ("downloadButton", "agreeButton"):
        panel.click(button)
        panel.wait()
    assert choose(panel, NAME) == "added", panel.text("errorLabel")
    panel.click("useButton")
    assert panel.ticked() == [NAME] and "metastases" in panel["cardLabel"].text()

    panel.open_tab("Models")
    (model_folders()[NAME] / "fold0.safetensors").unlink()
    panel.shown.refresh()
    assert choose(panel, NAME) == "damaged"
    panel.click("removeButton")
    panel.wait()
    assert NAME not in model_folders()
    server.asked.clear()
    QFileDialog.names.append(str(archive))
    panel.click("fileButton")
    panel.wait()
    assert choose(panel, NAME) == "added" and not server.asked
