"""Compares the evaluation of a wrapped classifier with a plain PyTorch loop over the same points.

python -m benchmarks.own_model ModelNet10 pointnet.py:load

The loop is written for Z-up point clouds and a Y-up, channels-first network with `sphere` normalization.
"""

import time
from collections.abc import Callable, Sequence
from itertools import batched
from pathlib import Path
from statistics import median

import numpy as np
import torch
import typer

import fgcore
from fgcore.analysis.evaluation import choose_samples, evaluate
from fgcore.inference.wrapped_model import WrappedModel
from fgcore.preprocessing.sampling import sample_points

MAX_TIME_RATIO = 1.2
BATCH_SIZE = 24


def run_plain_loop(model: WrappedModel, paths: Sequence[Path]) -> list[str]:
    network, labels = model.network, []
    assert isinstance(network, torch.nn.Module)
    network.eval()
    for batch in batched(paths, BATCH_SIZE, strict=False):
        clouds = []
        for path in batch:
            points = sample_points(fgcore.load(path), model.info.points, 0)[0][:, [0, 2, 1]] * (1, 1, -1)
            points -= points.mean(axis=0)
            clouds.append(points.T / np.linalg.norm(points, axis=1).max())
        with torch.no_grad():
            scores = network(torch.tensor(np.array(clouds), dtype=torch.float32, device=model.device))[0]
        labels += [model.info.classes[index] for index in scores.argmax(1).tolist()]
    return labels


def main(dataset_directory: Path, model_name: str, repeats: int = 3, cpu_time: bool = False) -> None:
    dataset, model = fgcore.open_dataset(dataset_directory), fgcore.load_model(model_name)
    assert isinstance(model, WrappedModel)
    samples, clock = choose_samples(dataset), time.process_time if cpu_time else time.perf_counter
    runs: dict[str, Callable[[int | None], list[str]]] = {
        "plain loop": lambda count: run_plain_loop(model, [sample.path for sample in samples[:count]]),
        "evaluate": lambda count: [o.label for o in evaluate(model, dataset, samples[:count]).outcomes],
    }
    labels = {name: run(BATCH_SIZE) for name, run in runs.items()}  # warm up
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(repeats):
        for name, run in runs.items():
            start = clock()
            labels[name] = run(None)
            seconds[name].append(clock() - start)
    plain, wrapped = (median(values) for values in seconds.values())
    equal_count = sum(first == second for first, second in zip(*labels.values(), strict=True))
    print(f"{equal_count} of {len(samples)} labels are equal")
    print(f"plain loop {plain:.2f} s, evaluate {wrapped:.2f} s: {wrapped / plain:.2f} times")
    if equal_count < len(samples) or wrapped > MAX_TIME_RATIO * plain:
        raise SystemExit(f"expected equal labels in at most {MAX_TIME_RATIO} times the time")


if __name__ == "__main__":
    typer.run(main)
