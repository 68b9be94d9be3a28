"""Shapes, their stored label edits, and models: loaded once and shared between threads."""

import threading
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fgcore.errors import InputError
from fgcore.inference.errors import ModelError
from fgcore.inference.model_names import get_model_stamp, is_python_model, split_python_model
from fgcore.shape import Shape
from fgcore.system.allocator import LARGE_POINT_COUNT, release_freed_memory
from fgviewer.jobs.cache import LruCache, WeakLruCache
from fgviewer.jobs.surface import Surface
from fgviewer.state.models import LIVE_PREFIX, is_live_model
from fgviewer.state.view import Mask, Source, get_file_stamp

if TYPE_CHECKING:
    from fgcore.datasets import Dataset
    from fgcore.datasets.part_edits import PartEdit
    from fgcore.inference.model import Model

CACHED_POINTS = LARGE_POINT_COUNT
DIGEST_CHUNK_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class LoadedShape:
    surface: Surface
    true_parts: tuple[str, ...] = ()
    stamp: int = 0  # of the file when it was read

    @property
    def shape(self) -> Shape:
        return self.surface.shape

    @cached_property
    def points_digest(self) -> str:
        """A checksum of the coordinates in order, independent of their dtype."""
        points, checksum = self.shape.points, 0
        for start in range(0, len(points), DIGEST_CHUNK_ROWS):
            chunk = np.ascontiguousarray(points[start : start + DIGEST_CHUNK_ROWS], "<f8")
            checksum = zlib.crc32(chunk.data, checksum)
        return f"crc32:{checksum:08x}"


class ResourceCache:
    def __init__(self, device: str) -> None:
        self.device = device
        self._shapes = WeakLruCache[LoadedShape](8, CACHED_POINTS, lambda loaded: len(loaded.shape.points))
        self._masked = WeakLruCache[Surface](4, CACHED_POINTS, lambda surface: len(surface.shape.points))
        self._datasets: LruCache[Dataset] = LruCache(2, 0, lambda dataset: 0)
        self._part_edits: dict[Source, PartEdit | None] = {}
        self._models: LruCache[Model] = LruCache(5, 0, lambda model: 0)
        self._live_models: dict[str, Model] = {}
        self._live_fingerprints: dict[str, str] = {}
        self._allowed_files: set[Path] = set()
        self._reload_count = 0
        self._model_lock = threading.Lock()

    def get_cached_shape(self, source: Source) -> LoadedShape | None:
        """The shape if it is in memory; never reads a file."""
        return self._shapes.peek(source)

    def load_shape(self, source: Source) -> LoadedShape:
        return self._shapes.get(source, lambda: self._read_shape(source))

    def get_masked_surface(self, source: Source, loaded: LoadedShape, mask: Mask | None) -> Surface:
        if mask is None:
            return loaded.surface
        point_count = len(loaded.shape.points)
        if mask.count != point_count:
            raise InputError(f"{source.path}: edited with {mask.count:,} points, but now has {point_count:,}")
        if loaded.stamp != source.stamp:
            raise InputError(f"{source.path}: the file has changed since it was edited; open it again")

        def apply_mask() -> Surface:
            release_freed_memory(point_count)
            keep = mask.to_array()
            if not keep.any():
                raise InputError(f"{source.title}: the mask keeps none of the {point_count:,} points")
            loaded.points_digest  # noqa: B018 - computed here so that saving a workspace does not block
            return Surface.from_shape(replace(loaded.shape, colors=None, normals=None).subset(keep))

        return self._masked.get((source, mask), apply_mask)

    def load_part_edit(self, source: Source) -> PartEdit | None:
        """The edited part labels that are stored for `source`, if any."""
        from fgcore.datasets.correction_store import CorrectionStore

        # A local reference: a value read before `clear_part_edits` must not enter the new dictionary.
        part_edits = self._part_edits
        if source.shape is None and source not in part_edits:
            if source.dataset is None:
                part_edits[source] = CorrectionStore.for_file(source.path).read_part_edit(source.path.name)
            else:
                part_edits[source] = CorrectionStore(self._open_dataset(source)).read_part_edit(source.name)
        return part_edits.get(source)

    def clear_part_edits(self) -> None:
        self._part_edits = {}

    def register_model(self, model: Model) -> str:
        """Make a model object available to panes, and return the name that they use for it."""
        name = LIVE_PREFIX + model.name
        self._live_models[name] = model
        self.read_live_fingerprints()
        return name

    def read_live_fingerprints(self) -> None:
        """Update the stamps of the model objects. This reads their weights, so prefer a worker thread."""
        self._live_fingerprints = {name: model.fingerprint for name, model in self._live_models.items()}

    def allow_model(self, name: str) -> None:
        """Record that the user has named or confirmed this model, so that its Python file may be run."""
        if is_python_model(name):
            self._allowed_files.add(split_python_model(name)[0].resolve())

    def is_model_allowed(self, name: str) -> bool:
        return not is_python_model(name) or split_python_model(name)[0].resolve() in self._allowed_files

    def get_model_stamp(self, name: str) -> int:
        """A value that changes with the model's code or weights. Reads no file content."""
        if name in self._live_models:
            return hash((self._live_fingerprints[name], self._reload_count))
        return hash((get_model_stamp(name), self._reload_count if is_python_model(name) else 0))

    def get_cached_model(self, name: str) -> Model | None:
        return self._live_models.get(name) or self._models.peek((name, get_model_stamp(name)))

    def get_model(self, name: str) -> Model:
        """Load the model, or return it from the cache if it is unchanged. Call on a worker thread."""
        from fgcore.inference.model import load_model

        if is_live_model(name):
            if name not in self._live_models:
                raise InputError(f"{name}: this model object was not passed to fgviewer.show")
            return self._live_models[name]
        if not self.is_model_allowed(name):
            raise InputError(f"{name}: Python code runs only if you choose it, under Model > Use")
        key = name, get_model_stamp(name)
        if (model := self._models.peek(key)) is not None:
            return model
        with self._model_lock:
            try:
                return self._models.get(key, lambda: load_model(name, self.device))
            except InputError as error:
                if is_python_model(name):  # such as a syntax error, which the user fixes by editing the file
                    raise ModelError(str(error)) from error
                raise

    def clear_models(self) -> None:
        self._reload_count += 1
        self._models.clear()

    def get_notices(self) -> list[str]:
        models = [*self._models.values(), *self._live_models.values()]
        return list(dict.fromkeys(notice for model in models for notice in model.notices))

    def _open_dataset(self, source: Source) -> Dataset:
        from fgcore.datasets import open_dataset

        if source.owner is not None:
            return source.owner
        from fgcore.datasets.selector_files import find_variant_path

        assert source.dataset is not None
        path = find_variant_path(source.dataset, source.path)
        return self._datasets.get(path, lambda: open_dataset(path))

    def _read_shape(self, source: Source) -> LoadedShape:
        from fgcore.formats import load

        if source.shape is not None:
            return LoadedShape(Surface.from_shape(source.shape), source.shape.label_names)
        stamp = get_file_stamp(source.path)
        if source.dataset is None:
            shape = load(source.path, source.columns)
            return LoadedShape(Surface.from_shape(shape), shape.label_names, stamp)
        dataset = self._open_dataset(source)
        if (sample := source.sample or dataset.by_name.get(source.name)) is None:
            raise InputError(f"{source.dataset}: no sample is named {source.name!r}")
        shape = dataset.load(sample)
        true_parts = () if shape.labels is None else dataset.parts.get(sample.truth, ())
        return LoadedShape(Surface.from_shape(shape), true_parts, stamp)
