"""What a comparison gives for a paper: tables, figures, worst cases, and a warning of swapped labels."""

import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pypdfium2
import pytest
from label_samples import heart, save, tumour
from markdown_it import MarkdownIt
from small_cases import write_brain

from MultiModalSegLib import compare, evaluate
from MultiModalSegLib.io.images import read_labels, read_volume
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.reports import figures
from MultiModalSegLib.reports.comparison_tables import Cell, Table
from MultiModalSegLib.reports.typesetting import latex_of, markdown_of

BRATS_2021 = (0, 1, 2, 4)
AWKWARD = (
    *("50%_of #1 & {co}", "$x^2$ ~ a|b", "[a]", "*b* `c`", "_under", "<b>x</b>", "a--b", "!`"),
    *("\\input{missing}", "^^5cbad", 'a"b', "two\n\nlines", "Zoë Łø ß", "λ-net ς", "模型 🙂", "ą\udc80"),
)


@pytest.fixture
def run(tmp_path):
    """Compares two segmentations on three cases."""
    for number, case in enumerate("abc"):
        save(tmp_path / "truth" / f"{case}.nii", tumour(), BRATS_2021)
        save(tmp_path / "near" / f"{case}.nii", tumour(number))
        save(tmp_path / "thin" / f"{case}.nii", tumour() * (np.arange(30) >= 6 + number))
    ready = {"_near $1$": tmp_path / "near", "thin": tmp_path / "thin"}
    return lambda **options: compare(
        None, tmp_path / "out", segmentations=ready, reference=tmp_path / "truth", **options
    )


def text_of(pdf):
    return " ".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(pdf.read_bytes()))


def compiled(latex, folder):
    """The text of a bare article that holds it."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    (folder / "tables.tex").write_text(latex, encoding="ascii")
    (folder / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{tables}\end{document}")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Float too large" not in done.stdout, done.stdout
    return text_of(folder / "paper.pdf")


def awkward_table():
    rows = [[Cell(one), Cell(other), Cell("-1.0", True)] for one in AWKWARD for other in AWKWARD[:3]]
    return Table("100% {", ["&", "Model", "p"], rows, 2, " ".join(AWKWARD))


def test_latex_compiles_with_awkward_names_and_shows_them(tmp_path):
    text = compiled(latex_of([awkward_table()]), tmp_path)
    for shown in ("#1 & {co}", "[a]", "<b>x</b>", "a--b", "\\input{missing}", "two lines", "[U+6A21]"):
        assert shown in text
    assert "continued" in text


def test_markdown_keeps_awkward_names_as_text():
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    page = ElementTree.fromstring(f"<div>{parser.render(markdown_of([awkward_table()]))}</div>")
    names = [row[0].text for row in page.iterfind("table/tbody/tr")][::3]
    assert names == [name.replace("\n\n", " ").replace("\udc80", "_") for name in AWKWARD]
    assert {part.tag for cell in page.iter("td") for part in cell} == {"strong"}
    assert not list(page.find("p"))


def test_tables_and_figures_give_the_comparisons_figures(run, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        "MultiModalSegLib.reports.comparison.volume_agreement",
        lambda rows: drawn.append(figures.volume_agreement(rows)) or drawn[0],
    )
    result = run()
    lost_ml = np.array([1, 2, 3]) * 13 * 16 * 1.6 / 1000
    bias, reach = -lost_ml.mean(), 1.96 * lost_ml.std(ddof=1)
    (view,) = (view for view in drawn[0].axes if view.get_title() == "WT")
    points, *lines = view.lines[-4:]
    assert points.get_ydata() == pytest.approx(-lost_ml)
    assert points.get_xdata() == pytest.approx(13 * 16 * 17 * 1.6 / 1000 - lost_ml / 2)
    assert [line.get_ydata()[0] for line in lines] == pytest.approx([bias, bias - reach, bias + reach])

    markdown = result.files["summary.md"].read_text(encoding="utf-8")
    assert (
        f"| WT | thin | 3 | {bias:.2f} | -1.49 to 0.16 | {bias - reach:.2f} to {bias + reach:.2f} |"
        in markdown
    )
    assert "cannot fall below 0.25" in markdown and "area-weighted" in markdown
    for stem in ("dice", "hd95_mm", "volumes", "worst-case1"):
        words = set(ElementTree.parse(result.files[f"figures/{stem}.svg"]).getroot().itertext())
        assert {"_near $1$", "thin"} <= words
        assert "_near $1$" in text_of(result.files[f"figures/{stem}.pdf"])
    assert "-1.49 to 0.16" in compiled(result.files["summary.tex"].read_text(), tmp_path).replace(
        "\u2212", "-"
    )


def test_an_edited_table_or_figure_is_kept_and_no_other_is_left_outdated(run, tmp_path):
    class Listener(Reporter):
        def notice(self, note):
            said.append(note.cause)

    said, first = [], run(cases=["a"])
    for name in ("summary.tex", "figures/worst-case1.svg"):
        first.files[name].write_text("mine")
    second = run(report=False, reporter=Listener())
    assert second.files["summary.tex"].name == "summary-2.tex" and "summary-2.tex" in said[0]
    assert second.files["summary.md"].name == "summary.md"
    assert first.files["summary.tex"].read_text() == "mine"
    assert [path.read_text() for path in (tmp_path / "out" / "figures").glob("[!.]*")] == ["mine"]


@pytest.mark.parametrize(("values", "shown"), [((0, 1, 0, 3), "flair"), ((0, 1, 2, 1), "t1ce")])
def test_a_worst_case_lies_on_the_sequence_that_shows_its_error(tmp_path, monkeypatch, values, shown):
    files, _ = write_brain(tmp_path / "cohort", "a")
    truth = read_labels(next(tmp_path.rglob("a_seg*")))[0]
    found = save(tmp_path / "found.nii", np.minimum(truth.voxels_zyx, 3), values, truth.grid)
    seen, draw = [], figures.side_by_side
    monkeypatch.setattr(figures, "side_by_side", lambda scan, *rest: seen.append(scan) or draw(scan, *rest))
    result = compare(tmp_path / "cohort", tmp_path / "out", segmentations={"found": found}, task="brain")
    assert np.array_equal(seen[0].voxels_zyx, read_volume(files[shown]).voxels_zyx)
    assert {"flair": "FLAIR", "t1ce": "T1 with contrast"}[shown] in text_of(
        result.files["figures/worst-case1.pdf"]
    )


def test_swapped_labels_are_pointed_out_and_the_remedy_works(tmp_path):
    truth = save(tmp_path / "truth.nii", tumour(), BRATS_2021)
    ready = {
        "swapped": save(tmp_path / "a.nii", tumour(1), (0, 2, 1, 3)),
        "fine": save(tmp_path / "b.nii", tumour(1)),
    }
    result = compare(None, tmp_path / "out", segmentations=ready, reference=truth, report=False)
    ((note,),) = result.to_look_at.values()
    assert note.cause.startswith("swapped: The labels look swapped: NCR matches the reference's ED (Dice 0.")
    assert (note.option, note.example) == ("match", "swapped:1=ED")
    marked = {(row["model"], row["structure"]) for row in result.rows if row["warning"]}
    assert marked == {("swapped", "NCR"), ("swapped", "ED"), ("swapped", "TC")}
    assert "(!) marks" in result.files["summary.md"].read_text(encoding="utf-8")
    mended = evaluate(ready["swapped"], truth, match={"prediction:1": "ED", "prediction:2": "NCR"})
    assert not mended.to_look_at and min(row["dice"] for row in mended.rows) > 0.7


@pytest.mark.parametrize(
    ("values", "shift", "is_swapped"),
    [
        ((0, 1, 2, 5, 4, 3, 6, 7), 0, True),  # the ventricles
        ((0, 2, 3, 0, 4, 5, 6, 7), 0, True),  # each one on
        ((0, 1, 2, 5, 4, 0, 6, 7), 0, False),  # one mistaken, and one missed
        ((0, 0, 0, 0, 0, 0, 0, 7), 0, False),
        (None, 14, False),
    ],
)
def test_a_poor_result_is_not_called_swapped(tmp_path, values, shift, is_swapped):
    found, truth = save(tmp_path / "found.nii", heart(shift), values), save(tmp_path / "truth.nii", heart())
    assert bool(evaluate(found, truth, convention=["heart", "prediction:heart"]).to_look_at) == is_swapped
