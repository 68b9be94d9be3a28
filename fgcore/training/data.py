"""A data set read into memory and split for training."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

import numpy as np

from fgcore.datasets import Dataset, Sample, open_dataset
from fgcore.datasets.hashing import compute_shape_digest
from fgcore.errors import InputError
from fgcore.names import find_name, normalize_name
from fgcore.preprocessing.pipeline import PreprocessedPoints, preprocess_shape
from fgcore.settings import Settings
from fgcore.shape import Shape
from fgcore.training.augmentation import densify_points
from fgcore.training.config import TrainingConfig

STORED_POINT_COUNT = 4096
_VALIDATION_FRACTION = 0.1
_MAX_VALIDATION_COUNT = 600
_OTHERS_FRACTION = 0.12
_MAX_OTHERS_PER_CLASS = 400
Notify = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Example:
    name: str
    truth: str | None  # None for a shape that belongs to no class
    points: np.ndarray  # (N, 3) float32, Z-up, at its stored heading, centered, longest side 1
    parts: np.ndarray | None = None  # (N,) labels within the category
    digest: str = ""  # equal for copies of one shape
    normals: np.ndarray | None = None  # (N, 3) float32, where the file has them
    is_real_scan: bool = False


@dataclass(frozen=True)
class TrainingData:
    classes: tuple[str, ...]
    parts: dict[str, tuple[str, ...]]
    training: list[Example]  # the data set's `epoch_size` examples, then those of the extra sources
    sampling_weights: np.ndarray  # (len(training),), sums to 1
    epoch_size: int
    validation: list[Example]
    terms: list[str]


def hash_examples(examples: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for example in examples:
        digest.update(repr(example.truth).encode())
        digest.update(example.points.tobytes())
        digest.update(b"" if example.parts is None else example.parts.tobytes())
    return digest.hexdigest()


def split_samples(dataset: Dataset) -> tuple[list[Sample], list[Sample]]:
    """Training and validation samples: the data set's splits, or a fraction of each class by name hash."""
    labeled = [sample for sample in dataset.samples if sample.truth]
    training = [sample for sample in labeled if sample.split in ("train", "")]
    if validation := [sample for sample in labeled if sample.split == "val"]:
        return training, validation
    fraction = min(_VALIDATION_FRACTION, _MAX_VALIDATION_COUNT / max(len(training), 1))
    for members in _group_by_class(training):
        members.sort(key=lambda sample: hashlib.sha256(sample.name.encode(errors="replace")).digest())
        validation += members[: max(round(fraction * len(members)), len(members) > 2)]
    held_out = set(validation)
    return [sample for sample in training if sample not in held_out], validation


@dataclass(frozen=True)
class _ExampleReader:
    config: TrainingConfig
    notify: Notify
    stop: Event

    def read(self, dataset: Dataset, samples: Sequence[Sample], up: str, with_parts: bool) -> list[Example]:
        examples = []
        for sample in samples:
            if self.stop.is_set():
                raise InterruptedError
            if self.is_skipped(sample.truth) or (with_parts and sample.truth not in dataset.parts):
                continue
            try:
                examples.append(_read_example(dataset, sample, up, with_parts, self.config.normals))
            except (InputError, OSError) as error:
                self.notify(f"unreadable, left out: {error}")
        return examples

    def read_extra(
        self, dataset: Dataset, samples: Sequence[Sample], classes: Sequence[str]
    ) -> list[Example]:
        """Examples without part labels, whose truth is the matching entry of `classes`, or None."""
        examples = self.read(dataset, samples, "z" if dataset.up == "auto" else dataset.up, False)
        truths = {name: find_name(name, classes) for name in dataset.classes}
        return [replace(example, truth=truths[example.truth or ""]) for example in examples]

    def is_skipped(self, class_name: str) -> bool:
        return find_name(class_name, self.config.skip_classes) is not None


def read_training_data(
    config: TrainingConfig, dataset: Dataset, up: str, with_parts: bool, notify: Notify, stop: Event
) -> TrainingData:
    """Read `dataset`, whose files have the up direction `up`, and the extra sources of `config`."""
    others = [open_dataset(directory) for directory in config.others]
    real_scans = [open_dataset(config.real_scans)] if config.real_scans else []
    present = {normalize_name(name) for source in (dataset, *others, *real_scans) for name in source.classes}
    if absent := sorted({normalize_name(name) for name in config.skip_classes} - present):
        raise InputError(f"{dataset.root}: there is no class {' or '.join(absent)} to skip")
    reader = _ExampleReader(config, notify, stop)

    training, validation = (reader.read(dataset, split, up, with_parts) for split in split_samples(dataset))
    validation = _remove_duplicates_of_training(training, validation, notify)
    classes = tuple(sorted({example.truth for example in training if example.truth}))
    parts = {name: dataset.parts[name] for name in classes if name in dataset.parts} if with_parts else {}
    if with_parts and (unlabeled := [example.name for example in training if example.parts is None]):
        notify(
            f"{len(unlabeled)} shapes have no part labels and train only the category, such as {unlabeled[0]}"
        )
    has_targets = len(unlabeled) < len(training) if with_parts else len(classes) > 1
    if len(training) < 2 or not has_targets:
        requirement = "part labels" if with_parts else "at least two classes, one subdirectory each"
        raise InputError(f"{dataset.root}: training needs readable shapes with {requirement}")
    for name in dataset.classes:
        if name not in classes and not reader.is_skipped(name):
            missing = "part labels" if with_parts and name not in dataset.parts else "readable training shape"
            notify(f"class {name} has no {missing} and is left out")
    validation = [example for example in validation if example.truth in classes]

    extra_sources: list[
        tuple[Path, list[Example], float]
    ] = []  # with the fraction of samples drawn from each
    for source in others:
        examples = _read_others(reader, source, classes, with_parts, training)
        extra_sources.append((source.root, examples, _OTHERS_FRACTION / len(others)))
    for source in real_scans:
        examples, held_out = (
            [replace(example, is_real_scan=True) for example in reader.read_extra(source, split, classes)]
            for split in split_samples(source)
        )
        extra_sources.append((source.root, examples, config.real_scan_fraction))
        validation += [example for example in held_out if example.truth]

    epoch_size, main_fraction = len(training), 1 - sum(fraction for *_, fraction in extra_sources)
    weights = [_compute_balancing_weights(training, 0.35 if with_parts else 0.5) * main_fraction]
    for root, examples, fraction in extra_sources:
        if not examples:
            raise InputError(f"{root}: it has no readable training shapes that this run can use")
        training += examples
        weights.append(_compute_balancing_weights(examples, 0.5 * examples[0].is_real_scan) * fraction)
    terms = [source.terms for source in (dataset, *others, *real_scans)]
    return TrainingData(classes, parts, training, np.concatenate(weights), epoch_size, validation, terms)


def _read_others(
    reader: _ExampleReader, source: Dataset, classes: Sequence[str], with_parts: bool, training: list[Example]
) -> list[Example]:
    # A classifier skips its classes here: they may hold its validation shapes, as ModelNet40 does.
    samples = [
        sample
        for members in _group_by_class(split_samples(source)[0])
        if with_parts or find_name(members[0].truth, classes) is None
        for sample in members[:_MAX_OTHERS_PER_CLASS]
    ]
    # With another point count than the training shapes, the density alone would identify them.
    rng = np.random.default_rng(reader.config.settings.seed)
    point_counts = rng.choice([len(example.points) for example in training], len(samples))
    return [
        replace(example, points=densify_points(example.points, count, rng)[:count], normals=None)
        for example, count in zip(reader.read_extra(source, samples, classes), point_counts, strict=False)
    ]


def read_whole_others(config: TrainingConfig, classes: Sequence[str]) -> list[Example]:
    """Every training example of `config.others`, as stored."""
    reader = _ExampleReader(config, lambda text: None, Event())
    sources = [open_dataset(directory) for directory in config.others]
    return [
        example
        for source in sources
        for example in reader.read_extra(source, split_samples(source)[0], classes)
    ]


def _group_by_class(samples: Sequence[Sample]) -> list[list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.truth].append(sample)
    return list(groups.values())


def _read_example(dataset: Dataset, sample: Sample, up: str, with_parts: bool, with_normals: bool) -> Example:
    shape = dataset.load(sample)
    prepared = preprocess_shape(shape, Settings(points=STORED_POINT_COUNT, up=up, heading=0.0))
    return Example(
        sample.name,
        sample.truth,
        prepared.points - np.float32(0.5),
        _gather_point_labels(shape, prepared) if with_parts and shape.labels is not None else None,
        compute_shape_digest(shape),
        prepared.normals if with_normals else None,
    )


def _gather_point_labels(shape: Shape, prepared: PreprocessedPoints) -> np.ndarray:
    """The labels of the sampled points. On a mesh, a point takes that of its face's nearest vertex."""
    assert shape.labels is not None
    rows = prepared.rows
    if shape.faces is not None:
        corners = shape.faces[rows]
        offsets = shape.points[corners] - prepared.frame.to_source(prepared.points)[:, None]
        rows = corners[np.arange(len(rows)), (offsets**2).sum(axis=2).argmin(axis=1)]
    return shape.labels[rows].astype(np.int16)


def _remove_duplicates_of_training(
    training: list[Example], validation: list[Example], notify: Notify
) -> list[Example]:
    """Report duplicates, and return `validation` without those that would leak from `training`."""
    first_by_digest: dict[str, Example] = {}
    duplicates = set()
    for example in training + validation:
        if (first := first_by_digest.setdefault(example.digest, example)) is not example:
            conflict = "" if first.truth == example.truth else f", labeled {first.truth} and {example.truth}"
            notify(f"duplicate: {first.name} and {example.name}{conflict}")
            duplicates.add(example)
    return [example for example in validation if example not in duplicates]


def _compute_balancing_weights(examples: list[Example], strength: float) -> np.ndarray:
    """Sampling weights that sum to 1. Classes are equally likely at `strength` 1, and examples at 0."""
    counts = Counter(example.truth for example in examples)
    weights = np.array([counts[example.truth] for example in examples], np.float64) ** -strength
    return weights / weights.sum()
