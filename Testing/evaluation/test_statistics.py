import pytest

from MultiModalSegLib.evaluation.comparison import Entrant
from MultiModalSegLib.evaluation.statistics import holm, paired_tests, summarise, with_best


def row(model, case, dice, hd95_mm=None, predicted_ml=1.0, reference_ml=1.0):
    names = {"model": model, "case": case, "structure": "ET"}
    return {
        **names,
        "dice": dice,
        "hd95_mm": hd95_mm,
        "predicted_ml": predicted_ml,
        "reference_ml": reference_ml,
    }


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_tests_pair_by_case_and_say_what_they_leave_out():
    rows = [
        row(model, case, case / 10 + gain * (case + 1))
        for model, gain in (("a", 0.01), ("b", 0))
        for case in range(7)
    ]
    rows += [row("c", case, case / 10) for case in reversed(range(6))] + [row("c", 6, None)]
    tests = {(t["model"], t["other"]): t for t in paired_tests(rows, [Entrant(n, "model") for n in "abc"])}
    assert tests["a", "b"]["p"] == pytest.approx(2 / 2**7)  # all seven signs alike
    assert tests["a", "b"]["p_holm"] == pytest.approx(3 * 2 / 2**7)
    assert tests["a", "b"]["median_difference"] == pytest.approx(0.04)
    assert [tests["b", "c"][key] for key in ("p", "cases", "left_out")] == [1, 6, 1]


def test_summaries_tell_absent_structures_from_missed_ones():
    rows = [
        row("a", 1, 0.8, 2.0),
        row("a", 2, 0.0, predicted_ml=0),
        row("a", 3, 0.0, predicted_ml=0.5, reference_ml=0),
        row("a", 4, 1.0, 0.0, predicted_ml=0, reference_ml=0),
    ]
    (summary,) = summarise(rows, "model")
    expected = {"dice_mean": 0.45, "dice_where_present": 0.4, "missed": 1, "absent": 2, "false_positives": 1}
    expected |= {"false_positive_ml": 0.25, "hd95_mm_mean": 1, "hd95_mm_undefined": 2}
    assert {key: summary[key] for key in expected} == pytest.approx(expected)


def test_missing_a_structure_does_not_win_the_distance():
    rows = [
        row("a", 1, 0.9, 1.0),
        row("a", 2, 0.0, predicted_ml=0),
        row("b", 1, 0.4, 3.0),
        row("b", 2, 0.3, 9.0),
    ]
    summary = with_best(summarise(rows, "model", "structure"), "structure", suffix="_mean")
    assert [line["best"] for line in summary] == [["dice"], ["hd95_mm"]]
