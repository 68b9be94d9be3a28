"""Paired tests and the comparison of two evaluations."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fgcore.analysis.comparison import (
    BOOTSTRAP_RESAMPLES,
    compare_runs,
    compute_mcnemar_test,
    compute_paired_bootstrap,
    describe_comparison,
)
from fgcore.analysis.results import Evaluation, SampleResult
from fgcore.datasets import Sample
from fgcore.errors import InputError
from fgcore.settings import Settings


def make_evaluation(classes, rows, parts=None):
    """Each row is (name, truth, label), optionally followed by a part confusion."""
    outcomes = tuple(
        SampleResult(
            Sample(name, Path(name), truth, "test"),
            truth,
            label,
            np.eye(len(classes))[classes.index(label)],
            np.zeros(0),
            "z",
            *map(np.array, confusion),
        )
        for name, truth, label, *confusion in rows
    )
    return Evaluation("model", classes, Settings(), parts or {}, outcomes, (), len(outcomes))


@given(st.integers(0, 60), st.integers(0, 60), st.integers(0, 20))
def test_mcnemar_equals_scipys_binomial_distribution(fixed_count, broken_count, concordant_count):
    counts = [fixed_count, broken_count, concordant_count, concordant_count]
    before, after = (
        np.repeat([False, True, True, False], counts),
        np.repeat([True, False, True, False], counts),
    )
    expected = min(2 * stats.binom.cdf(min(fixed_count, broken_count), fixed_count + broken_count, 0.5), 1)
    assert compute_mcnemar_test(before, after).p_value == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("shift", [0.0, 0.004, 0.02])
def test_bootstrap_equals_scipys_paired_bootstrap_and_is_close_to_the_t_test(shift):
    random = np.random.default_rng(1)
    before = random.uniform(0.3, 0.9, 300)
    after = before + shift + random.normal(0, 0.04, 300)
    expected = stats.bootstrap(
        (before, after),
        lambda first, second, axis: second.mean(axis) - first.mean(axis),
        paired=True,
        n_resamples=BOOTSTRAP_RESAMPLES,
        method="percentile",
        rng=np.random.default_rng(0),
    )
    test = compute_paired_bootstrap(before, after)
    assert test.interval == pytest.approx(tuple(expected.confidence_interval), abs=1e-12)
    assert test.p_value == pytest.approx(stats.ttest_rel(before, after).pvalue, abs=0.02)


@pytest.mark.parametrize("sample_count", [1, 2, 5])
def test_a_few_improved_shapes_are_not_significant(sample_count):
    before = np.full(sample_count, 0.5)
    assert not compute_paired_bootstrap(before, before + np.linspace(0.1, 0.2, sample_count)).is_significant


def test_classes_are_matched_by_name_and_only_shared_samples_count():
    before = make_evaluation(
        ("Table", "Desk"),
        [("a", "Desk", "Table"), ("b", "Desk", "Table"), ("c", "Table", "Table"), ("d", "Table", "Table")],
    )
    after = make_evaluation(
        ("bed", "desk", "table"),
        [("a", "desk", "desk"), ("b", "desk", "desk"), ("c", "table", "bed"), ("e", "table", "table")],
    )
    comparison = compare_runs(before, after)
    assert (comparison.fixed, comparison.broken, comparison.unpaired_count) == (["a", "b"], ["c"], 2)
    assert (comparison.overall.before, comparison.overall.after) == pytest.approx((1 / 3, 2 / 3))
    assert {name: change.difference for name, change in comparison.by_class.items()} == {
        "desk": 1,
        "table": -1,
    }
    assert comparison.confusion.row_names == ("desk", "table")
    assert comparison.confusion.column_names == ("bed", "desk", "table")
    assert comparison.confusion.difference.tolist() == [[0, 2, -2], [1, 0, -1]]
    assert describe_comparison(comparison).startswith("No significant difference on 3 paired shapes")
    with pytest.raises(InputError, match="share no labeled sample"):
        compare_runs(before, make_evaluation(("desk",), [("z", "desk", "desk")]))


def test_parts_are_compared_only_where_both_runs_saw_the_same_labels():
    parts, perfect, flawed = {"table": ("top", "leg")}, [[6, 0, 0], [0, 4, 0]], [[3, 3, 0], [0, 4, 0]]
    rows = [(f"t{index}", "table", "table") for index in range(9)]
    before = make_evaluation(("table",), [(*row, flawed) for row in rows], parts)
    relabeled = [[5, 0, 0], [0, 5, 0]]
    after = make_evaluation(
        ("table",), [*((*row, perfect) for row in rows[1:]), (*rows[0], relabeled)], parts
    )
    comparison = compare_runs(before, after)
    assert (comparison.metric, comparison.unpaired_count) == ("instance mIoU", 1)
    assert comparison.overall.difference == pytest.approx(1 - (3 / 6 + 4 / 7) / 2)
    assert comparison.part_confusions["table"].difference.tolist() == [[24, -24, 0], [0, 0, 0]]
    assert describe_comparison(comparison).startswith("Significantly better")
