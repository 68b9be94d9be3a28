"""A trained network with its description: shapes in, predictions out."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fgcore.inference.gpu import Device
from fgcore.inference.orientation import PoseTrial, search_upright_poses
from fgcore.inference.prediction import Prediction, Segmentation
from fgcore.inference.runner import GridOutput, NetworkRunner
from fgcore.model_info import SHIPPED_MODELS, ModelInfo, get_model_path, read_model_info
from fgcore.network.layers import Weights
from fgcore.network.serialization import read_weights
from fgcore.preprocessing.grid import Grid, voxelize_clouds
from fgcore.preprocessing.pipeline import (
    PoseRequest,
    PreprocessedPoints,
    orient_shapes,
    preprocess_shapes,
    sample_shapes,
)
from fgcore.settings import Settings
from fgcore.shape import Shape

# A part model labels this many input points at most; `Prediction.parts_at` propagates labels to the rest.
MAX_PART_POINTS = 262_144


def load_grid_model(model: str | Path = "modelnet10", device: str = "auto") -> GridModel:
    """Load a shipped model by name, or a model file."""
    path = get_model_path(model)
    info, content = read_model_info(path), path.read_bytes()
    name = str(model) if model in SHIPPED_MODELS else path.stem
    fingerprint = hashlib.sha256(content).hexdigest()
    return GridModel(info, read_weights(content, info, path), device, name, fingerprint)


class GridModel:
    """A fused-feature grid network. Safe to call from several threads."""

    def __init__(
        self, info: ModelInfo, weights: Weights, device: str = "auto", name: str = "", fingerprint: str = ""
    ) -> None:
        self.info, self.name, self.fingerprint = info, name, fingerprint
        self._runner = NetworkRunner(info, weights, device, name or "model")
        self.notices = self._runner.notices

    @property
    def device(self) -> Device:
        """The device that ran the latest batch."""
        return self._runner.device

    def predict(
        self,
        shape: Shape | np.ndarray,
        settings: Settings | None = None,
        *,
        category: str | None = None,
        return_features: bool = False,
        disabled_branches: Collection[str] = (),
        **overrides: Any,
    ) -> Prediction:
        """Classify a shape or an (N, 3) array. A part model labels parts too, within `category` if given.

        `return_features` fills `Prediction.features`. `disabled_branches` are keys of it, such as "dgfe.16"
        or "encoder.8", whose blocks are switched off. `overrides` are `Settings` fields, such as `grid=32`.
        """
        return self.predict_many(
            [shape],
            replace(settings or Settings(), **overrides),
            categories=[category],
            return_features=return_features,
            disabled_branches=disabled_branches,
        )[0]

    def predict_many(
        self,
        shapes: Sequence[Shape | np.ndarray],
        settings: Settings | None = None,
        *,
        categories: Sequence[str | None] | None = None,
        return_features: bool = False,
        disabled_branches: Collection[str] = (),
    ) -> list[Prediction]:
        """The results of `predict`, computed in batches."""
        settings, categories = self._resolve_settings(settings), categories or [None] * len(shapes)

        can_reuse_search = not (return_features or disabled_branches) and self._is_search_setting(settings)

        def predict_chunk(chunk: slice) -> list[Prediction]:
            if can_reuse_search:
                trials = self._search_poses(shapes[chunk], settings, self.info.home_up)
            else:
                poses = self._preprocess_shapes(shapes[chunk], settings)
                trials = self._run_poses(poses, settings, return_features, disabled_branches)
            return self._build_predictions(trials, settings, categories[chunk])

        return self._runner.map_chunks(predict_chunk, len(shapes))

    def preprocess_shape(
        self, shape: Shape | np.ndarray, settings: Settings | None = None
    ) -> PreprocessedPoints:
        """The shape sampled and stood upright. The pose does not depend on G, K or the point count."""
        return self._preprocess_shapes([shape], self._resolve_settings(settings))[0]

    def predict_preprocessed(
        self,
        poses: Sequence[PreprocessedPoints],
        settings: Settings | None = None,
        categories: Sequence[str | None] | None = None,
        *,
        return_features: bool = False,
        disabled_branches: Collection[str] = (),
    ) -> list[Prediction]:
        """One prediction for each result of `preprocess_shape`."""
        settings, categories = self._resolve_settings(settings), categories or [None] * len(poses)

        def predict_chunk(chunk: slice) -> list[Prediction]:
            trials = self._run_poses(poses[chunk], settings, return_features, disabled_branches)
            return self._build_predictions(trials, settings, categories[chunk])

        return self._runner.map_chunks(predict_chunk, len(poses))

    def predict_grids(
        self,
        prepared: Sequence[PreprocessedPoints],
        grids: Sequence[Grid],
        settings: Settings,
        categories: Sequence[str | None] | None = None,
        *,
        return_features: bool = False,
        disabled_branches: Collection[str] = (),
    ) -> list[Prediction]:
        """Predict from grids that the caller made or edited."""
        settings, categories = self._resolve_settings(settings), categories or [None] * len(grids)

        def predict_chunk(chunk: slice) -> list[Prediction]:
            outputs = self._runner.run_grids(grids[chunk], return_features, disabled_branches)
            trials = map(PoseTrial, prepared[chunk], grids[chunk], outputs, strict=True)
            return self._build_predictions(trials, settings, categories[chunk])

        return self._runner.map_chunks(predict_chunk, len(grids))

    def _resolve_settings(self, settings: Settings | None) -> Settings:
        settings = self.info.resolve(settings or Settings())
        if self.info.parts and (settings.points or 0) > MAX_PART_POINTS:
            return replace(settings, points=MAX_PART_POINTS)
        return settings

    @cached_property
    def _pose_model(self) -> GridModel:
        """The model that chooses poses. The paper's network has no upright output, so a shipped one does."""
        return load_grid_model("modelnet10", "cpu") if self.info.requires_aligned_input else self

    @cached_property
    def _default_settings(self) -> Settings:
        return self.info.resolve(Settings())

    def _is_search_setting(self, settings: Settings) -> bool:
        """Whether `settings` ask for exactly the network passes that the pose search makes."""
        return self._get_search_settings(settings) == settings and self._pose_model is self

    def _get_search_settings(self, settings: Settings) -> Settings:
        if settings.seed == 0 and not settings.keep_strays:
            return self._default_settings
        return replace(self._default_settings, seed=settings.seed, keep_strays=settings.keep_strays)

    def _search_poses(
        self, shapes: Sequence[Shape | np.ndarray], settings: Settings, default_up: str
    ) -> list[PoseTrial]:
        settings = self._get_search_settings(settings)
        return search_upright_poses(
            self.info,
            sample_shapes(shapes, settings),
            [(shape.up if isinstance(shape, Shape) else None) or default_up for shape in shapes],
            lambda poses: self._run_poses(poses, settings),
        )

    def _preprocess_shapes(
        self, shapes: Sequence[Shape | np.ndarray], settings: Settings
    ) -> list[PreprocessedPoints]:
        if settings.up != "auto" or settings.level is not None:
            return preprocess_shapes(shapes, settings)
        trials = self._pose_model._search_poses(shapes, settings, self.info.home_up)
        requests = [
            PoseRequest(sampled, trial.pose.up, trial.pose.level, settings.heading)
            for sampled, trial in zip(sample_shapes(shapes, settings), trials, strict=True)
        ]
        return orient_shapes(requests)

    def _run_poses(
        self,
        poses: Sequence[PreprocessedPoints],
        settings: Settings,
        return_features: bool = False,
        disabled_branches: Collection[str] = (),
    ) -> list[PoseTrial]:
        grids = voxelize_poses(poses, settings)
        outputs = self._runner.run_grids(grids, return_features, disabled_branches)
        return list(map(PoseTrial, poses, grids, outputs, strict=True))

    def _build_predictions(
        self, trials: Iterable[PoseTrial], settings: Settings, categories: Sequence[str | None]
    ) -> list[Prediction]:
        return [
            self._build_prediction(trial, settings, category)
            for trial, category in zip(trials, categories, strict=True)
        ]

    def _build_prediction(self, trial: PoseTrial, settings: Settings, category: str | None) -> Prediction:
        info, (pose, grid, output) = self.info, trial
        class_count, logits = len(info.classes), output.logits.astype(np.float64) / info.temperature
        label = None if trial.get_unknown_excess(info) > 0 else info.classes[logits[:class_count].argmax()]
        probabilities = _compute_softmax(logits if info.parts else logits[:class_count])
        return Prediction(
            label,
            dict(zip(info.classes, probabilities.tolist(), strict=False)),
            logits[:class_count],
            output.embedding,
            settings if settings.up == pose.up else replace(settings, up=pose.up, level=pose.level),
            pose,
            grid,
            self._segment_grid(output, grid, info.resolve_category(category) or label)
            if info.parts
            else None,
            output.features,
        )

    def _segment_grid(self, output: GridOutput, grid: Grid, category: str | None) -> Segmentation:
        if category is None or output.point_logits is None or output.cell_logits is None:
            point_count, cell_labels = len(grid.points), np.full(len(grid.cells), -1, np.int32)
            return Segmentation(
                None, (), np.full(point_count, -1, np.int32), np.zeros(point_count, np.float32), cell_labels
            )
        columns = self.info.part_columns[category]
        logits = output.point_logits[:, columns].T.copy()  # reductions over a short last axis are slow
        confidence = _compute_softmax(logits / self.info.part_temperature).max(0)
        is_present = grid.point_cells >= 0
        labels = np.where(is_present, logits.argmax(0), -1).astype(np.int32)
        cell_labels = output.cell_logits[:, columns].argmax(1).astype(np.int32)
        return Segmentation(category, self.info.parts[category], labels, confidence * is_present, cell_labels)


def voxelize_poses(poses: Sequence[PreprocessedPoints], settings: Settings) -> list[Grid]:
    """The network's input grid for each pose. `settings` must have the model's defaults filled in."""
    assert settings.grid and settings.k and settings.sampler
    clouds, normals = [pose.points for pose in poses], [pose.normals for pose in poses]
    return voxelize_clouds(clouds, settings.grid, settings.k, settings.sampler, settings.seed, normals)


def _compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Softmax over the first axis."""
    exponentials = np.exp(logits - logits.max(0))
    return exponentials / exponentials.sum(0)
