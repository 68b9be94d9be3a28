"""The color mode that draws one block's cells, colored by their activations."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fgcore.errors import InputError
from fgcore.model_info import ModelInfo
from fgviewer.jobs.cache import LruCache
from fgviewer.jobs.coloring import CellGrid, Coloring, Ramp
from fgviewer.jobs.pane_data import PaneData
from fgviewer.network.activations import PrincipalColors, compute_strength, get_occupied_features
from fgviewer.network.selection import NOT_APPLICABLE, FeatureSelection, format_block_title, list_pane_blocks

if TYPE_CHECKING:
    from fgcore.network.stages import Block

FINEST_STAGE_GRID = 64


class FeatureColorMode:
    def __init__(self) -> None:
        self._principal_colors: LruCache[PrincipalColors] = LruCache(32, 0, lambda colors: 0)

    def __call__(self, data: PaneData) -> Coloring:
        if data.prediction is None or not (blocks := list_pane_blocks(data)):
            raise InputError(NOT_APPLICABLE)
        selection = FeatureSelection.from_pane(data.pane) or FeatureSelection()
        block = selection.find_block(blocks)
        cells, activations = get_occupied_features(data.prediction, block)
        grid = CellGrid(data.prediction.grid.size / block.stride, cells)
        title = format_block_title(block)
        if selection.view == "pca":
            colors = self._get_principal_colors(data, block)
            note = f"RGB: {colors.explained_variance:.0%} of the variance"
            values = colors.to_colors(activations)
            return Coloring(f"{title}: principal components", None, values, grid=grid, solid=True, note=note)
        if selection.view == "channel":
            channel = selection.get_channel(block)
            values, title = activations[:, channel], f"{title}: channel {channel}"
            scale = Ramp(min(float(values.min()), 0), max(float(values.max()), 1e-6))
            # Cube size follows the value, which uncovers the few cells where a channel is active.
            return Coloring(
                title, scale, values, grid=grid, note="" if np.any(values) else "Zero in every cell"
            )
        values = compute_strength(activations)
        scale = Ramp(float(values.min()), float(values.max()))
        return Coloring(f"{title}: activation norm", scale, values, grid=grid, solid=True)

    def _get_principal_colors(self, data: PaneData, block: Block) -> PrincipalColors:
        """Fitted to this shape at the model's default settings, so that no slider changes the colors."""
        from fgcore.network.stages import list_blocks

        model, info, pane = data.model, data.info, data.pane
        assert model is not None and isinstance(info, ModelInfo)
        grid_size, reference_block = next(
            (size, candidate)
            for size in (info.grid, max(FINEST_STAGE_GRID >> block.stage, info.grid))
            for candidate in list_blocks(info, size)
            if (candidate.branch, candidate.stage) == (block.branch, block.stage)
        )
        settings = replace(pane.effective_settings, grid=grid_size, k=None, points=None, sampler=None, seed=0)

        def fit_colors() -> PrincipalColors:
            shape = data.shape if pane.corruption is None else data.original
            prediction = model.predict(shape, settings, return_features=True)
            return PrincipalColors.fit(get_occupied_features(prediction, reference_block)[1])

        key = pane.source, pane.mask, model.fingerprint, settings, reference_block
        return self._principal_colors.get(key, fit_colors)
