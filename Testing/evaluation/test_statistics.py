import numpy as np
import pytest
from scipy import stats

from MultiModalSegLib.evaluation.metrics import METRICS
from MultiModalSegLib.evaluation.significance import holm, paired_tests
from MultiModalSegLib.evaluation.statistics import interval_text, summarise, with_best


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
    tests = {test["model"]: test for test in paired_tests(rows, "abc", "b")}
    assert list(tests) == ["a", "c"] and {test["other"] for test in tests.values()} == {"b"}
    assert tests["a"]["p"] == pytest.approx(2 / 2**7)  # all seven signs alike
    assert tests["a"]["p_holm"] == pytest.approx(2 * 2 / 2**7)
    assert tests["a"]["median_difference"] == pytest.approx(0.04)
    assert [tests["c"][key] for key in ("p", "cases", "left_out")] == [1, 6, 1]


def test_each_structure_and_metric_is_corrected_by_itself():
    rows = [
        row(model, case, case / 10 + number * (case + 1) / 100, number + case) | {"structure": structure}
        for structure in ("WT", "TC", "ET")
        for number, model in enumerate("abcde")
        for case in range(6)
    ]
    assert [test["p_holm"] for test in paired_tests(rows, "abcde", "a")] == pytest.approx([4 / 32] * 24)


@pytest.mark.parametrize(("cases", "equal"), [(2, 0), (6, 0), (8, 2), (20, 0), (20, 5), (80, 3)])
def test_intervals_and_tests_are_scipys(cases, equal):
    base, mine = np.random.default_rng(cases).uniform(0.5, 1, (2, cases))
    mine[:equal] = base[:equal]
    rows = [
        row(name, *one) for name, own in (("base", base), ("mine", mine)) for one in enumerate(own.tolist())
    ]
    (test,), (_, summary) = paired_tests(rows, ["base", "mine"], "base"), summarise(rows, "model")
    assert test["p"] == pytest.approx(stats.wilcoxon(mine, base).pvalue, rel=1e-12)
    paired = stats.ttest_rel(mine, base).confidence_interval()
    assert (test["ci_low"], test["ci_high"]) == pytest.approx(paired, rel=1e-12)
    alone = stats.t.interval(0.95, cases - 1, mine.mean(), stats.sem(mine))
    assert (summary["dice_ci_low"], summary["dice_ci_high"]) == pytest.approx(alone, rel=1e-12)


def test_an_interval_is_shown_within_its_metrics_range_and_needs_two_cases():
    rows = [row("a", 1, 0.1, 1.0) | {"difference_ml": -1.0}, row("a", 2, 0.9, 3.0) | {"difference_ml": 1.0}]
    (both,), (one,) = summarise(rows), summarise(rows[:1])
    texts = [interval_text(both, METRICS[key]) for key in ("dice", "hd95_mm", "difference_ml")]
    assert texts == ["0.000 to 1.000", "0.0 to 14.7", "-12.71 to 12.71"]
    assert interval_text(one, METRICS["dice"]) == "-"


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
