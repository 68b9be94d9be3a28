from pathlib import Path

import numpy as np
import pytest
import torch

from fgcore.datasets import Dataset, Sample
from fgcore.training.augmentation import apply_point_cutmix, densify_points, sample_linear_transform
from fgcore.training.data import split_samples
from fgcore.training.scan_augmentation import simulate_scan
from fgcore.training.synthetic_outliers import generate_outlier
from fgcore.training.validation import fit_temperature, fit_unknown_threshold


def test_validation_comes_from_each_class_of_the_training_split_whatever_the_order():
    samples = [
        Sample(f"{truth}{split}{number}", Path(), truth, split)
        for truth, count in (("a", 50), ("b", 3))
        for split in ("train", "test")
        for number in range(count)
    ]
    training, validation = split_samples(Dataset(Path(), tuple(samples)))
    assert sorted(sample.truth for sample in validation) == ["a"] * 5 + ["b"]
    assert sorted(training + validation, key=samples.index) == [s for s in samples if s.split == "train"]
    assert set(split_samples(Dataset(Path(), tuple(reversed(samples))))[1]) == set(validation)


def test_scans_miss_insides_and_undersides_and_remember_their_rows():
    rng = np.random.default_rng(0)
    shell = rng.normal(size=(4000, 3))
    shell /= 2 * np.linalg.norm(shell, axis=1, keepdims=True)
    shell[:400] *= 0.3
    visibility = np.zeros(len(shell))
    for _ in range(30):
        points, rows = simulate_scan(shell, rng)
        assert np.linalg.norm(points[rows >= 0] - shell[rows[rows >= 0]], axis=1).mean() < 0.08
        visibility[rows[rows >= 0]] += 1 / 30
    assert visibility[shell[:, 2] > 0.3].mean() > 0.6
    assert visibility[shell[:, 2] < -0.4].mean() < 0.15
    assert visibility[:400].mean() < 0.15


def test_cutmix_replaces_one_ball_of_the_stated_fraction():
    rng = np.random.default_rng(0)
    points, mix_points = rng.random((1000, 3)), rng.random((700, 3))
    for _ in range(10):
        mixed, fraction = apply_point_cutmix(points, mix_points, rng)
        swapped = (mixed != points).any(axis=1)
        assert swapped.mean() == fraction <= 0.5
        assert np.isin(mixed[swapped], mix_points).all()
        assert points[swapped].std(axis=0).mean() < 0.25 < points[~swapped].std(axis=0).mean()


def test_the_temperature_undoes_overconfidence():
    torch.manual_seed(0)
    logits = 2 * torch.randn(5000, 6)
    truth = torch.multinomial(logits.softmax(1), 1)[:, 0]
    assert fit_temperature([(2.5 * logits, truth)]) == pytest.approx(2.5, rel=0.08)


@pytest.mark.parametrize("is_scan", [False, True])
def test_upright_and_tipped_transforms_have_separate_ranges_of_tilt(is_scan):
    rng = np.random.default_rng(0)

    def sample_tilts(is_upright):
        ups = np.array([sample_linear_transform(rng, is_scan, is_upright)[:, 2] for _ in range(300)])
        return np.degrees(np.arccos(np.clip(ups[:, 2] / np.linalg.norm(ups, axis=1), -1, 1)))

    upright, tipped = sample_tilts(True), sample_tilts(False)
    assert 2 * upright.max() < tipped.min() < 40
    assert (tipped > 179).mean() > 0.1


def test_densified_points_stay_on_the_surface():
    rng = np.random.default_rng(0)
    sphere = rng.normal(size=(1000, 3))
    dense = densify_points(sphere / np.linalg.norm(sphere, axis=1, keepdims=True), 4000, rng)
    assert len(np.unique(dense, axis=0)) == 4000
    assert np.linalg.norm(dense, axis=1).min() > 0.98


def test_synthetic_outliers_fill_the_unit_box_with_the_point_count_of_a_training_shape():
    rng = np.random.default_rng(0)
    clouds = [rng.random((count, 3)) - 0.5 for count in (300, 700)]
    outliers = [generate_outlier(clouds, rng) for _ in range(100)]
    assert {len(points) for points in outliers} == {300, 700}
    assert np.allclose([np.abs(points).max() for points in outliers], 0.5, atol=1e-5)


def test_the_unknown_threshold_flags_up_to_a_hundredth_of_known_shapes():
    margins = np.random.default_rng(0).normal(-3, 1, 2000)
    assert (margins > fit_unknown_threshold(margins[:3], np.zeros(3, bool))).mean() < 0.01
    assert 0.005 < (margins > fit_unknown_threshold(margins, np.zeros(2000, bool)) + 1e-3).mean() <= 0.01


def test_real_scans_raise_the_unknown_threshold_only_to_flag_a_twentieth_of_them():
    is_real_scan = np.arange(2000) < 500
    margins = np.random.default_rng(0).normal(-1, 1, 2000)
    threshold = fit_unknown_threshold(margins, is_real_scan)
    assert threshold == fit_unknown_threshold(margins[500:], is_real_scan[500:])
    margins[is_real_scan] += 3
    assert 0.04 < (margins[:500] > fit_unknown_threshold(margins, is_real_scan) + 1e-3).mean() <= 0.05
