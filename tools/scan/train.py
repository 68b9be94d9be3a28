"""Train the weights in assets/scan: python -m tools.scan.train SUN_RGBD_DIRECTORY MODELNET40_MESH_DIRECTORY

Only training splits are read. It takes about 12 minutes on one core. The shipped weights used the first 25
meshes under 250 kB of each class, and 80 of each of the bed, chair, desk, sofa and table classes.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import typer

from benchmarks.room_views import list_views
from fgcore.scan.perceptron import Perceptron, save_perceptron
from tools.scan import examples, fitting
from tools.scan.examples import MergeExample, ScanExamples
from tools.scan.scanning import generate_hall, generate_scan

VIEW_COUNT = 573
ROOM_COUNT = 272
HALL_COUNT = 220
MESH_COUNT = 774
FIRST_HALL_SEED = 10_000


def list_training_indices(count: int) -> list[int]:
    """An eighth is held out for choosing thresholds, in runs of ten since consecutive views share a room."""
    return [index for index in range(count) if index // 10 % 8 != 3]


def generate_examples(view_directory: Path, mesh_directory: Path) -> Iterator[ScanExamples]:
    make_random = np.random.default_rng
    view_paths = list_views(view_directory, "train")
    for index in list_training_indices(min(VIEW_COUNT, len(view_paths))):
        yield examples.make_view_examples(view_paths[index], make_random(index))
        if index % 3 == 0:
            yield examples.make_object_examples(view_paths[index], make_random(index))
    for index in list_training_indices(ROOM_COUNT):
        yield examples.make_room_examples(generate_scan(mesh_directory, index), make_random(index))
    for index in list_training_indices(HALL_COUNT):
        points = generate_hall(mesh_directory, FIRST_HALL_SEED + index)
        yield ScanExamples(examples.make_layout_examples(points, make_random(index), has_floor=1))
    mesh_paths = sorted(mesh_directory.glob("*/train/*.off"))
    for index in list_training_indices(MESH_COUNT):
        path = mesh_paths[index * len(mesh_paths) // MESH_COUNT]
        yield examples.make_mesh_examples(path, make_random(index))


def train_merge_network(merge_examples: Sequence[MergeExample]) -> Perceptron:
    """Learn from an oracle's merges first, then from the states that the network itself reaches."""
    random = np.random.default_rng(0)
    batches = fitting.collect_edges(merge_examples[::3], None, random)
    network = fitting.fit_merge_network(batches, epoch_count=4)
    batches += fitting.collect_edges(merge_examples, network, random)
    return fitting.fit_merge_network(batches, epoch_count=12)


def train_networks(view_directory: Path, mesh_directory: Path) -> None:
    scans = list(generate_examples(view_directory, mesh_directory))
    save_perceptron(
        "layout", fitting.fit_layout_network([layout for scan in scans for layout in scan.layouts])
    )
    save_perceptron("merge", train_merge_network([scan.merge for scan in scans if scan.merge]))


if __name__ == "__main__":
    typer.run(train_networks)
