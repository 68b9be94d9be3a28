"""Accuracy on shapes as users store them, with no options: `python -m benchmarks.robustness DATASET`."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
import typer
from scipy.spatial.transform import Rotation

import fgcore
from fgcore import Model, Settings
from fgcore.preprocessing.pipeline import preprocess_shape
from fgcore.preprocessing.pose import UP_ROTATIONS, make_z_rotation
from fgcore.training.data import STORED_POINT_COUNT, split_samples
from fgcore.training.scan_augmentation import simulate_scan

type Transform = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def keep_points(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return points


def randomize_heading(points: np.ndarray, rng: np.random.Generator, up: str = "z") -> np.ndarray:
    return points @ make_z_rotation(rng.uniform(0, 360)) @ UP_ROTATIONS[up]


def tilt_by_20_degrees(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    tilted = Rotation.from_euler("x", 20, degrees=True).apply(randomize_heading(points, rng))
    return randomize_heading(tilted, rng)


def rotate_randomly(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return Rotation.random(rng=rng).apply(points)


def add_far_outliers(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    directions = rng.normal(size=(3, 3))
    outliers = directions / np.linalg.norm(directions, axis=1, keepdims=True) * rng.uniform(2, 20, (3, 1))
    return np.vstack([outliers, points[: 1024 - 3]])  # few enough that the outliers are always sampled


def scan_at_random_heading(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return randomize_heading(simulate_scan(points, rng)[0], rng)


def iterate_cases(model: Model, every_grid: bool) -> Iterator[tuple[str, Transform, Settings]]:
    yield "as stored, up axis given", keep_points, Settings(up="z")
    yield "as stored", keep_points, Settings()
    for up in ("z", "y", "x", "-z", "-y", "-x"):
        yield f"random heading, {up} up", partial(randomize_heading, up=up), Settings()
    yield "tilted 20 degrees", tilt_by_20_degrees, Settings()
    yield "random rotation", rotate_randomly, Settings()
    yield "three far outliers among 1,024 points", add_far_outliers, Settings()
    yield "1,024 points", keep_points, Settings(points=1024)
    yield "256 points", keep_points, Settings(points=256)
    yield "simulated scans, random heading", scan_at_random_heading, Settings()
    if every_grid and not model.info.has_fixed_grid:
        for grid in (8, 11, 12, 16, 22, 23, 32, 45, 46, 64):
            for k in (1, 4, 32):
                yield f"G = {grid}, K = {k}, up axis given", keep_points, Settings(grid, k, up="z")


def count_stacked_chairs(model: Model, chairs: list[np.ndarray]) -> int:
    """How many, rotated at random, are called chairs with the back above the seat above the legs."""
    rng, count = np.random.default_rng(0), 0
    for chair in chairs:
        prediction = model.predict(rotate_randomly(chair, rng))
        if prediction.parts and prediction.parts.category == "chair":
            heights, labels = chair[prediction.prepared.rows, 2], prediction.parts.labels
            parts = [
                heights[labels == prediction.parts.names.index(name)] for name in ("leg", "seat", "back")
            ]
            count += all(map(len, parts)) and parts[0].mean() < parts[1].mean() < parts[2].mean()
    return count


def main(
    directory: Path,
    model: str = "modelnet10",
    split: str = "test",
    every_grid: bool = False,
    classes: str = "",
    only: str = "",
    stride: int = 1,
) -> None:
    """`classes` and `only` select classes and cases, separated by commas; `stride` takes every nth shape."""
    dataset, loaded = fgcore.open_dataset(directory), fgcore.load_model(model)
    samples = split_samples(dataset)[1] if split == "val" else dataset.split(split)
    samples = [sample for sample in samples if not classes or sample.truth in classes.split(",")][::stride]
    as_stored = Settings(points=STORED_POINT_COUNT, up=dataset.up, heading=0, keep_strays=True)
    clouds = [preprocess_shape(dataset.load(sample), as_stored).points - 0.5 for sample in samples]
    truths = np.array([sample.truth for sample in samples])
    if loaded.info.parts and not dataset.parts:
        chairs = [cloud for cloud, name in zip(clouds, truths, strict=True) if name == "chair"]
        print(
            f"chairs with back above seat above legs: {count_stacked_chairs(loaded, chairs)} of {len(chairs)}"
        )
        is_unknown = np.array([loaded.predict(cloud).label is None for cloud in clouds])
        for name in sorted(set(truths)):
            print(f"{name}: {is_unknown[truths == name].mean():.0%} fit no category")
        return
    print(f"| {len(samples)} {split} shapes | accuracy | mean over classes | unknown |\n|---|---|---|---|")
    for name, transform, settings in iterate_cases(loaded, every_grid):
        if not any(text in name for text in only.split(",")):
            continue
        rng, best_labels, unknown_count = np.random.default_rng(0), [], 0
        for batch in batched(clouds, 128, strict=False):
            predictions = loaded.predict_many([transform(cloud, rng) for cloud in batch], settings)
            best_labels += [prediction.best_label for prediction in predictions]
            unknown_count += sum(prediction.label is None for prediction in predictions)
        is_correct = np.array(best_labels) == truths
        class_mean = np.mean([is_correct[truths == truth].mean() for truth in set(truths)])
        print(
            f"| {name} | {is_correct.mean():.1%} | {class_mean:.1%} | {unknown_count / len(clouds):.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
