"""Running a model over a data set, through the same pipeline as a single prediction."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from fgcore.analysis.cache import Arrays, DiskCache, make_cache_key
from fgcore.analysis.content import (
    DEFAULT_READER_COUNT,
    compute_content_key,
    read_description_bytes,
    read_each,
)
from fgcore.analysis.corruptions import Corruption, corrupt_cloud, sample_cloud
from fgcore.analysis.policies import compute_part_scores, match_parts, resolve_category
from fgcore.analysis.results import UNLABELED, Evaluation, Failure, SampleResult
from fgcore.analysis.stored_poses import pack_pose, unpack_pose
from fgcore.datasets import Dataset, Sample
from fgcore.errors import InputError
from fgcore.inference.model import Model
from fgcore.inference.prediction import Prediction
from fgcore.model_description import ModelDescription
from fgcore.names import match_names
from fgcore.preprocessing.grid import voxelize_normalized_points
from fgcore.preprocessing.pipeline import PreprocessedPoints
from fgcore.settings import UP_AXES, Settings
from fgcore.shape import Shape

INITIAL_BATCH_SIZE = (
    32  # predictions in the first batch; batches double while they finish within REPORT_INTERVAL
)
MAX_BATCH = 1024
REPORT_INTERVAL = 0.25  # seconds; up to six times that once a report has thousands of results to collect
_SHAPES_PER_CORE = 8  # the model's chunk size, so a smaller batch would leave cores idle


def choose_samples(dataset: Dataset, split: str | None = None) -> list[Sample]:
    """A split's samples. By default the test split; else the validation split; else all samples."""
    if split is None:
        return dataset.split(get_default_split(dataset))
    if samples := dataset.split(split):
        return samples
    present = sorted({sample.split for sample in dataset.samples} - {""})
    if not present and split == "test":
        return dataset.split("all")
    raise InputError(f"{dataset.root}: no {split} split; choose from {', '.join([*present, 'all'])}")


def get_default_split(dataset: Dataset) -> str:
    return next((name for name in ("test", "val") if dataset.split(name)), "all")


def filter_by_class(samples: Sequence[Sample], classes: Iterable[str]) -> list[Sample]:
    present = {sample.truth for sample in samples}
    requested = set(match_names(classes, list(present)).values())
    if missing := requested - present:
        raise InputError(f"this split has no class {min(missing)!r}")
    return [sample for sample in samples if sample.truth in requested]


def filter_scorable_samples(
    samples: Sequence[Sample], dataset: Dataset, info: ModelDescription
) -> list[Sample]:
    """Where only some classes have part labels, a part model is scored on those."""
    labeled = [sample for sample in samples if sample.truth in dataset.parts] if info.parts else []
    return labeled or list(samples)


def evaluate(
    model: Model,
    dataset: Dataset,
    samples: Sequence[Sample] | None = None,
    settings: Settings | None = None,
    cache: DiskCache | None = None,
    on_progress: Callable[[Evaluation], None] = lambda partial: None,
    readers: int = DEFAULT_READER_COUNT,
) -> Evaluation:
    """Predict every sample: by default those of the test split, on the data set's own up axis.

    An exception raised by `on_progress` stops the work and propagates.
    """
    samples = choose_samples(dataset) if samples is None else samples
    evaluator = Evaluator(model, dataset, [Variant(settings or Settings(up=dataset.up))], cache)
    return evaluator.evaluate(samples, lambda partial: on_progress(partial[0]), readers)[0]


@dataclass(frozen=True)
class Variant:
    settings: Settings
    corruption: Corruption | None = None


@dataclass(eq=False)
class _Input:
    """A sample prepared for the model, clean or under one corruption."""

    pose: PreprocessedPoints
    labeled_shape: Shape | None = None  # kept only if its parts are scored
    prediction: Prediction | None = None  # of the only variant, if the pose search has made it
    max_cell_counts: dict[int, int] = field(default_factory=dict)  # by G


@dataclass(eq=False)
class _PendingSample:
    sample: Sample
    truth: str  # as the model spells it
    keys: list[bytes]  # for each variant
    entries: list[Arrays | None]  # for each variant, in the cache's format
    inputs: dict[Corruption | None, _Input] = field(default_factory=dict)
    error: InputError | None = None


class Evaluator:
    """Evaluates variants that differ only in G, K and corruption, reading each shape once."""

    def __init__(
        self, model: Model, dataset: Dataset, variants: Sequence[Variant], cache: DiskCache | None = None
    ) -> None:
        info = model.info
        self.model, self.dataset = model, dataset
        self.cache = cache if cache is not None and info.cacheable else DiskCache(enabled=False)
        self.variants = [replace(variant, settings=info.resolve(variant.settings)) for variant in variants]
        self._truths = {"": UNLABELED, **match_names(dataset.classes, info.classes)}
        categories = dataset.parts if info.parts else {}
        self._parts = {self._truths[name]: names for name, names in categories.items()}
        self._scored_categories = {
            category
            for category, names in self._parts.items()
            if match_parts(info.parts.get(category, ()), names) is not None
        }
        self._description = read_description_bytes(dataset) if categories else b""
        self._has_any_result = False

    def evaluate(
        self,
        samples: Sequence[Sample],
        on_progress: Callable[[list[Evaluation]], None],
        readers: int = DEFAULT_READER_COUNT,
    ) -> list[Evaluation]:
        """One evaluation for each variant."""
        # A fixed shuffle makes the metrics of an unfinished run an unbiased estimate of the final ones.
        order = np.random.default_rng(0).permutation(len(samples)).tolist()
        results: list[list[SampleResult] | Failure | None] = [None] * len(samples)
        batch_size = max(INITIAL_BATCH_SIZE // len(self.variants), _SHAPES_PER_CORE * readers)
        done_count, report_time = 0, time.monotonic()
        with closing(read_each((samples[index] for index in order), self._read_sample, readers)) as items:
            while done_count < len(samples):
                start_time, batch = time.monotonic(), list(islice(items, batch_size))
                self._predict([item for item in batch if isinstance(item, _PendingSample)])
                for item in batch:
                    results[order[done_count]] = item if isinstance(item, Failure) else self._unpack(item)
                    done_count += 1
                is_quick = time.monotonic() - start_time < REPORT_INTERVAL / 2
                if is_quick and 2 * batch_size * len(self.variants) <= MAX_BATCH:
                    batch_size *= 2
                interval = REPORT_INTERVAL * min(1 + done_count * len(self.variants) / 1000, 6)
                if time.monotonic() - report_time > interval:
                    on_progress(self._build_evaluations(results))
                    report_time = time.monotonic()
        return self._build_evaluations(results)

    def _read_sample(self, sample: Sample) -> _PendingSample:
        truth, content_key, keys = self._truths[sample.truth], "", [b""] * len(self.variants)
        if self.cache.enabled:
            content_key = compute_content_key(self.dataset, sample)
            scoring = (truth, self._parts.get(truth), self._description) if self.model.info.parts else ()
            identity = (content_key, self.model.fingerprint, scoring)
            keys = [make_cache_key("result", identity, variant) for variant in self.variants]
        item = _PendingSample(sample, truth, keys, [self.cache.get(key) for key in keys])
        missing = {v.corruption for v, entry in zip(self.variants, item.entries, strict=True) if not entry}
        if missing == {None}:
            item.inputs[None] = self._read_clean_input(item, content_key)
        elif missing:
            settings, shape = self.variants[0].settings, self.dataset.load(sample)
            cloud = sample_cloud(shape, settings)
            for corruption in missing:
                source = shape if corruption is None else corrupt_cloud(cloud, corruption, settings.seed)
                item.inputs[corruption] = self._prepare_input(source, truth)
        return item

    def _read_clean_input(self, item: _PendingSample, content_key: str) -> _Input:
        """Prepared points are cached too, so that another G or K need not read the file."""
        if not self.cache.enabled or item.truth in self._scored_categories or not self.model.info.uses_grid:
            return self._prepare_input(self.dataset.load(item.sample), item.truth)
        settings = replace(self.variants[0].settings, grid=None, k=None)
        key = make_cache_key("poses", content_key, self.model.fingerprint, settings)
        if stored := self.cache.get(key):
            return _Input(unpack_pose(stored))
        shape = self.dataset.load(item.sample)
        prepared = self._prepare_input(shape, item.truth)
        if shape.faces is not None or len(shape.points) > 4 * len(prepared.pose.points):
            self.cache.put(key, pack_pose(prepared.pose))  # a small cloud is read as quickly as its pose
        return prepared

    def _prepare_input(self, shape: Shape, truth: str) -> _Input:
        is_scored = truth in self._scored_categories and shape.labels is not None and shape.labels.max() >= 0
        info, settings, labeled_shape = (
            self.model.info,
            self.variants[0].settings,
            shape if is_scored else None,
        )
        if len(self.variants) > 1 or settings.up != "auto" or not info.uses_grid:
            return _Input(self.model.preprocess_shape(shape, settings), labeled_shape)
        prediction = self.model.predict(shape, settings, category=resolve_category(info, truth, is_scored))
        return _Input(prediction.prepared, labeled_shape, prediction)

    def _predict(self, items: list[_PendingSample]) -> None:
        """Fill in the missing entries. A model that fails on every sample raises; on some, fails those."""
        try:
            self._fill_entries(items)
        except InputError:
            for item in items:
                try:
                    self._fill_entries([item])
                except InputError as error:
                    item.error = error
        errors = [item.error for item in items if item.error]
        self._has_any_result |= len(errors) < len(items)
        if errors and not self._has_any_result:
            raise errors[0]

    def _fill_entries(self, items: list[_PendingSample]) -> None:
        """Make one call to the model for each G and K."""
        requests: dict[Settings, list[tuple[_PendingSample, _Input, int]]] = defaultdict(list)
        for index, variant in enumerate(self.variants):
            for item in items:
                if item.entries[index] is None:
                    requests[variant.settings].append((item, item.inputs[variant.corruption], index))
        computed: dict[tuple[_Input, int, int], Arrays] = {}
        for settings, group in requests.items():
            keys = [(source, *self._get_effective_grid(source, settings)) for _, source, _ in group]
            for key, (item, source, _) in zip(keys, group, strict=True):
                if source.prediction is not None:
                    computed[key] = self._pack(source.prediction, source.labeled_shape, item.truth)
            new = {
                key: item.truth for key, (item, *_) in zip(keys, group, strict=True) if key not in computed
            }
            categories = [
                resolve_category(self.model.info, truth, source.labeled_shape is not None)
                for (source, *_), truth in new.items()
            ]
            poses = [source.pose for source, *_ in new]
            predictions = self.model.predict_preprocessed(poses, settings, categories) if new else []
            for (key, truth), prediction in zip(new.items(), predictions, strict=True):
                computed[key] = self._pack(prediction, key[0].labeled_shape, truth)
            for key, (item, _, index) in zip(keys, group, strict=True):
                item.entries[index] = computed[key]
                self.cache.put(item.keys[index], computed[key])

    def _get_effective_grid(self, source: _Input, settings: Settings) -> tuple[int, int]:
        """G and K, the latter capped at the largest cell count: a higher K would add no point."""
        grid, k = settings.grid, settings.k
        assert grid and k
        if all(variant.settings.k == k for variant in self.variants):
            return grid, k
        if grid not in source.max_cell_counts:
            source.max_cell_counts[grid] = voxelize_normalized_points(
                source.pose.points, grid, 1
            ).counts.max()
        return grid, min(k, source.max_cell_counts[grid])

    def _pack(self, prediction: Prediction, labeled_shape: Shape | None, truth: str) -> Arrays:
        entry = {
            "unknown": np.array(prediction.label is None),
            "probabilities": np.array([prediction.probabilities[name] for name in self.model.info.classes]),
            "embedding": np.array(prediction.embedding, np.float32),
            "up": np.array(UP_AXES.index(prediction.settings.up)),
        }
        if labeled_shape is not None:
            assert labeled_shape.labels is not None and prediction.parts is not None
            labels = prediction.parts_at(labeled_shape.points)[0]
            scores = compute_part_scores(
                labeled_shape.labels, self._parts[truth], labels, prediction.parts.names
            )
            assert scores is not None
            entry |= {"part_confusion": scores.confusion, "part_labels": scores.labels}
        return entry

    def _unpack(self, item: _PendingSample) -> list[SampleResult] | Failure:
        if item.error:
            return Failure(item.sample, f"{item.sample.name}: {item.error}")
        return [
            SampleResult(
                item.sample,
                item.truth,
                self.model.info.classes[entry["probabilities"].argmax()],
                entry["probabilities"],
                entry["embedding"],
                UP_AXES[int(entry["up"])],
                entry.get("part_confusion"),
                bool(entry["unknown"]),
                entry.get("part_labels") if variant.corruption is None else None,
            )
            for variant, entry in zip(self.variants, item.entries, strict=True)
            if entry is not None
        ]

    def _build_evaluations(self, results: Sequence[list[SampleResult] | Failure | None]) -> list[Evaluation]:
        failures = tuple(result for result in results if isinstance(result, Failure))
        completed = [result for result in results if isinstance(result, list)]
        return [
            Evaluation(
                self.model.name,
                self.model.info.classes,
                variant.settings,
                self._parts,
                tuple(outcomes[index] for outcomes in completed),
                failures,
                len(results),
                uses_grid=self.model.info.uses_grid,
                has_labels=self.model.info.predicts_category,
            )
            for index, variant in enumerate(self.variants)
        ]
