"""Training batches. Each depends on the seed and the step alone, so that a resumed run is exact."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fgcore.inference.grid_model import voxelize_poses
from fgcore.metrics import compute_cell_majority
from fgcore.model_info import ModelInfo
from fgcore.network.stages import BAND_STARTS, get_entry_stage
from fgcore.preprocessing.grid import Grid
from fgcore.preprocessing.pipeline import preprocess_shape
from fgcore.settings import Settings
from fgcore.shape import Shape
from fgcore.training.augmentation import apply_point_cutmix, sample_linear_transform
from fgcore.training.config import TrainingConfig
from fgcore.training.data import Example, TrainingData
from fgcore.training.scan_augmentation import degrade_real_scan, simulate_scan
from fgcore.training.synthetic_outliers import generate_outlier

_TIPPED_PROBABILITY = 0.24
_TIPPED_UNKNOWN_PROBABILITY = 0.5  # the pose search may present an unknown shape in any orientation
_NEAR_OUTLIER_PROBABILITY = 0.05
_SYNTHETIC_PROBABILITY, _SYNTHETIC_PROBABILITY_WITH_OTHERS = 0.12, 0.05
_ALL_BANDS_PROBABILITY = 0.3  # a sample of the finest band costs several of the default one
_PAPER_JITTER_SIGMA = 0.02  # in the unit box


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """One voxelized shape and its targets."""

    grid: Grid
    class_index: int  # len(classes) for a shape of no class
    point_parts: np.ndarray  # (N,) within the category; -1 where unlabeled
    cell_parts: np.ndarray  # (M,)
    is_upright: bool | None = True  # None for a synthetic shape, which has no up direction
    mix_class_index: int = 0  # the class of the shape that `mix_fraction` of the points come from
    mix_fraction: float = 0.0
    is_real_scan: bool = False


def build_training_sample(info: ModelInfo, example: Example, settings: Settings) -> TrainingSample:
    """Send an example through the preprocessing that prediction uses."""
    prepared = preprocess_shape(Shape(example.points, normals=example.normals), settings)
    (grid,) = voxelize_poses([prepared], info.resolve(settings))
    class_index = _get_class_index(info, example)
    if example.parts is None:
        return TrainingSample(grid, class_index, np.full(len(grid.points), -1), np.full(len(grid.cells), -1))
    parts = example.parts[prepared.rows].astype(np.int64)
    majority = compute_cell_majority(grid.point_cells, parts, len(grid.cells), max(int(parts.max()) + 1, 1))
    return TrainingSample(grid, class_index, parts, majority)


def _get_class_index(info: ModelInfo, example: Example) -> int:
    return len(info.classes) if example.truth is None else info.classes.index(example.truth)


class BatchGenerator:
    def __init__(
        self,
        config: TrainingConfig,
        info: ModelInfo,
        data: TrainingData,
        rank: int = 0,
        process_count: int = 1,
    ) -> None:
        self.config, self.info, self.data = config, info, data
        self.rank, self.process_count = rank, process_count
        self.batch_size = max(2, min(config.batch_size, data.epoch_size // process_count))
        self.steps_per_epoch = math.ceil(data.epoch_size / (self.batch_size * process_count))
        self._clouds = [example.points for example in data.training[: data.epoch_size]]
        self._real_scans = [example for example in data.training if example.is_real_scan and example.truth]
        probability = _SYNTHETIC_PROBABILITY_WITH_OTHERS if config.others else _SYNTHETIC_PROBABILITY
        self._synthetic_probability = probability * info.rejects / (2 if info.parts else 1)
        self._cached_order: tuple[int, np.ndarray] | None = None

    def generate_batch(self, step: int) -> list[TrainingSample]:
        epoch, batch_index = divmod(step, self.steps_per_epoch)
        seed = self.config.settings.seed
        rng = np.random.default_rng([seed, step, self.rank, 1])
        examples = [
            Example("", None, generate_outlier(self._clouds, rng))
            if rng.random() < self._synthetic_probability
            else self.data.training[index]
            for index in self._get_epoch_order(epoch)[batch_index, self.rank]
        ]
        if self.info.has_fixed_grid:
            return [self._build_paper_sample(example, rng) for example in examples]
        # Every process draws the same bands, so that they all train the same layers.
        grid_sizes = self._sample_grid_sizes(np.random.default_rng([seed, step, 0, 2]))
        return [
            self._build_elastic_sample(example, grid_size, rng)
            for example, grid_size in zip(examples, grid_sizes, strict=True)
        ]

    def _get_epoch_order(self, epoch: int) -> np.ndarray:
        """(steps, processes, batch size) indices into the training examples."""
        if self._cached_order is None or self._cached_order[0] != epoch:
            rng = np.random.default_rng([self.config.settings.seed, epoch, 0, 0])
            count = self.steps_per_epoch * self.process_count * self.batch_size
            # Systematic resampling draws each example its expected number of times, to within one.
            shuffled = rng.permutation(len(self.data.sampling_weights))
            edges = np.cumsum(self.data.sampling_weights[shuffled])[:-1]
            indices = shuffled[np.searchsorted(edges, (np.arange(count) + rng.random()) / count)]
            order = rng.permutation(indices).reshape(-1, self.process_count, self.batch_size)
            self._cached_order = epoch, order
        return self._cached_order[1]

    def _sample_grid_sizes(self, rng: np.random.Generator) -> list[int]:
        """Some batches give a fifth to each band besides the default's, the rest to the next coarser.

        A band gets several samples or none, because batch normalization is unreliable on one or two.
        """
        min_size, max_size = self.info.grid_range
        edges = [max_size + 1, *reversed(BAND_STARTS), min_size]
        default_stage = get_entry_stage(self.info.grid)
        stages = [stage for stage in range(len(edges) - 1) if stage != default_stage] * (self.batch_size // 5)
        if rng.random() >= _ALL_BANDS_PROBABILITY:
            stages = [stage for stage in stages if stage == default_stage + 1]
        return [
            self.info.grid
            if stage == default_stage and rng.random() < 0.6
            else int(rng.integers(edges[stage + 1], edges[stage]))
            for stage in stages + [default_stage] * (self.batch_size - len(stages))
        ]

    def _build_elastic_sample(
        self, example: Example, grid_size: int, rng: np.random.Generator
    ) -> TrainingSample:
        points, parts = example.points, example.parts
        is_scan = example.is_real_scan or rng.random() < self.config.scan_probability
        mix_source, mix_fraction = example, 0.0
        if example.is_real_scan:
            if example.truth and rng.random() < self.config.mix_probability:
                mix_source = self._real_scans[rng.integers(len(self._real_scans))]
                points, mix_fraction = apply_point_cutmix(points, mix_source.points, rng)
            points = degrade_real_scan(points, rng)
        elif is_scan:
            points, rows = simulate_scan(points, rng)
            parts = None if parts is None else np.where(rows < 0, -1, parts[rows])
        elif example.truth and rng.random() < self.config.mix_probability:
            mix_source = self.data.training[rng.integers(self.data.epoch_size)]
            points, mix_fraction = apply_point_cutmix(points, mix_source.points, rng)
        is_upright = rng.random() >= (_TIPPED_PROBABILITY if example.truth else _TIPPED_UNKNOWN_PROBABILITY)
        points = points @ sample_linear_transform(rng, is_scan, is_upright).T
        if not is_scan and rng.random() < 0.3:
            points += rng.normal(0, rng.uniform(0, 0.005), points.shape)
        if rng.random() < _NEAR_OUTLIER_PROBABILITY:
            points[rng.integers(len(points), size=3)] += rng.uniform(-0.25, 0.25, (3, 3))

        def sample_setting(default: int, limits: tuple[int, int]) -> int:
            return default if rng.random() < 0.55 else round(math.exp(rng.uniform(*np.log(limits))))

        k = sample_setting(self.info.k, self.info.k_range)
        point_count = sample_setting(self.info.points, self.info.points_range)
        settings = Settings(grid_size, k, point_count, seed=int(rng.integers(2**31)))
        return replace(
            build_training_sample(self.info, replace(example, points=points, parts=parts), settings),
            is_upright=is_upright if example.name else None,
            mix_class_index=_get_class_index(self.info, mix_source),
            mix_fraction=mix_fraction,
            is_real_scan=example.is_real_scan,
        )

    def _build_paper_sample(self, example: Example, rng: np.random.Generator) -> TrainingSample:
        points = example.points + rng.normal(0, _PAPER_JITTER_SIGMA, example.points.shape)
        settings = self.info.resolve(Settings(seed=int(rng.integers(2**31)), heading=0.0))
        return build_training_sample(self.info, replace(example, points=points), settings)
