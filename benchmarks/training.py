"""Training speed: the real trainer, augmentation included, against the peers' bare optimiser steps."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from time import perf_counter

import numpy as np
import torch

from benchmarks import inputs, peers
from benchmarks.harness import Options, Row, Timing, Work, find_best_batch_size, measure_duration
from benchmarks.networks import OURS, compare_with_peers
from fgcore import Settings
from fgcore.network.devices import get_training_dtype
from fgcore.training.config import TrainingConfig
from fgcore.training.trainer import Reporter, train


class EpochTimer(Reporter):
    """Times each epoch's steps, and calls `between_epochs`. The first epoch is a warm-up."""

    def __init__(self, between_epochs: Callable[[], None]) -> None:
        self.between_epochs = between_epochs
        self.step_seconds: list[float] = []
        self.timestamps: list[float] = []

    def report_step(self, step: int, step_count: int, seconds_left: float | None) -> None:
        self.timestamps.append(perf_counter())

    def report_epoch(self, record: dict[str, float]) -> None:
        if record["epoch"] > 1:
            self.step_seconds.append(float(np.diff(self.timestamps).mean()))
            self.between_epochs()
        self.timestamps = [perf_counter()]


def write_training_set(options: Options, count: int) -> Path:
    dataset, root = inputs.load_dataset(options), options.temporary_directory / "training"
    for index, sample in enumerate(inputs.select_samples(options, count, "train")):
        (root / sample.truth).mkdir(parents=True, exist_ok=True)
        np.save(
            root / sample.truth / f"{index}.npy", inputs.sample_surface_points(dataset.load(sample), 4096)
        )
    return root


def make_peer_step(options: Options, peer: peers.Peer, dtype: torch.dtype, size: int) -> Work:
    optimizer = torch.optim.Adam(peer.network.train().parameters(), 1e-4)
    points = peer.make_batch(inputs.load_clouds(options, size, 1024))
    truth = torch.arange(size, device=options.device) % peers.CLASS_COUNT

    def run_step() -> float:
        optimizer.zero_grad()
        with torch.autocast(options.device, dtype, enabled=dtype != torch.float32):
            loss = torch.nn.functional.cross_entropy(peer.forward(points), truth)
        loss.backward()
        optimizer.step()
        return loss.item()

    return run_step


def measure_training(options: Options) -> Iterator[Row]:
    our_dtype = get_training_dtype(torch.device(options.device))
    batch_sizes = (2,) if options.quick else (4, 8, 16, 32) if options.device == "cpu" else (32, 64)
    networks, missing_note = peers.load_point_classifiers(options)
    steps: dict[str, tuple[Work, int]] = {}
    for (name, peer), dtype in product(networks.items(), {torch.float32, our_dtype}):
        size = find_best_batch_size(partial(make_peer_step, options, peer, dtype), batch_sizes)
        steps[f"{name} ×{size} {format_dtype(dtype)}"] = make_peer_step(options, peer, dtype, size), size
    seconds: dict[str, list[float]] = {name: [] for name in steps}

    def time_peers() -> None:
        for name, (step, size) in steps.items():
            seconds[name].append(measure_duration(step) / size)

    directory, epochs = write_training_set(options, 80 if options.quick else 420), min(options.rounds, 3) + 1
    config = TrainingConfig(
        directory,
        options.temporary_directory / "trained.safetensors",
        settings=Settings(up="z"),
        epochs=epochs,
    )
    train(config, options.device, epoch_timer := EpochTimer(time_peers), overwrite=True)
    seconds[OURS] = [step / config.batch_size for step in epoch_timer.step_seconds]
    timings = {name: Timing(name, times) for name, times in seconds.items()}
    note = f"{1 / timings[OURS].median:.0f} shapes/s, {format_dtype(our_dtype)}, all G{missing_note}"
    yield from compare_with_peers("training, per shape", timings, 3 if options.device == "cpu" else 1, note)


def format_dtype(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
