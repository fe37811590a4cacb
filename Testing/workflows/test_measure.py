import csv
import json
import re
import subprocess
import sys
from functools import partial

import numpy as np
import pypdfium2
import pytest
from dicom_samples import noise, write_series
from label_samples import GRID, SHAPE, heart, save, save_segmentation, tumour

from MultiModalSegLib import InputError, Note, evaluate, measure
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.midline import Midline
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.images import read_header, write_volume
from MultiModalSegLib.io.remarks import Remarks
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.reports.page import Curve, Page, Plot, Plots, Table
from MultiModalSegLib.reports.writing import write_report
from MultiModalSegLib.schema import parse, to_json
from MultiModalSegLib.workflows.results import MeasureResult

BRAIN = builtin_task("brain")
BRATS, MMWHS = (0, 1, 2, 4), (0, 205, 420, 500, 550, 600, 820, 850)
ODD_NAME = "Müller Ωμέγα Иванов 患者 환자 <b>&amp; $x$"


def volumes(result):
    return {row["structure"]: row["volume_ml"] for row in result.rows if row["lesion"] is None}


def text_of(path):
    if path.suffix == ".html":
        return re.sub(r"base64,[^\"]*", "", path.read_text(encoding="utf-8"))
    with pypdfium2.PdfDocument(path.read_bytes()) as document:
        return " ".join(" ".join(page.get_textpage().get_text_range() for page in document).split())


def test_the_command_writes_rows_and_a_report_without_torch(tmp_path):
    labels = save(tmp_path / "one_seg.nii.gz", tumour(), BRATS)
    outputs = ["--json", tmp_path / "m.json", "--report", tmp_path / "m.pdf"]
    code = (
        "import sys; from MultiModalSegLib.cli.main import main; sys.exit(main() or 'torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, "measure", labels, *outputs], check=True)
    rows = {(row["structure"], row["lesion"]): row for row in json.loads((tmp_path / "m.json").read_text())}
    assert rows["NCR", None]["volume_ml"] == pytest.approx(100 * GRID.voxel_ml)
    assert rows["ET", 1]["case"] == "one" and rows["ET", 1]["side"] is None
    assert rows["TC", 1]["centre_lps_mm"] == pytest.approx([13 * 0.8, 11.5, 18])
    assert rows["TC", 1]["longest_mm"] == pytest.approx(np.hypot(8.8, 10), abs=1)
    assert "Not a medical device" in text_of(tmp_path / "m.pdf")


def test_every_form_of_the_same_labels_measures_alike(tmp_path):
    labels = tumour()
    plain = measure(save(tmp_path / "a.mha", labels), convention="brain")
    layers = [labels > 0, np.isin(labels, (1, 3)), labels == 3]
    nested = [("Whole tumour", 0, 1), ("Tumour core", 1, 1), ("Enhancing tumour", 2, 1)]
    for result in (
        measure(save(tmp_path / "b.nii.gz", labels, BRATS)),
        measure(save(tmp_path / "c.nrrd", labels, (0, 9, 8, 7)), match={"9": "NCR", "8": "ED", "7": "ET"}),
        measure(save_segmentation(tmp_path / "d.seg.nrrd", layers, nested)),
    ):
        assert volumes(result) == pytest.approx(volumes(plain))
        assert result.rows[-1]["product_mm2"] == pytest.approx(plain.rows[-1]["product_mm2"], rel=1e-4)
    assert parse(MeasureResult, json.loads(to_json(plain)), "the worker") == plain
    with pytest.raises(InputError, match="more than one label convention"):
        measure(tmp_path / "a.mha")


def test_a_folder_goes_on_past_a_bad_case(tmp_path, capsys):
    save(tmp_path / "in" / "=1+1_seg.nii.gz", tumour(), BRATS)
    save(tmp_path / "in" / "small.nii.gz", tumour() * (tumour() < 3))  # only its cohort tells its convention
    write_volume(noise(), tmp_path / "in" / "head.nii.gz")
    (tmp_path / "in" / "broken_seg.nii.gz").write_bytes(b"half")
    assert main(["measure", str(tmp_path / "in"), "--csv", str(tmp_path / "m.csv")]) == 2
    assert "Not used in any case: head.nii.gz" in capsys.readouterr().err
    with (tmp_path / "m.csv").open(encoding="utf-8-sig") as file:
        failures = {row["case"]: row["failure"] for row in csv.DictReader(file)}
    assert "damaged" in failures.pop("broken") and failures == {"'=1+1": "", "small": ""}


def test_a_heart_is_indexed_by_what_is_given_before_its_tags(tmp_path):
    labels = save(tmp_path / "Körper" / "Körper_label.nii.gz", heart(), MMWHS)
    scan = Volume(noise(0, SHAPE).voxels_zyx, GRID)
    write_series(
        scan, tmp_path / "ct", Modality="CT", PatientSize="1.8", PatientWeight="80", StudyDate="20200203"
    )
    assert "mass_g_per_m2" not in measure(labels).rows[0]
    myocardium = measure(labels, scan=tmp_path / "ct", report=tmp_path / "r.html").rows[0]
    assert myocardium["mass_g"] == pytest.approx(1.05 * (heart() == 1).sum() * GRID.voxel_ml)
    assert myocardium["mass_g_per_m2"] == pytest.approx(myocardium["mass_g"] / 2, rel=1e-4)
    assert not re.search("Körper|Prüf|P0042|2020", text_of(tmp_path / "r.html"))
    light = measure(labels, scan=tmp_path / "ct", weight_kg=45, report=tmp_path / "r.html", identifiers=True)
    assert light.cases[0].body.surface_m2 == pytest.approx(1.5)
    assert all(text in text_of(tmp_path / "r.html") for text in ("Prüf, Körper", "P0042", "2020-02-03"))
    for body, cause in (({"height_cm": 180}, "both"), ({"height_cm": 1.8, "weight_kg": 80}, "Nobody")):
        with pytest.raises(InputError, match=cause):
            measure(labels, **body)


def test_the_labels_tell_which_series_of_a_study_is_theirs(tmp_path):
    write_series(noise(1), tmp_path / "study", 1, "one", Modality="CT", PatientWeight="45", PatientSize="180")
    scan = Volume(noise(0, SHAPE).voxels_zyx, GRID)
    write_series(scan, tmp_path / "study", 2, "other", Modality="CT", PatientWeight="80", PatientSize="180")
    result = measure(save(tmp_path / "one_label.nii", heart(), MMWHS), scan=tmp_path / "study")
    assert result.cases[0].body.surface_m2 == pytest.approx(2)


@pytest.mark.parametrize("option", ["json", "csv"])
def test_a_table_never_takes_the_place_of_an_image(option, tmp_path):
    labels = save(tmp_path / "a.nii.gz", tumour())
    write_series(noise(), tmp_path / "dicom", 1)
    for other in (save(tmp_path / "edited.nrrd", tumour()), next((tmp_path / "dicom").iterdir())):
        before = other.read_bytes()
        for command in (partial(measure, labels), partial(evaluate, labels, labels)):
            with pytest.raises(InputError, match="no file for a table"):
                command(convention="brain", **{option: other})
        assert other.read_bytes() == before


def test_a_wrong_scan_or_output_is_refused(tmp_path):
    labels = save(tmp_path / "one_seg.nii.gz", tumour(), BRATS)
    write_volume(noise(), scan := tmp_path / "far_t1ce.nii.gz")
    before = scan.read_bytes()
    for options, cause in (
        ({"scan": scan}, "lie outside"),
        ({"scan": scan, "json": scan}, "no file for a table"),
        ({"csv": labels}, "replace an input"),
        ({"report": tmp_path / "r.docx"}, "ends in .pdf or .html"),
    ):
        with pytest.raises(InputError, match=cause):
            measure(labels, **options)
    assert scan.read_bytes() == before
    with pytest.raises(InputError, match="marks nothing"):
        measure(save(tmp_path / "blank.nii", 0 * tumour()), convention="plain")


@pytest.mark.platform
@pytest.mark.parametrize("ending", [".nii.gz", ".seg.nrrd", ".mha"])
def test_a_result_keeps_its_warnings_and_midline_for_its_report(tmp_path, ending):
    path, labels = tmp_path / f"résultat{ending}", Volume(tumour(), GRID)
    warnings = tuple(
        Note(f"A finding of {n}.7 ml was left out.", code="left-out", level="warning") for n in range(40)
    )
    remarks = Remarks(warnings, Midline((2.0, 0.0, 0.0), (1.0, 0.0, 0.0), "scan"))
    write_labels(labels, path, BRAIN, BRAIN.structures, "MultiModalSeg 0.4.0 (brain)", remarks=remarks)
    assert measure(path, report=tmp_path / "r.pdf").rows[-1]["side"] == "left"
    text = text_of(tmp_path / "r.pdf")
    assert all(
        words in text for words in ("39.7 ml was left out", "brain (MultiModalSeg 0.4.0)", "Not edited")
    )
    elsewhere = Volume(tumour(1), Grid(SHAPE, GRID.zyx_to_lps + np.eye(4, k=3) * 50))
    header = {key: value for key, value in read_header(path).fields.items() if "MultiModalSeg" in value}
    write_volume(elsewhere, edited := tmp_path / "edited.nrrd", header)
    assert measure(edited, report=tmp_path / "r.html").rows[-1]["side"] is None
    assert "Before the edits: A finding" in text_of(tmp_path / "r.html")
    assert "Edited" in text_of(tmp_path / "r.html")


def test_any_text_stays_text_and_a_full_page_stays_one(tmp_path):
    plot = Plot(ODD_NAME, "x", "y", (Curve(ODD_NAME, (200, 0, 0), (0, 1), (2, 3)),))
    rows = tuple((f"Row {number}", "1.0") for number in range(90))
    page = Page(
        "Title", (("Case", ODD_NAME), ("Other", "ไทย \udcff")), blocks=(Plots((plot,)), Table("", rows))
    )
    write_report([page], tmp_path / "r.pdf")
    write_report([page], tmp_path / "r.html")
    assert len(pypdfium2.PdfDocument((tmp_path / "r.pdf").read_bytes())) == 1
    assert ODD_NAME in text_of(tmp_path / "r.pdf") and "Row 89" in text_of(tmp_path / "r.pdf")
    html = text_of(tmp_path / "r.html")
    assert "患者 환자 &lt;b&gt;&amp;amp;" in html and "ไทย" in html
    assert set(re.findall(r'(?:src|href)="(\w*)', html)) == {"data"}
