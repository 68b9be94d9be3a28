"""The `paper` recipe: dense grids with each cell's K points stacked as channels, for one G and one K."""

from collections.abc import Sequence

import numpy as np

from fgcore.model_info import ModelInfo
from fgcore.network.backend import Backend
from fgcore.network.base import Network, StageInput, export_activations
from fgcore.network.batch import DenseBatch, NetworkOutput, compute_offsets, concatenate_point_cells
from fgcore.network.blocks import ClassHead, DecodingBlock
from fgcore.network.layers import Scope
from fgcore.network.levels import list_dense_cells
from fgcore.network.stages import BlockId, halve_size
from fgcore.preprocessing.grid import Grid
from fgcore.preprocessing.normals import estimate_normals


class PaperNetwork(Network):
    def __init__(self, info: ModelInfo) -> None:
        super().__init__(info, scope := Scope(), strided_taps=27, fusion_strides_twice=True)
        architecture = info.architecture
        widths, fusion_width = architecture.widths, architecture.fusion_width
        self.stem = scope.add_conv("stem", (6 if architecture.normals else 3) * info.k, widths[0])
        flattened_width = halve_size(info.grid, self.fusion_stage) ** 3 * fusion_width
        self.head = ClassHead(scope / "head", flattened_width, len(info.classes) + info.rejects)
        if info.parts:
            self.fusion_deconvolution = scope.add_conv("unfuse", fusion_width, 8 * fusion_width)
            self.decoder = [
                DecodingBlock(scope / "decoder" / stage, coarser_width, widths[stage], widths[stage])
                for stage, coarser_width in enumerate((*widths[1:], fusion_width))
            ]
            self.part_classifier = scope.add_linear(
                "part_classifier", widths[0], (info.k + 1) * info.part_count
            )
            self.empty_cell_classifier = scope.add_linear("no_label", widths[0], 1)

    @staticmethod
    def collate_grids(info: ModelInfo, grids: Sequence[Grid]) -> DenseBatch[np.ndarray]:
        size = info.grid
        rows = [grid.cells @ [size**2, size, 1] + index * size**3 for index, grid in enumerate(grids)]
        occupied_rows = np.concatenate(rows)
        return DenseBatch(
            len(grids),
            occupied_rows,
            np.concatenate([_stack_kept_points(grid, info.architecture.normals) for grid in grids]),
            _compute_label_rows(grids, info.k) if info.parts and len(occupied_rows) else None,
        )

    def get_stage_cells(self, batch: DenseBatch[np.ndarray], stage: int) -> np.ndarray:
        return list_dense_cells(halve_size(self.info.grid, stage), batch.shape_count)

    def forward_batch[A, L](
        self, backend: Backend[A, L], batch: DenseBatch[A], disabled: frozenset[BlockId] = frozenset()
    ) -> NetworkOutput[A]:
        info = self.info
        levels = {
            stage: backend.make_dense_level(halve_size(info.grid, stage), batch.shape_count)
            for stage in range(self.fusion_stage)
        }
        stacked_points = backend.import_features(batch.stacked_points)
        volume = backend.scatter_sum(stacked_points, batch.occupied_rows, batch.shape_count * info.grid**3)
        features = backend.apply_layer(self.stem, volume)
        activations = self.encode(backend, {0: StageInput(features, features)}, levels, disabled)
        fused = activations["fusion", self.fusion_stage]
        flattened = backend.reshape(fused, self.head.first.input_channels)
        logits, embedding = map(backend.export_features, self.head(backend, flattened))
        if batch.label_rows is None:
            return NetworkOutput(logits, embedding, activations=export_activations(backend, activations))

        octants = backend.apply_layer(self.fusion_deconvolution, fused)
        decoded = backend.upsample(octants, levels[self.fusion_stage - 1])
        for stage in reversed(range(self.last_stage + 1)):
            decoded = self.decoder[stage](backend, decoded, activations["encoder", stage], levels[stage])
            activations["decoder", stage] = decoded
        decoded = backend.cast_to_float32(decoded)
        # Each occupied cell has K + 1 labels side by side: one for each kept point, then the cell's.
        labels = backend.apply_layer(self.part_classifier, backend.gather_rows(decoded, batch.occupied_rows))
        point_logits = backend.gather_rows(backend.reshape(labels, info.part_count), batch.label_rows)
        _, cell_logits = backend.split_columns(labels, info.k * info.part_count)
        return NetworkOutput(
            logits,
            embedding,
            point_logits=backend.export_features(point_logits),
            cell_logits=backend.export_features(cell_logits),
            no_label_logits=backend.export_vector(backend.apply_layer(self.empty_cell_classifier, decoded)),
            activations=export_activations(backend, activations),
        )


def _stack_kept_points(grid: Grid, with_normals: bool) -> np.ndarray:
    """(M, 3K) positions of the kept points within their cell, or (M, 6K) with their normals."""
    channels = 2 * (grid.points[grid.kept] * grid.size - grid.cells[:, None]) - 1
    if with_normals:
        normals = estimate_normals(grid.points) if grid.normals is None else grid.normals
        channels = np.concatenate([channels, normals[grid.kept]], axis=2)
    return channels.reshape(len(grid.cells), grid.k * channels.shape[2]).astype(np.float32)


def _compute_label_rows(grids: Sequence[Grid], k: int) -> np.ndarray:
    """Each point's row among the K + 1 labels per cell: its slot's, or the cell's if it was not kept."""
    offsets = compute_offsets([len(grid.points) for grid in grids])
    slots = np.full(offsets[-1], k)
    for grid, offset in zip(grids, offsets, strict=False):
        for slot in reversed(range(k)):
            slots[offset + grid.kept[:, slot]] = slot
    return concatenate_point_cells(grids) * (k + 1) + slots
