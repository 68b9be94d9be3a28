"""Every other feature that a user waits for."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import cycle

import numpy as np
import open3d

import fgcore
from benchmarks import inputs, sample_files
from benchmarks.harness import Options, Row, Work, time_interleaved, time_single
from fgcore import export
from fgcore.analysis import exports, sweep
from fgcore.analysis.cache import DiskCache
from fgcore.analysis.duplicates import find_duplicates
from fgcore.analysis.embedding_map import map_embeddings
from fgcore.analysis.evaluation import evaluate
from fgcore.analysis.label_errors import rank_suspects
from fgcore.analysis.occlusion import compute_occlusion_attribution
from fgcore.analysis.report import write_report
from fgcore.analysis.stability import measure_stability
from fgcore.analysis.thumbnails import render_thumbnail
from fgcore.datasets import bundled_samples, get_default_sample
from fgcore.inference.grid_model import load_grid_model

OPEN3D_CLOUDS = (".ply", ".pcd", ".xyz")


def measure_features(options: Options) -> Iterator[Row]:
    points = inputs.sample_chair_points(10_000 if options.quick else 1_000_000)
    yield from measure_readers(options, points)
    for features in (list_export_work(options, points), list_shape_work(options), list_dataset_work(options)):
        for name, work in features:
            yield time_single(name, work, min(options.rounds, 3))


def measure_readers(options: Options, points: np.ndarray) -> Iterator[Row]:
    mesh = sample_files.make_subdivided_mesh(0 if options.quick else 3)
    clouds = [
        (path, f"{len(points):,} points")
        for path in sample_files.write_cloud_files(options.temporary_directory, points)
    ]
    meshes = [
        (path, f"{len(mesh.faces):,} faces")
        for path in sample_files.write_mesh_files(options.temporary_directory, mesh)
    ]
    for path, size in clouds + meshes:
        work: dict[str, Work] = {"ours": partial(fgcore.load, path)}
        if path.stem == "mesh":
            work["Open3D"] = partial(open3d.io.read_triangle_mesh, path)
        elif path.suffix in OPEN3D_CLOUDS:
            work["Open3D"] = partial(open3d.io.read_point_cloud, path)
        timings = time_interleaved(work, min(options.rounds, 2))
        yield Row(f"read `{path.name}`, {size}", timings["ours"], timings.get("Open3D"))


def list_export_work(options: Options, points: np.ndarray) -> Iterator[tuple[str, Work]]:
    shape, size = fgcore.Shape(points), f"{len(points):,} points"
    result = fgcore.load_model("shapenetpart", options.device).predict(shape, category="chair", up="z")
    yield f"propagate part labels to {size}", partial(result.parts_at, points)
    assert result.parts is not None
    labeled = (shape, *result.parts_at(points), result.parts.names)
    for suffix in export.LABELED_SUFFIXES:
        path = options.temporary_directory / f"labeled{suffix}"
        yield f"export `{suffix}`, {size}", partial(export.write_labelled, path, *labeled, overwrite=True)
    grid = fgcore.voxelize(points, 64, 8)
    for suffix in export.GRID_SUFFIXES:
        path = options.temporary_directory / f"grid{suffix}"
        yield f"export a 64³ grid as `{suffix}`", partial(export.write_grid, path, grid, overwrite=True)


def list_shape_work(options: Options) -> Iterator[tuple[str, Work]]:
    model, chair = fgcore.load_model("modelnet10", options.device), fgcore.load(get_default_sample())
    shapes = cycle(
        [inputs.load_dataset(options).load(sample) for sample in inputs.select_samples(options, 16)]
    )
    yield "a thumbnail", lambda: render_thumbnail(next(shapes))
    for grid in (8, 32, 64):
        prediction = model.predict(chair, grid=grid, up="z")
        yield (
            f"evidence, G = {grid}",
            partial(compute_occlusion_attribution, model, prediction, "chair", "sofa"),
        )
    part_model = load_grid_model("shapenetpart", options.device)
    for grid in (8, 32, 64):
        predict_parts = partial(part_model.predict, chair, grid=grid, up="z")
        yield f"parts, G = {grid}", predict_parts
        yield f"parts with `return_features`, G = {grid}", partial(predict_parts, return_features=True)
    yield "stability over seeds, G and K", partial(measure_stability, model, chair, fgcore.Settings(up="z"))


def list_dataset_work(options: Options) -> Iterator[tuple[str, Work]]:
    model, dataset = fgcore.load_model("modelnet10", options.device), inputs.load_dataset(options)
    samples = inputs.select_samples(options, 8) if options.quick else dataset.split("test")
    size, uncached = f"{len(samples)} shapes", DiskCache(enabled=False)
    yield f"list {len(dataset.samples):,} files", partial(fgcore.open_dataset, dataset.root)
    with closing(DiskCache()) as cache:
        evaluation = evaluate(model, dataset, samples, cache=cache)
        yield f"evaluate {size} again, cached", partial(evaluate, model, dataset, samples, cache=cache)
    variants = sweep.list_variants(model.info, fgcore.Settings(up=dataset.up))
    sweep_samples = inputs.select_samples(options, 2 if options.quick else 16)
    yield (
        f"sweep {len(variants)} settings, {len(sweep_samples)} shapes",
        partial(sweep.sweep, model, dataset, sweep_samples, variants, uncached),
    )
    yield f"embedding map, {size}", partial(map_embeddings, evaluation.embeddings)
    yield f"suspect labels, {size}", partial(rank_suspects, evaluation)
    bundled = fgcore.open_dataset(bundled_samples())
    yield f"duplicates among {len(bundled.samples)} samples", partial(find_duplicates, bundled, uncached)
    yield (
        f"predictions as CSV, {size}",
        partial(exports.write_csv, options.temporary_directory / "a.csv", dataset, evaluation, {}),
    )
    yield (
        f"HTML report, {size}",
        partial(write_report, options.temporary_directory / "a.html", dataset, evaluation, {}),
    )
