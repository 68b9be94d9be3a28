"""Measures the figures of docs/workbench.md on ModelNet10.

python -m benchmarks.workbench evidence ModelNet10
python -m benchmarks.workbench duplicates ModelNet10
python -m benchmarks.workbench sides ModelNet10
"""

import time
from itertools import product
from pathlib import Path

import numpy as np
import typer

import fgcore
from fgcore.analysis.cache import DiskCache
from fgcore.analysis.duplicates import find_duplicates
from fgcore.analysis.evaluation import choose_samples, evaluate, filter_by_class
from fgcore.analysis.occlusion import assign_cell_blocks, compute_occlusion_attribution
from fgcore.analysis.text_summary import format_settings

MIN_MARGIN_FRACTION, MIN_RATIO = 0.3, 3.0
MIN_CONFLICTS = 8

app = typer.Typer(help=__doc__, add_completion=False)


@app.command("evidence")
def measure_evidence(
    dataset_directory: Path,
    split: str = "test",
    model: str = "modelnet10",
    classes: tuple[str, str] = ("desk", "table"),
    grid: int | None = None,
    step: int = 1,
) -> None:
    """Remove a tenth of each shape's cells, and measure the fraction of the logit margin that is lost."""
    dataset, network = fgcore.open_dataset(dataset_directory), fgcore.load_model(model)
    samples = filter_by_class(choose_samples(dataset, split), classes)[::step]
    first, second = map(network.info.classes.index, classes)
    random, fractions, seconds = np.random.default_rng(0), [], []
    for sample in samples:
        intact = network.predict(dataset.load(sample), grid=grid, up=dataset.up)
        margin = intact.logits[first] - intact.logits[second]
        start = time.process_time()
        support = np.sign(margin) * compute_occlusion_attribution(network, intact, *classes)
        seconds.append(time.process_time() - start)
        blocks = assign_cell_blocks(intact.grid)
        scores = (support, random.random(len(support)), random.random(len(support))[blocks])
        ranks = [np.argsort(np.argsort(-score, kind="stable")) for score in scores]
        grids = [intact.grid.remove_cells(rank < len(support) // 10) for rank in ranks]
        predictions = network.predict_grids([intact.prepared] * len(grids), grids, intact.settings)
        fractions.append(
            [
                1 - (prediction.logits[first] - prediction.logits[second]) / margin
                for prediction in predictions
            ]
        )
    low, top, high = np.percentile(np.array(fractions)[:, 0], [25, 50, 75])
    cells, in_blocks = np.median(np.abs(fractions)[:, 1:], axis=0)
    print(
        f"{network.name} on {len(samples)} {split} shapes "
        f"({format_settings(intact.settings, network.info.uses_grid)}); medians"
    )
    print(f"the top tenth by evidence removes {top:.1%} of the margin (quartiles {low:.0%} and {high:.0%})")
    print(f"a random tenth changes it by {cells:.1%}: evidence does {top / cells:.1f} times that")
    print(f"a tenth in random blocks changes it by {in_blocks:.1%}: {top / in_blocks:.1f} times")
    print(f"evidence takes {1000 * np.median(seconds):.0f} ms of CPU time a shape")
    if top < MIN_MARGIN_FRACTION or top < MIN_RATIO * cells:
        raise SystemExit(f"below the bar of {MIN_MARGIN_FRACTION:.0%} and {MIN_RATIO:g} times")


@app.command("duplicates")
def list_duplicates(dataset_directory: Path) -> None:
    """List the duplicates that carry different labels."""
    dataset, start = fgcore.open_dataset(dataset_directory), time.process_time()
    pairs = find_duplicates(dataset, DiskCache(enabled=False))
    conflicts = [pair for pair in pairs if pair.conflicting]
    for pair in conflicts:
        same_bytes = pair.first.path.read_bytes() == pair.second.path.read_bytes()
        match = "same bytes" if same_bytes else "same triangles" if pair.identical else "same surface"
        print(f"{pair.first.name:<18}{pair.second.name:<18}{match:<16}{'across splits' * pair.crosses_split}")
    crossing, seconds = sum(pair.crosses_split for pair in pairs), time.process_time() - start
    print(f"{len(conflicts)} pairs with two labels and {crossing} across splits")
    print(f"{len(dataset.samples):,} shapes in {seconds:.0f} s of CPU time")
    if len(conflicts) < MIN_CONFLICTS:
        raise SystemExit(f"ModelNet10 has at least {MIN_CONFLICTS}")


def measure_side_fill(points: np.ndarray) -> float:
    """The occupied fraction of a Z-up shape's fuller side view, between 15% and 60% of its height."""
    normalized = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    views = [
        np.histogram2d(normalized[:, axis], normalized[:, 2], (12, 6), ((0, 1), (0.15, 0.6)))[0]
        for axis in (0, 1)
    ]
    return max(float((view > 0).mean()) for view in views)


@app.command("sides")
def measure_side_rule(dataset_directory: Path, model: str = "modelnet10") -> None:
    """Test one rule for telling desks from tables: a desk is closed below its top."""
    dataset, network = fgcore.open_dataset(dataset_directory), fgcore.load_model(model)
    samples = filter_by_class(dataset.samples, ("desk", "table"))
    poses = [
        network.preprocess_shape(dataset.load(s), fgcore.Settings(points=4096, up=dataset.up))
        for s in samples
    ]
    fill = np.array([measure_side_fill(pose.points) for pose in poses])
    truth, split = np.array([(sample.truth, sample.split) for sample in samples]).T
    train, test = split == "train", split == "test"
    threshold = max(
        np.unique(fill[train]), key=lambda threshold: ((fill > threshold) == (truth == "desk"))[train].sum()
    )
    is_correct = (fill > threshold) == (truth == "desk")
    print(f"'a desk fills over {threshold:.0%}' holds for {is_correct[train].mean():.0%} of training shapes")
    print(f"and for {is_correct[test].mean():.0%} of test shapes")
    outcomes = evaluate(network, dataset, [sample for sample in samples if sample.split == "test"]).outcomes
    labels = np.array([outcome.label for outcome in outcomes])
    for true_class, label in product(("desk", "table"), repeat=2):
        closed = fill[test][(truth[test] == true_class) & (labels == label)] > threshold
        print(f"{true_class} predicted as {label}: {closed.sum()} of {len(closed)} are closed")


if __name__ == "__main__":
    app()
