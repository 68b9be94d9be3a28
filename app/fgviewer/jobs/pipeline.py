"""From a pane to its result, through the same calls as the command line, recomputing only what changed."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fgcore.analysis.corruptions import corrupt_shape
from fgcore.analysis.policies import resolve_category
from fgcore.errors import InputError
from fgcore.inference.errors import ModelError
from fgcore.model_info import ModelInfo
from fgcore.settings import Settings
from fgcore.shape import Shape
from fgcore.system.allocator import release_freed_memory
from fgviewer.jobs.cache import LruCache
from fgviewer.jobs.color_modes import ColorMode
from fgviewer.jobs.pane_data import PaneData
from fgviewer.jobs.render_data import build_render_data, compute_cell_edges
from fgviewer.jobs.resource_cache import CACHED_POINTS, LoadedShape, ResourceCache
from fgviewer.jobs.result import PaneResult
from fgviewer.jobs.surface import Surface
from fgviewer.state.view import Box, Pane

if TYPE_CHECKING:
    from fgcore.datasets.part_edits import PartEdit
    from fgcore.inference.model import Model
    from fgcore.inference.prediction import Prediction
    from fgcore.preprocessing.grid import Grid
    from fgcore.preprocessing.pipeline import PreprocessedPoints

WARM_UP_POINT_COUNT = 256


@dataclass(frozen=True, eq=False)
class TimedPrediction:
    prediction: Prediction
    seconds: float

    @cached_property
    def edges(self) -> np.ndarray:
        return compute_cell_edges(self.prediction.grid.cells, self.prediction.grid.size)


@dataclass(frozen=True, eq=False)
class NetworkInput:
    shape: Shape
    key: tuple[Any, ...]  # identifies the coordinates of `shape`; its labels do not affect a prediction
    settings: Settings
    true_category: str | None
    requested_category: str | None
    erased: tuple[Box, ...]


class Pipeline:
    def __init__(self, resources: ResourceCache, color_modes: Mapping[str, ColorMode]) -> None:
        self._resources = resources
        self._color_modes = color_modes
        self._corrupted: LruCache[Surface] = LruCache(4, CACHED_POINTS, lambda s: len(s.shape.points))
        self._poses: LruCache[PreprocessedPoints] = LruCache(4, CACHED_POINTS, lambda pose: len(pose.points))
        self._warmed_up_fingerprints: set[str] = set()
        self.predictions: LruCache[TimedPrediction] = LruCache(
            12, CACHED_POINTS, lambda timed: len(timed.prediction.grid.points)
        )

    def compute(self, pane: Pane, loaded: LoadedShape, return_features: bool = False) -> PaneResult:
        """Predict and color. With `return_features`, a built-in model's `prediction.features` is filled."""
        mode = self._color_modes.get(pane.color, self._color_modes["plain"])
        needs_parts = pane.needs_parts or mode.parts or pane.part_edit is not None
        data, edges = self._compute_data(pane, loaded, needs_parts, return_features or mode.features)
        try:
            coloring, problem = mode.compute(data), ""
        except InputError as error:
            coloring, problem = None, str(error)
        return PaneResult.from_data(data, coloring, problem, build_render_data(data, coloring, edges))

    def _compute_data(
        self, pane: Pane, loaded: LoadedShape, needs_parts: bool, return_features: bool
    ) -> tuple[PaneData, np.ndarray]:
        """The pane's data, and the outlines of its cells."""
        from fgviewer.jobs.part_scores import score_parts

        assert pane.source is not None
        model = displayed_model = self._resources.get_model(pane.model)
        settings = displayed_settings = pane.effective_settings
        if needs_parts and not model.info.parts:
            displayed_model = self._resources.get_model(pane.parts_model)
            if not displayed_model.info.parts:
                raise InputError(f"{pane.parts_model}: this model predicts classes, not parts")
            # The user's settings apply to both models; unset ones take each model's own default.
            if displayed_model.info.has_fixed_grid:
                displayed_settings = replace(settings, grid=None, k=None)
        edit = None
        if displayed_model.info.parts:
            edit = pane.part_edit or self._resources.load_part_edit(pane.source)
        surface, shape, key = self._build_shape(
            pane, loaded, edit, displayed_model.info.resolve(displayed_settings)
        )
        true_category = edit.category if edit else pane.source.truth
        network_input = NetworkInput(shape, key, settings, true_category, pane.category, pane.erased)
        branch_keys = _find_branch_keys(model, settings, pane.disabled_branch)
        unerased, timed = self._predict(model, network_input, branch_keys, return_features)
        displayed = timed
        if displayed_model is not model:
            displayed = self._predict(displayed_model, replace(network_input, settings=displayed_settings))[1]
        data = PaneData(
            pane,
            loaded.shape,
            shape,
            surface,
            edit.part_names if edit else loaded.true_parts,
            model.info,
            displayed.prediction.settings,
            displayed.prediction.prepared,
            displayed.prediction.grid,
            model=model,
            prediction=timed.prediction,
            unerased_prediction=unerased.prediction,
            part_prediction=displayed.prediction if displayed_model.info.parts else None,
            seconds=displayed.seconds,
            disabled_branches=branch_keys,
            device_name=_get_device_name(displayed_model),
        )
        if data.segmentation is not None:
            scores = score_parts(
                data.segmentation, data.grid, shape.labels, data.true_parts, data.input_rows, true_category
            )
            data = replace(data, scores=scores)
        return data, displayed.edges

    def _build_shape(
        self, pane: Pane, loaded: LoadedShape, edit: PartEdit | None, settings: Settings
    ) -> tuple[Surface, Shape, tuple[Any, ...]]:
        """Apply the mask, the label edit and the corruption. Also returns `NetworkInput.key`."""
        assert pane.source is not None
        surface = self._resources.get_masked_surface(pane.source, loaded, pane.mask)
        shape = edit.apply(surface.shape) if edit else surface.shape
        key: tuple[Any, ...] = pane.source, loaded.stamp, pane.mask
        if (corruption := pane.corruption) is None or not corruption.severity:
            return surface, shape, key
        key = *key, corruption, replace(settings, grid=None, k=None)
        surface = self._corrupted.get(
            (key, edit), lambda: Surface.from_shape(corrupt_shape(shape, corruption, settings))
        )
        return surface, surface.shape, key

    def _predict(
        self,
        model: Model,
        network_input: NetworkInput,
        branch_keys: tuple[str, ...] = (),
        return_features: bool = False,
    ) -> tuple[TimedPrediction, TimedPrediction]:
        """The predictions without and with the erased cells and the disabled branch. Both have one pose."""
        info, shape, erased = model.info, network_input.shape, network_input.erased
        category = resolve_category(
            info, network_input.true_category, shape.labels is not None, network_input.requested_category
        )
        settings = info.resolve(network_input.settings)
        options: dict[str, Any] = {"return_features": True} if return_features and info.uses_grid else {}
        model_key = *network_input.key, model.fingerprint
        key = *model_key, settings, bool(options)

        def predict_unmodified() -> TimedPrediction:
            automatic = self.predictions.peek((*key, None))
            if automatic and automatic.prediction.parts and automatic.prediction.parts.category == category:
                return automatic  # the first label edit makes the predicted category the true one
            self._warm_up(model, shape, settings)
            point_count = min(settings.points or 0, len(shape.points))
            if point_count > CACHED_POINTS:  # memory for the displayed prediction and this one only
                self.predictions.clear()
            release_freed_memory(point_count)
            start = time.perf_counter()
            pose_key = *model_key, replace(settings, grid=None, k=None)
            pose = self._poses.get(pose_key, lambda: model.preprocess_shape(shape, settings))
            (prediction,) = model.predict_preprocessed([pose], settings, [category], **options)
            seconds = time.perf_counter() - start
            release_freed_memory(point_count)
            return TimedPrediction(prediction, seconds)

        def predict_modified() -> TimedPrediction:
            start, before = time.perf_counter(), unmodified.prediction
            grid = _erase_cells(before.grid, erased)
            ablation = {"disabled_branches": branch_keys} if branch_keys else {}
            (after,) = model.predict_grids(
                [before.prepared], [grid], before.settings, [category], **options, **ablation
            )
            return TimedPrediction(after, time.perf_counter() - start)

        try:
            unmodified = self.predictions.get((*key, category), predict_unmodified)
        except InputError as error:
            if (
                category is None and not info.predicts_category
            ):  # stay on the shape, so that one can be chosen
                raise ModelError(str(error)) from error
            raise
        if not erased and not branch_keys:
            return unmodified, unmodified
        return unmodified, self.predictions.get((*key, category, erased, branch_keys), predict_modified)

    def _warm_up(self, model: Model, shape: Shape, settings: Settings) -> None:
        """A model's first call loads kernels, which must not count as its latency."""
        if model.info.uses_grid and model.fingerprint not in self._warmed_up_fingerprints:
            self._warmed_up_fingerprints.add(model.fingerprint)
            model.predict(shape, replace(settings, points=WARM_UP_POINT_COUNT))


def _get_device_name(model: Model) -> str:
    device = getattr(model, "device", None)
    return "" if device is None else device.type.upper()


def _erase_cells(grid: Grid, boxes: tuple[Box, ...]) -> Grid:
    if not boxes:
        return grid
    centers = (grid.cells + 0.5) / grid.size
    is_erased = np.any([box.contains(centers) for box in boxes], axis=0)
    if is_erased.all():
        raise InputError("That would erase every cell. Leave some outside the box.")
    return grid.remove_cells(is_erased)


def _find_branch_keys(model: Model, settings: Settings, branch: tuple[str, int] | None) -> tuple[str, ...]:
    """The feature key of a (branch, stage) at this G; none if the network does not run that stage."""
    if branch is None or not isinstance(model.info, ModelInfo):
        return ()
    from fgcore.network.stages import list_blocks

    blocks = list_blocks(model.info, settings.grid or model.info.grid)
    return tuple(block.key for block in blocks if (block.branch, block.stage) == branch and block.can_disable)
