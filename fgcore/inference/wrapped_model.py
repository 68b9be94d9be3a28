"""A user's point-cloud network behind the `Model` interface."""

import copy
import hashlib
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from fgcore.errors import InputError
from fgcore.inference import torch_inspection
from fgcore.inference.errors import ModelError
from fgcore.inference.grid_model import GridModel, load_grid_model
from fgcore.inference.input_format import InputFormat, NetworkPose
from fgcore.inference.output_format import build_segmentation, compute_category_logits, convert_scores
from fgcore.inference.prediction import Prediction
from fgcore.inference.shipped_models import find_shipped_model
from fgcore.inference.torch_adapter import TorchAdapter
from fgcore.model_description import ModelDescription
from fgcore.names import find_name, normalize_name
from fgcore.preprocessing.grid import Grid, voxelize_normalized_points
from fgcore.preprocessing.pipeline import PreprocessedPoints, as_shape, preprocess_shape
from fgcore.settings import POINTS_RANGE, Settings, check_range
from fgcore.shape import Shape

OCCLUSION_GRID = 16
# Neighbor search takes memory quadratic in the point count, so a larger setting is lowered to this.
MAX_POINTS = 8192


def wrap_model(
    network: Callable[..., Any],
    classes: Iterable[str],
    *,
    points: int = 1024,
    up: str = "z",
    normalize: str = "sphere",
    channels_first: bool = False,
    normals: bool = False,
    parts: Mapping[str, Sequence[str]] | None = None,
    embedding_layer: str | None = None,
    batch_size: int | None = None,
    device: str | None = None,
    name: str | None = None,
) -> WrappedModel:
    """Make a `Model` of a PyTorch module or any other callable.

    Args:
        network: Maps a float32 tensor (B, N, 3) to logits, log-probabilities or probabilities (B, C), or to
            a tuple that starts with them. A part network returns (B, N, P) or (B, P, N); if it requires a
            second argument, that is the one-hot category (B, C).
        classes: Class names in output order; for a part network, categories in one-hot order.
        points: N. A cloud with fewer points is padded by repeating them.
        up: The up axis of the training data. A Z-up shape reaches a Y-up network as (x, z, -y).
        normalize: `sphere` subtracts the mean and divides by the largest radius; `box` centers the bounding
            box and scales its longest side to [-1, 1]; `none` keeps the file's origin and unit.
        channels_first: Pass (B, 3, N).
        normals: Append unit normals, which makes six channels.
        parts: For a part network, each category's part names, all in output order.
        embedding_layer: The submodule whose output is the embedding. Default: the last linear layer's input.
        batch_size: Clouds in one call. Default: chosen for the device.
        device: Move the network to `auto`, `cpu`, `cuda` or `mps`. Default: leave it where it is.
        name: Shown in the window and in reports.
    """
    if not callable(network):
        raise InputError(f"network must be a module or a function, not {type(network).__name__}")
    check_range("points", points, POINTS_RANGE)
    if batch_size is not None:
        check_range("batch_size", batch_size, (1, 65_536))
    class_names = _check_names("classes", classes)
    part_names = {key: _check_names(f"parts[{key!r}]", names) for key, names in (parts or {}).items()}
    if unlisted := [category for category in part_names if category not in class_names]:
        raise InputError(f"parts has the category {unlisted[0]!r}, which is not in classes")
    network = torch_inspection.unwrap_parallel(network)
    takes_category = torch_inspection.count_required_arguments(network) > 1
    if takes_category and not part_names:
        raise InputError(
            "network requires a second argument; for a part network that takes a one-hot category, pass parts"
        )
    info = WrappedModelInfo(
        classes=tuple(part_names) or class_names,
        parts=part_names,
        grid=OCCLUSION_GRID,
        k=1,
        points=points,
        points_range=(points, points),
        home_up=up,
        one_hot_categories=class_names if takes_category else (),
    )
    input_format = InputFormat(up, normalize, normals)
    adapter = TorchAdapter(network, channels_first, embedding_layer, batch_size)
    if device is not None:
        adapter.move_to_device(device)
    configuration = ascii((info, input_format, channels_first, embedding_layer, batch_size))
    return WrappedModel(adapter, info, input_format, configuration, name, has_explicit_device=bool(device))


@dataclass(frozen=True, kw_only=True)
class WrappedModelInfo(ModelDescription):
    one_hot_categories: tuple[str, ...] = ()  # empty unless the network takes the category as an input
    has_tracked_source: bool = False

    @property
    def requires_aligned_input(self) -> bool:
        return True

    @property
    def uses_grid(self) -> bool:
        return False

    @property
    def predicts_category(self) -> bool:
        return not self.one_hot_categories

    @property
    def cacheable(self) -> bool:
        return self.has_tracked_source

    def resolve(self, settings: Settings) -> Settings:
        """Fill in the defaults. K and the sampler have no effect, so they always take theirs."""
        points = min(settings.points or self.points, max(self.points, MAX_POINTS))
        grid = settings.grid or self.grid
        return replace(settings, grid=grid, k=self.k, sampler=self.sampler, points=points)


class WrappedModel:
    """See `wrap_model` and `Model`. The grid only groups points: removing a cell removes its points."""

    def __init__(
        self,
        adapter: TorchAdapter,
        info: WrappedModelInfo,
        input_format: InputFormat,
        configuration: str,
        name: str | None,
        has_explicit_device: bool,
    ) -> None:
        self.info, self.notices = info, adapter.notices
        self.name = name or type(next(iter(adapter.modules), adapter.network)).__name__
        self._adapter, self._input_format, self._configuration = adapter, input_format, configuration
        self._has_explicit_name, self._has_explicit_device = bool(name), has_explicit_device
        self._instance_token = secrets.token_hex(16)
        self._source_fingerprint: str | None = None

    def __repr__(self) -> str:
        kind = f"{self.info.part_count} parts" if self.info.parts else f"{len(self.info.classes)} classes"
        return f"WrappedModel({self.name!r}, {kind}, {self.info.points} points, up {self.info.home_up})"

    @property
    def network(self) -> Callable[..., Any]:
        return self._adapter.network

    @property
    def device(self) -> torch.device:
        return self._adapter.device

    @property
    def fingerprint(self) -> str:
        """Of the files and weights if loaded by name; otherwise of this object and its present weights."""
        if self._source_fingerprint is not None:
            return self._source_fingerprint
        state = self._instance_token + torch_inspection.summarize_weights(self._adapter.modules)
        return hashlib.sha256(state.encode()).hexdigest()

    def with_source(self, default_name: str, source_digest: str, device: str) -> WrappedModel:
        """Return this model as loaded from files with the hash `source_digest`, on `device`."""
        model = copy.copy(self)
        model.name = self.name if self._has_explicit_name else default_name
        if device != "auto" or not self._has_explicit_device:
            self._adapter.move_to_device(device)
        torch_inspection.set_eval_mode(self._adapter.modules)  # permanently: nothing else uses the network
        # Without a module the weights cannot be inspected, so equal files do not prove equal results.
        if modules := self._adapter.modules:
            state = source_digest + self._configuration + torch_inspection.hash_modules(modules)
            model._source_fingerprint = hashlib.sha256(state.encode()).hexdigest()
            model.info = replace(self.info, has_tracked_source=True)
        return model

    def predict(
        self,
        shape: Shape | np.ndarray,
        settings: Settings | None = None,
        *,
        category: str | None = None,
        **overrides: Any,
    ) -> Prediction:
        if overrides.pop("return_features", False):
            raise InputError(f"{self.name}: return_features applies only to fused-feature grid networks")
        settings = replace(settings or Settings(), **overrides)
        return self.predict_many([shape], settings, categories=[category])[0]

    def predict_many(
        self,
        shapes: Sequence[Shape | np.ndarray],
        settings: Settings | None = None,
        *,
        categories: Sequence[str | None] | None = None,
    ) -> list[Prediction]:
        return self.predict_preprocessed(
            [self.preprocess_shape(s, settings) for s in shapes], settings, categories
        )

    def preprocess_shape(
        self, shape: Shape | np.ndarray, settings: Settings | None = None
    ) -> PreprocessedPoints:
        shape, settings = as_shape(shape), self.info.resolve(settings or Settings())
        up = self._choose_up_axis(shape, settings.seed) if settings.up == "auto" else settings.up
        pose = preprocess_shape(shape, replace(settings, up=up, heading=settings.heading or 0.0))
        return self._input_format.convert_pose(shape, pose, settings.seed)

    def predict_preprocessed(
        self,
        poses: Sequence[PreprocessedPoints],
        settings: Settings | None = None,
        categories: Sequence[str | None] | None = None,
    ) -> list[Prediction]:
        settings = self.info.resolve(settings or Settings())
        assert settings.grid and settings.k
        grids = [voxelize_normalized_points(pose.points, settings.grid, settings.k) for pose in poses]
        return self.predict_grids(poses, grids, settings, categories)

    def predict_grids(
        self,
        prepared: Sequence[PreprocessedPoints],
        grids: Sequence[Grid],
        settings: Settings,
        categories: Sequence[str | None] | None = None,
    ) -> list[Prediction]:
        settings = self.info.resolve(settings)
        categories = [
            self._choose_category(pose, category)
            for pose, category in zip(prepared, categories or [None] * len(grids), strict=True)
        ]
        poses = [pose for pose in prepared if isinstance(pose, NetworkPose)]
        if len(poses) < len(prepared):
            raise InputError(f"{self.name}: the points were not prepared by this model's preprocess_shape")
        clouds = [self._build_cloud(pose, grid, settings) for pose, grid in zip(poses, grids, strict=True)]
        outputs = self._run_network(clouds, categories, [pose.seed for pose in poses])
        return [
            self._build_prediction(pose, grid, settings, category, *output)
            for pose, grid, category, output in zip(prepared, grids, categories, outputs, strict=True)
        ]

    @cached_property
    def _reference_model(self) -> GridModel | None:
        """A shipped model with all of this model's classes, which can infer up axes and categories."""
        name = find_shipped_model(self.info.classes, prefer_parts=bool(self.info.parts))
        return None if name is None else load_grid_model(name, "cpu")

    def _choose_up_axis(self, shape: Shape, seed: int) -> str:
        """Without better evidence, files are taken to be stored as the network's training data was."""
        if self._reference_model is not None:
            prediction = self._reference_model.predict(shape, seed=seed)
            if prediction.label is not None:
                return prediction.prepared.up
        return shape.up or self.info.home_up

    def _choose_category(self, pose: PreprocessedPoints, category: str | None) -> str | None:
        info = self.info
        if category is not None or info.predicts_category:
            return info.resolve_category(category)
        if len(info.classes) == 1:
            return info.classes[0]
        if self._reference_model is None:
            categories = ", ".join(info.classes)
            raise InputError(f"{self.name} takes the category as an input; choose one of {categories}")
        probabilities = self._reference_model.predict(pose.points, up="z").probabilities
        return max(info.classes, key=lambda name: probabilities[find_name(name, probabilities) or name])

    def _build_cloud(self, pose: NetworkPose, grid: Grid, settings: Settings) -> np.ndarray:
        """The points of the remaining cells, repeated in order up to the network's point count."""
        if not len(cloud := pose.network_input[grid.point_cells >= 0]):
            raise InputError(f"{self.name}: every cell was removed, so no points remain")
        point_count = max(len(pose.points), min(settings.points or 0, self.info.points))
        return cloud[np.arange(point_count) % len(cloud)]

    def _run_network(
        self, clouds: Sequence[np.ndarray], categories: Sequence[str | None], seeds: Sequence[int]
    ) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """Each cloud's logits, (C,) or (N, P), and its embedding."""
        indices_by_size: dict[int, list[int]] = defaultdict(list)
        for index, cloud in enumerate(clouds):
            indices_by_size[len(cloud)].append(index)
        outputs = {}
        for point_count, pending in indices_by_size.items():
            while pending:
                batch_size = self._adapter.get_batch_size(point_count)
                batch, pending = pending[:batch_size], pending[batch_size:]
                one_hot = None
                if names := self.info.one_hot_categories:
                    one_hot = np.array([[name == categories[i] for name in names] for i in batch], np.float32)
                try:
                    stacked = np.stack([clouds[index] for index in batch])
                    scores, embeddings = self._adapter.run_batch(stacked, one_hot, seeds[batch[0]])
                    logits = convert_scores(self.info, scores, len(batch), point_count)
                except ModelError as error:
                    raise ModelError(f"{self.name}: {error}") from error
                for row, index in enumerate(batch):
                    outputs[index] = logits[row], None if embeddings is None else embeddings[row]
        return [outputs[index] for index in range(len(clouds))]

    def _build_prediction(
        self,
        pose: PreprocessedPoints,
        grid: Grid,
        settings: Settings,
        category: str | None,
        logits: np.ndarray,
        embedding: np.ndarray | None,
    ) -> Prediction:
        classes, segmentation = self.info.classes, None
        if self.info.parts:
            point_logits = logits[: np.count_nonzero(grid.point_cells >= 0)]
            logits = compute_category_logits(self.info, point_logits, category)
            segmentation = build_segmentation(
                self.info, grid, point_logits, category or classes[logits.argmax()]
            )
        logits = logits.astype(np.float64)
        if embedding is None:
            embedding = (logits - logits.mean()).astype(np.float32)
        return Prediction(
            label=classes[logits.argmax()],
            probabilities=dict(zip(classes, softmax(logits).tolist(), strict=True)),
            logits=logits,
            embedding=np.nan_to_num(embedding, posinf=0, neginf=0),
            settings=settings if settings.up == pose.up else replace(settings, up=pose.up),
            prepared=pose,
            grid=grid,
            parts=segmentation,
        )


def _check_names(parameter: str, names: Iterable[str]) -> tuple[str, ...]:
    if isinstance(names, str | set | frozenset) or not isinstance(names, Iterable):
        raise InputError(f"{parameter} must be a list of names in the network's order, not {names!r}")
    checked = tuple(str(name).strip() for name in names)
    if not checked or not all(checked) or len(set(map(normalize_name, checked))) < len(checked):
        raise InputError(f"{parameter} must hold distinct, non-empty names, not {list(checked)}")
    return checked
