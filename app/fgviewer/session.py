"""The viewer without its window: the user's commands, on top of the scheduler that computes results."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtCore import Signal

from fgcore.errors import InputError
from fgcore.settings import K_RANGE
from fgcore.shape import Shape
from fgviewer.jobs.color_modes import ColorMode
from fgviewer.jobs.coloring import Coloring
from fgviewer.jobs.pane_data import PaneData
from fgviewer.jobs.scheduler import ResultScheduler
from fgviewer.state.view import Box, Mask, Pane, Source, apply_model

if TYPE_CHECKING:
    from fgcore.inference.model import Model

OPEN_DATASET_JOB = "data set"  # a job key: whatever is opened later replaces that job


class Session(ResultScheduler):
    color_modes_changed = Signal()

    def load_model(self, name: str) -> Model:
        return self.resources.get_model(str(name))

    def get_model_stamp(self, name: str) -> int:
        return self.resources.get_model_stamp(name)

    def load_shape(self, source: Source) -> Shape:
        return self.resources.load_shape(source).shape

    def add_color_mode(
        self,
        key: str,
        title: str,
        compute: Callable[[PaneData], Coloring | None],
        listed: bool = True,
        parts: bool = False,
        features: bool = False,
    ) -> None:
        self.color_modes[key] = ColorMode(title, compute, listed, parts, features)
        self.color_modes_changed.emit()

    def set_color(self, key: str) -> None:
        self.store.change_pane("Change colours", color=key, color_args=(), isolate=None)

    def open(self, source: Source, index: int | None = None, **fields: Any) -> None:
        """Show a shape in pane `index` with the current settings; by default in all panes on that shape."""
        state = self.store.state
        replaced = state.panes[state.active if index is None else index].source
        panes = tuple(
            replace(pane.with_source(source), **fields)
            if (pane.source == replaced if index is None else pane_index == index)
            else pane
            for pane_index, pane in enumerate(state.panes)
        )
        self.store.change(
            f"Open {source.title}", panes=panes, cell=state.cell if source == replaced else None
        )

    def set_playlist(self, sources: Sequence[Source]) -> None:
        self._playlist.sources = sources

    def step(self, direction: int) -> None:
        self._playlist.direction = direction
        if (source := self._playlist.find_next(self.store.state.pane.source)) is not None:
            self.open(source)

    def set_model(self, name: str) -> None:
        """Use a model that the user has chosen, which allows its Python file to run."""
        if (pane := self._apply_model(self.store.state.pane, name)) is not None:
            self.store.set("Change model", self.store.state.with_pane(self.store.state.active, pane))
            self._refresh_if_models_changed()

    def reload_model(self) -> None:
        """Load the models again, for a change that their stamps do not cover."""
        self.resources.clear_models()
        self.pipeline.predictions.clear()
        self.refresh()

    def reload_part_edits(self) -> None:
        """Show the stored part labels, after they were changed other than through a pane's `part_edit`."""
        self.resources.clear_part_edits()
        self.store.change(None, panes=tuple(replace(pane, part_edit=None) for pane in self.store.state.panes))
        self.refresh()

    def apply_paper_k(self) -> None:
        """Set K by the paper's rule: the number of points divided by the number of occupied cells."""
        result = self.result
        if (
            result is not None
            and result.uses_grid
            and len(result.grid.cells)
            and not result.info.has_fixed_grid
        ):
            k = int(np.clip(round(float(result.grid.counts.mean())), *K_RANGE))
            self.store.change_settings("Change K", k=k)

    def keep_points(self, keep: np.ndarray, label: str, **fields: Any) -> None:
        """Restrict the active pane's shape to the points of `result.shape` where `keep` is true."""
        result, pane = self.result, self.store.state.pane
        if result is None or (result.pane.source, result.pane.mask) != (pane.source, pane.mask):
            self.failed.emit(f"{label}: the shape changed meanwhile, so nothing was done.")
            return
        if pane.mask is not None:
            combined = pane.mask.to_array()
            combined[np.flatnonzero(combined)] = keep
            keep = combined
        self.store.change_pane(label, **{"mask": Mask.from_array(keep), "erased": (), **fields})

    def erase(self, box: Box) -> None:
        self.store.change_pane("Erase cells", erased=(*self.store.state.pane.erased, box))

    def compare(self, **fields: Any) -> None:
        """Split the view: the second pane is the first with these fields changed."""
        first = self.store.state.panes[0]
        second = first.with_source(fields["source"]) if "source" in fields else first
        with_chosen_model = self._apply_model(second, fields.pop("model")) if "model" in fields else second
        if with_chosen_model is not None:
            self.store.change("Compare", panes=(first, replace(with_chosen_model, **fields)))

    def close_comparison(self) -> None:
        self.store.change("Close comparison", panes=self.store.state.panes[:1], active=0)

    def _apply_model(self, pane: Pane, name: str) -> Pane | None:
        try:
            pane = apply_model(pane, str(name))
        except (InputError, OSError) as error:
            self.failed.emit(str(error))
            return None
        self.resources.allow_model(pane.model)
        return pane
