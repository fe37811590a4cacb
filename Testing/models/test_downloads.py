"""Public models from a server on this machine: agreement, progress, and every way for a download to fail."""

import io
import sys

import pytest
from filelock import FileLock
from published import write_auto3dseg, zipped

from MultiModalSegLib.cli.main import main
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.catalogue import find_model, user_models_folder
from MultiModalSegLib.models.home import home_folder
from MultiModalSegLib.models.public import public_models
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.workflows.downloads import download_folder, download_terms
from MultiModalSegLib.workflows.models import add_model, remove_model

pytestmark = pytest.mark.platform

NAME, FILE = "brats-men", "brats-men-v1.0.0.zip"
PART = 2**16


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    content = zipped(write_auto3dseg(tmp_path_factory.mktemp("published") / "inner")).read_bytes()
    assert len(content) > PART
    return content


@pytest.fixture
def server(publisher, archive):
    publisher.publish(NAME, archive)
    return publisher


def assert_nothing_was_added():
    assert not list(user_models_folder().glob("*"))
    with pytest.raises(InputError, match="not on this computer"):
        find_model(NAME)


def altered(content):
    return content[:PART] + bytes([content[PART] ^ 1]) + content[PART + 1 :]


def cut_once(server):
    server.cut_after = PART + 100
    with pytest.raises(InputError, match="broke off"):
        add_model(NAME, agree=True)
    server.cut_after = None
    assert_nothing_was_added()


def test_every_listed_model_is_pinned_and_has_its_terms(tmp_path, monkeypatch):
    monkeypatch.setenv("MULTIMODALSEG_HOME", str(tmp_path))
    models = public_models()
    assert len({public.url for public in models.values()}) == len(models) >= 7
    for public in models.values():
        assert public.url.startswith("https://") and public.file_name.endswith(f"v{public.version}.zip")
        assert public.licence in public.terms() and public.licence in public.card.terms


def test_the_list_and_a_card_need_no_server(server, capsys):
    assert main(["models", "list"]) == 0 and main(["models", "card", NAME.upper()]) == 0
    text = capsys.readouterr().out
    assert all(name in text for name in public_models()) and "Apache-2.0" in text and "cut off part" in text
    assert not server.asked


def test_nothing_is_fetched_until_the_user_agrees(server, archive, capsys):
    assert main(["models", "add", NAME]) == 2
    text = capsys.readouterr().err
    assert f"Size: {len(archive) / 1e6:.1f} MB" in text and "Licence: " in text and "--agree" in text
    assert server.asked == [("HEAD", None)]
    assert_nothing_was_added()
    server.heeds.remove("HEAD")
    assert "(not published)" in download_terms(NAME)


@pytest.mark.parametrize(("answer", "code"), [("y\n", 0), ("\n", 2), ("", 2)])
def test_a_terminal_asks(server, monkeypatch, answer, code):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdin", Terminal(answer))
    monkeypatch.setattr(sys, "stderr", Terminal())
    assert main(["models", "add", NAME]) == code
    assert "Licence: " in sys.stderr.getvalue()
    assert (("GET", None) in server.asked) == (code == 0)


def test_a_cut_download_goes_on_where_it_broke_off(server, archive):
    server.publish(NAME, archive, checksum=True)
    cut_once(server)
    assert add_model(NAME, agree=True).name == NAME
    assert server.asked == [("GET", None), ("GET", f"bytes={PART}-")]
    assert not download_folder(NAME).exists()


@pytest.mark.parametrize("heeds", [set(), {"Range"}, {"Range", "If-Range"}])
def test_the_rest_is_never_taken_from_another_file(server, archive, heeds):
    server.publish(NAME, bytes(len(archive)))
    cut_once(server)
    server.publish(NAME, archive, checksum=True)
    server.heeds = heeds
    assert add_model(NAME, agree=True).name == NAME


def test_a_cancelled_download_shows_progress_and_adds_nothing(server, archive):
    class Impatient(Reporter):
        fraction = 0

        def progress(self, stage, fraction):
            self.fraction = fraction

        def stop_requested(self):
            return self.fraction > 0

    with pytest.raises(KeyboardInterrupt):
        add_model(NAME, agree=True, reporter=(reporter := Impatient()))
    assert reporter.fraction == pytest.approx(0.95 * PART / len(archive))
    assert_nothing_was_added()
    assert not remove_model(NAME).exists()


@pytest.mark.parametrize(
    ("checksum", "change", "message"),
    [
        (True, altered, "checksum is not that of"),
        (False, altered, r"model\.pt is damaged"),
        (False, lambda content: content[:-100], "cut short"),
        (False, lambda content: b"<html>Log in to this network</html>", "not a ZIP"),
    ],
)
def test_an_altered_file_is_refused_and_deleted(server, archive, checksum, change, message):
    server.publish(NAME, archive, checksum)
    server.files[FILE] = change(archive)
    with pytest.raises(InputError, match=message) as refusal:
        add_model(NAME, agree=True)
    assert server.url in str(refusal.value) and not download_folder(NAME).exists()
    assert_nothing_was_added()


def test_a_missing_file_a_huge_one_and_a_second_download_are_named(server, monkeypatch):
    with pytest.raises(InputError, match="answers 404"):
        add_model("brats-met", agree=True)
    with FileLock(download_folder(f"{NAME}.lock")), pytest.raises(InputError, match="being downloaded"):
        add_model(NAME, agree=True)
    monkeypatch.setattr("MultiModalSegLib.io.download.MAX_DOWNLOAD_BYTES", PART)
    with pytest.raises(InputError, match="past the limit"):
        add_model(NAME, agree=True)
    assert_nothing_was_added()


def test_a_mirror_is_a_folder_or_a_file(server, archive):
    server.files = {f"mirror/{FILE}": archive, "other.zip": archive}
    add_model(NAME, "one", agree=True, url=f"{server.url}/mirror/")
    add_model(NAME, "two", agree=True, url=f"{server.url}/other.zip")
    assert find_model("one").spec.checksums == find_model("two").spec.checksums


def test_a_file_fetched_by_hand_is_known_by_its_name_and_checked(server, archive, tmp_path):
    server.publish(NAME, archive, checksum=True)
    file = tmp_path / "Téléchargements" / "BraTS-MEN-v1.0.0 (1).ZIP"
    file.parent.mkdir()
    file.write_bytes(altered(archive))
    with pytest.raises(InputError, match="checksum"):
        add_model(file)
    file.write_bytes(archive)
    assert add_model(file).name == NAME
    assert file.read_bytes() == archive and not server.asked


def test_the_users_own_list_adds_models_and_its_faults_hide_none(server, capsys):
    own = home_folder() / "public.toml"
    listed = own.read_text()
    own.write_text(f'{listed}[ours]\nlike = "{NAME}"\nurl = "{server.url}/{FILE}"\n')
    assert add_model("ours", agree=True).spec.task.structures[2].title == "Enhancing meningioma"
    own.write_text(f'{listed}[ours]\nlike = "{NAME}"\n')
    assert main(["models"]) == 0
    printed = capsys.readouterr()
    assert "url is missing" in printed.err and "ours" in printed.out
