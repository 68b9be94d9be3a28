"""Voxelization and whole data sets, against Open3D."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch

import fgcore
from benchmarks import inputs, peers
from benchmarks.harness import (
    Options,
    Row,
    UnavailableError,
    Work,
    find_best_batch_size,
    get_fastest,
    time_interleaved,
    time_single,
)
from benchmarks.networks import cycle_batches, get_batch_sizes
from fgcore.analysis.evaluation import evaluate
from fgcore.datasets import Sample
from fgcore.metrics import confusion_matrix


def make_open3d_work(points: np.ndarray, grid: int) -> Work:
    """Only the voxelization is timed, not the copy into Open3D's array or the bounding box."""
    import open3d

    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    return partial(
        open3d.geometry.VoxelGrid.create_from_point_cloud, cloud, np.ptp(points, axis=0).max() / grid
    )


def measure_voxelization(options: Options) -> Iterator[Row]:
    for size in inputs.get_cloud_sizes(options):
        points = inputs.sample_chair_points(size)
        for grid in (8, 32, 64) if size == 1_000_000 else (32,):
            work: dict[str, Work] = {
                "ours": partial(fgcore.voxelize, points, grid, 8),
                "Open3D": make_open3d_work(points, grid),
            }
            ours, peer = time_interleaved(work, options.rounds).values()
            yield Row(
                f"`voxelize`, {size:,} points, G = {grid}, K = 8",
                ours,
                peer,
                4 if size == 1_000_000 else None,
            )


def measure_cloud_sizes(options: Options) -> Iterator[Row]:
    model = fgcore.load_model("modelnet10", options.device)
    for size in inputs.get_cloud_sizes(options):
        points = inputs.sample_chair_points(size)
        yield time_single(
            f"`predict`, {size:,} points, no options", partial(model.predict, points), options.rounds
        )
        predict_all_points = partial(model.predict, points, points=size, up="z")
        yield time_single(f"`predict`, voxelizing all {size:,} points", predict_all_points, options.rounds)


def measure_evaluation(options: Options) -> Iterator[Row]:
    import open3d

    dataset = inputs.load_dataset(options)
    samples = inputs.select_samples(options, 8) if options.quick else dataset.split("test")
    if dataset.load(samples[0]).faces is None:
        raise UnavailableError("--modelnet10 must name meshes, not point clouds")
    model, pointnet = fgcore.load_model("modelnet10", options.device), peers.load_pointnet(options)
    batch_sizes = get_batch_sizes(options)
    size = find_best_batch_size(
        partial(cycle_batches, pointnet.predict_labels, inputs.load_clouds(options, batch_sizes[-1], 1024)),
        batch_sizes,
    )

    def read_points(sample: Sample) -> np.ndarray:
        mesh = open3d.io.read_triangle_mesh(sample.path)
        return np.asarray(mesh.sample_points_uniformly(1024).points)

    def run_peer_script(selected: Sequence[Sample], reader_count: int) -> np.ndarray:
        with ThreadPoolExecutor(reader_count) as pool:
            clouds = list(pool.map(read_points, selected))
        labels = [
            pointnet.predict_labels(clouds[start : start + size]) for start in range(0, len(clouds), size)
        ]
        truth = np.array([dataset.classes.index(sample.truth) for sample in selected])
        return confusion_matrix(truth, np.concatenate(labels), len(dataset.classes), peers.CLASS_COUNT)

    def run_evaluation(selected: Sequence[Sample]) -> np.ndarray:
        return evaluate(model, dataset, selected).confusion

    run_evaluation(samples[::20])
    trials = {
        f"{reader_count}": partial(run_peer_script, samples[::20], reader_count)
        for reader_count in {1, torch.get_num_threads()}
    }
    reader_count = int(get_fastest(time_interleaved(trials, 2).values()).name)
    work = {
        "ours": partial(run_evaluation, samples),
        "Open3D and PointNet": partial(run_peer_script, samples, reader_count),
    }
    our_time, peer_time = time_interleaved(work, min(options.rounds, 3), len(samples), warm_up=False).values()
    note = f"ours samples {model.info.points:,} points; the peer 1,024, with reader threads: {reader_count}"
    yield Row(
        f"each of {len(samples)} meshes, files to matrix, uncached",
        our_time,
        peer_time,
        min_speedup=2,
        note=note,
    )
