"""The shapes that all contenders are timed on."""

from functools import cache

import numpy as np

import fgcore
from benchmarks.harness import Options
from fgcore.datasets import Dataset, Sample, bundled_samples, get_default_sample
from fgcore.preprocessing.pipeline import preprocess_shape


@cache
def load_dataset(options: Options) -> Dataset:
    return fgcore.open_dataset(options.modelnet10 or bundled_samples())


def select_samples(options: Options, count: int, split: str = "test") -> list[Sample]:
    """Evenly spaced samples of the split, so that classes keep their proportions."""
    samples = load_dataset(options).split(split)
    return [samples[index] for index in np.linspace(0, len(samples), count, endpoint=False).astype(int)]


def sample_surface_points(shape: fgcore.Shape, count: int) -> np.ndarray:
    points = preprocess_shape(
        shape, fgcore.Settings(points=count, up="z", heading=0, keep_strays=True)
    ).points
    return np.resize(points, (count, 3))  # a small cloud repeats, since the peers need equal sizes


@cache
def load_clouds(options: Options, count: int, points: int) -> list[np.ndarray]:
    return [
        sample_surface_points(load_dataset(options).load(sample), points)
        for sample in select_samples(options, count)
    ]


def sample_chair_points(points: int) -> np.ndarray:
    """(points, 3) float64 samples of one chair."""
    return sample_surface_points(fgcore.load(get_default_sample()), points).astype(np.float64)


def get_cloud_sizes(options: Options) -> tuple[int, ...]:
    return (1_000, 10_000) if options.quick else (1_000, 100_000, 1_000_000, 10_000_000)
