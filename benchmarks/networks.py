"""From an array to a label, against the peer networks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np

from benchmarks import inputs, peers
from benchmarks.harness import Options, Row, Timing, Work, find_best_batch_size, get_fastest, time_interleaved
from benchmarks.peers import Labeler
from fgcore import Settings
from fgcore.inference.model import Model, load_model

OURS = "fgviewer"
POINT_COUNT = 1024
UPRIGHT_SETTINGS = Settings(up="z", points=POINT_COUNT)


def predict_labels(model: Model, settings: Settings, clouds: Sequence[np.ndarray]) -> list[str | None]:
    return [prediction.label for prediction in model.predict_many(clouds, settings)]


def cycle_batches(labeler: Labeler, clouds: Sequence[np.ndarray], batch_size: int) -> Work:
    """Each call labels the next batch, so that no contender is timed on a single shape."""
    batches = cycle([clouds[start : start + batch_size] for start in range(0, len(clouds), batch_size)])
    return lambda: labeler(next(batches))


def get_batch_sizes(options: Options) -> tuple[int, ...]:
    if options.quick:
        return (2, 4)
    return (1, 2, 4, 8, 16, 32, 64, 128) if options.device == "cpu" else (64, 256, 1024)


def time_single_shapes(
    options: Options, labelers: Mapping[str, Labeler], point_count: int = POINT_COUNT
) -> dict[str, Timing]:
    clouds = inputs.load_clouds(options, 4 if options.quick else 32, point_count)
    work = {name: cycle_batches(labeler, clouds, 1) for name, labeler in labelers.items()}
    return time_interleaved(work, options.rounds)


def compare_with_peers(
    work: str, timings: Mapping[str, Timing], bar: float | None, note: str
) -> Iterator[Row]:
    """A row for each peer. The fastest comes first, and `bar` applies to it."""
    peer_timings = [timing for name, timing in timings.items() if name != OURS]
    fastest = get_fastest(peer_timings)
    yield Row(f"{work}, against the fastest peer", timings[OURS], fastest, min_speedup=bar, note=note)
    yield from (Row(work, timings[OURS], timing) for timing in peer_timings if timing is not fastest)


def measure_single_shape(options: Options) -> Iterator[Row]:
    model = load_model("modelnet10", options.device)
    labelers, missing_note = peers.load_classifiers(options)
    timings = time_single_shapes(
        options, {OURS: partial(predict_labels, model, UPRIGHT_SETTINGS), **labelers}
    )
    note = f"G = {model.info.grid}, K = {model.info.k}{missing_note}"
    yield from compare_with_peers(
        "one 1,024-point shape", timings, 3 if options.device == "cpu" else None, note
    )


def measure_batches(options: Options) -> Iterator[Row]:
    predict_ours = partial(predict_labels, load_model("modelnet10", options.device), UPRIGHT_SETTINGS)
    peer_labelers, missing_note = peers.load_classifiers(options)
    labelers: dict[str, peers.Labeler] = {OURS: predict_ours, **peer_labelers}
    candidates = get_batch_sizes(options)
    clouds = inputs.load_clouds(options, candidates[-1], POINT_COUNT)
    sizes = {
        name: find_best_batch_size(partial(cycle_batches, labeler, clouds), candidates)
        for name, labeler in labelers.items()
    }
    work = {name: cycle_batches(labeler, clouds, sizes[name]) for name, labeler in labelers.items()}
    timings = {
        name: replace(timing, name=f"{name} ×{sizes[name]}")
        for name, timing in time_interleaved(work, options.rounds, sizes).items()
    }
    note = f"ours in batches of {sizes[OURS]}{missing_note}"
    if options.device == "cpu":
        yield from compare_with_peers("a shape in batches", timings, 2.5, note)
        return
    cpu_labels = predict_labels(load_model("modelnet10", "cpu"), UPRIGHT_SETTINGS, clouds)
    equal_count = sum(
        label == cpu_label for label, cpu_label in zip(predict_ours(clouds), cpu_labels, strict=True)
    )
    note += f"; {equal_count} of {len(clouds)} labels equal the CPU's"
    yield from compare_with_peers("a shape in batches", timings, 2, note)


def measure_pose_search(options: Options) -> Iterator[Row]:
    model = load_model("modelnet10", options.device)
    clouds = inputs.load_clouds(options, 4 if options.quick else 128, POINT_COUNT)

    def predict_each(up: str) -> None:  # a few shapes need the whole search, so every round has them all
        for cloud in clouds:
            model.predict(cloud, up=up)

    work = {OURS: partial(predict_each, "auto"), '`up="z"`': partial(predict_each, "z")}
    automatic, explicit = time_interleaved(work, options.rounds, len(clouds)).values()
    yield Row("an upright shape with no options", automatic, explicit, max_time_ratio=1.5)


def measure_parts(options: Options) -> Iterator[Row]:
    model = load_model("shapenetpart", options.device)
    labelers: dict[str, Labeler] = {
        # The peers are given the category, so ours is too; it still predicts one.
        OURS: lambda clouds: model.predict(clouds[0], category="chair", up="z", points=2048).parts,
        "PointNet": peers.load_part_network(options, "pointnet_part_seg").predict_labels,
        "PointNet++": peers.load_part_network(options, "pointnet2_part_seg_ssg").predict_labels,
    }
    timings = time_single_shapes(options, labelers, 2048)
    for name, bar in {"PointNet": 2, "PointNet++": 10}.items():
        yield Row("parts of a 2,048-point shape", timings[OURS], timings[name], min_speedup=bar)


def measure_recipes(options: Options) -> Iterator[Row]:
    """The default recipe at each end of its range of G, and against the paper's dense network."""
    model, paper_model = (load_model(name, options.device) for name in ("modelnet10", "modelnet10-paper"))

    def make_labeler(grid: int, k: int) -> Labeler:
        return partial(predict_labels, model, replace(UPRIGHT_SETTINGS, grid=grid, k=k))

    labelers = {f"{grid}": make_labeler(grid, 8) for grid in (8, 32, 64)}
    timings = time_single_shapes(
        options, {**labelers, "PointNet": peers.load_pointnet(options).predict_labels}
    )
    for name in labelers:
        yield Row(f"one 1,024-point shape, G = {name}, K = 8", timings[name], timings["PointNet"])
    grid, k = paper_model.info.grid, paper_model.info.k
    labelers = {
        OURS: make_labeler(grid, k),
        "dense `paper`": partial(predict_labels, paper_model, UPRIGHT_SETTINGS),
    }
    ours, dense = time_single_shapes(options, labelers).values()
    yield Row(f"one 1,024-point shape, G = {grid}, K = {k}", ours, dense)
