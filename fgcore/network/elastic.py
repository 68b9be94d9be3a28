"""The `elastic` recipe: any G, any K, occupied cells only."""

from collections.abc import Sequence

import numpy as np

from fgcore.model_info import ModelInfo
from fgcore.network.backend import Backend
from fgcore.network.base import Network, StageInput, export_activations
from fgcore.network.batch import EntryPoints, NetworkOutput, PartPoints, SparseBatch
from fgcore.network.blocks import ClassHead, DecodingBlock
from fgcore.network.layers import Scope
from fgcore.network.levels import Level
from fgcore.network.sparse_collation import POINT_FEATURE_COUNT, collate_sparse_batch
from fgcore.network.stages import BAND_STARTS, ELASTIC_DECODER_WIDTHS, BlockId
from fgcore.preprocessing.grid import Grid

_POINT_WIDTH = 32
_POOLED_ENCODER_WIDTH = 256
_PART_WIDTH = 64


class PointEncoder:
    """A small network on each kept point, max-pooled over its cell, so K and repeats do not matter."""

    def __init__(self, scope: Scope, encoder_width: int, detail_width: int) -> None:
        self.first = scope.add_matrix("lift", POINT_FEATURE_COUNT, _POINT_WIDTH, has_relu=True)
        self.second = scope.add_conv("layer", _POINT_WIDTH, encoder_width + detail_width)
        self.encoder_width = encoder_width

    def __call__[A](self, backend: Backend[A, Level[A]], points: EntryPoints[A]) -> StageInput[A]:
        hidden = backend.apply_layer(self.first, backend.import_features(points.features))
        encoded = backend.apply_layer(self.second, hidden)
        pooled = backend.scatter_max(encoded, points.cell_indices, points.cell_count)
        return StageInput(*backend.split_columns(pooled, self.encoder_width))


class PartHead:
    """Decodes to each grid's resolution, then labels every point from its cell and its position."""

    def __init__(self, scope: Scope, info: ModelInfo, context_width: int) -> None:
        architecture, widths = info.architecture, ELASTIC_DECODER_WIDTHS
        coarser_widths = (*widths[1:], architecture.fusion_width)
        self.context = scope.add_conv("context", context_width, architecture.fusion_width)
        self.blocks = [
            DecodingBlock(scope / "blocks" / stage, *sizes)
            for stage, sizes in enumerate(zip(coarser_widths, architecture.widths, widths, strict=True))
        ]
        self.projections = [
            scope.add_conv(f"exits.{stage}", width, _PART_WIDTH) for stage, width in enumerate(widths[:-1])
        ]
        self.position_projection = scope.add_matrix("position", POINT_FEATURE_COUNT, _PART_WIDTH)
        self.cell_projection = scope.add_matrix("blend", _PART_WIDTH, _PART_WIDTH)
        self.point_layer = scope.add_conv("point", _PART_WIDTH, _PART_WIDTH)
        self.point_classifier = scope.add_matrix("point_classifier", _PART_WIDTH, info.part_count)
        self.cell_classifier = scope.add_matrix("cell_classifier", _PART_WIDTH, info.part_count)

    def decode[A](
        self, backend: Backend[A, Level[A]], batch: SparseBatch[A], pooled: A, activations: dict[BlockId, A]
    ) -> A:
        """Features of the input cells, finest grids first. Adds the decoder's outputs to `activations`."""
        fusion_stage = len(self.blocks)
        context = backend.cast_to_compute_dtype(backend.apply_layer(self.context, pooled))
        features = backend.add(
            activations["fusion", fusion_stage], backend.gather_rows(context, batch.fusion_batch_indices)
        )
        outputs: list[A] = []
        for stage in reversed(range(min(batch.entries), fusion_stage)):
            features = self.blocks[stage](
                backend, features, activations["encoder", stage], batch.levels[stage]
            )
            activations["decoder", stage] = features
            if stage in batch.entries:
                features, input_cell_features = backend.split_rows(features, batch.entries[stage].cell_count)
                outputs.insert(0, backend.apply_layer(self.projections[stage], input_cell_features))
        return backend.concatenate(outputs, axis=0)

    def classify[A](self, backend: Backend[A, Level[A]], decoded: A, points: PartPoints[A]) -> tuple[A, A]:
        """Logits of the points and of the cells."""
        cells = backend.gather_rows(decoded, points.cell_order)
        from_cells = backend.gather_rows(
            backend.apply_layer(self.cell_projection, cells), points.cell_indices
        )
        positions = backend.import_features(points.features)
        hidden = backend.apply_relu(backend.apply_layer(self.position_projection, positions, from_cells))
        point_logits = backend.apply_layer(
            self.point_classifier, backend.apply_layer(self.point_layer, hidden)
        )
        return point_logits, backend.apply_layer(self.cell_classifier, cells)


class ElasticNetwork(Network):
    def __init__(self, info: ModelInfo) -> None:
        super().__init__(info, scope := Scope(), strided_taps=8, fusion_strides_twice=False)
        widths = info.architecture.widths
        detail_widths = self.detail_input_widths or (0,) * len(widths)
        self.point_encoders = [
            PointEncoder(scope / "point_encoders" / stage, widths[stage], detail_widths[stage])
            for stage in range(len(BAND_STARTS) + 1)
        ]
        self.expansion = scope.add_conv("widen", widths[-1], _POOLED_ENCODER_WIDTH)
        pooled_width = _POOLED_ENCODER_WIDTH + 2 * info.architecture.fusion_width
        self.head = ClassHead(scope / "head", pooled_width, len(info.classes) + info.rejects)
        self.upright = scope.add_linear("upright", self.head.classifier.input_channels, 1)
        self.part_head = PartHead(scope / "part_head", info, pooled_width) if info.parts else None

    @staticmethod
    def collate_grids(info: ModelInfo, grids: Sequence[Grid]) -> SparseBatch[np.ndarray]:
        return collate_sparse_batch(grids, len(info.architecture.widths), with_part_points=bool(info.parts))

    def get_stage_cells(self, batch: SparseBatch[np.ndarray], stage: int) -> np.ndarray:
        return batch.levels[stage].cells

    def forward_batch[A](
        self, backend: Backend[A, Level[A]], batch: SparseBatch[A], disabled: frozenset[BlockId] = frozenset()
    ) -> NetworkOutput[A]:
        inputs = {
            stage: self.point_encoders[stage](backend, points) for stage, points in batch.entries.items()
        }
        activations = self.encode(backend, inputs, batch.levels, disabled)
        pooled = self._pool_globally(backend, batch, activations)
        logits, embedding = self.head(backend, pooled)
        point_logits = cell_logits = None
        if self.part_head and batch.part_points:
            decoded = self.part_head.decode(backend, batch, pooled, activations)
            part_logits = self.part_head.classify(backend, decoded, batch.part_points)
            point_logits, cell_logits = map(backend.export_features, part_logits)
        return NetworkOutput(
            backend.export_features(logits),
            backend.export_features(embedding),
            backend.export_vector(backend.apply_layer(self.upright, embedding)),
            point_logits,
            cell_logits,
            activations=export_activations(backend, activations),
        )

    def _pool_globally[A](
        self, backend: Backend[A, Level[A]], batch: SparseBatch[A], activations: dict[BlockId, A]
    ) -> A:
        """One row per shape: the maximum of the last encoder stage, and the fusion's maximum and mean."""
        expanded = backend.apply_layer(self.expansion, activations["encoder", self.last_stage])
        fused, indices = activations["fusion", self.fusion_stage], batch.fusion_batch_indices
        fused_sum = backend.scatter_sum(backend.cast_to_float32(fused), indices, batch.shape_count)
        pools = (
            backend.scatter_max(expanded, batch.encoder_batch_indices, batch.shape_count),
            backend.scatter_max(fused, indices, batch.shape_count),
            backend.divide_rows(fused_sum, batch.fusion_cell_counts),
        )
        return backend.concatenate([backend.cast_to_float32(pool) for pool in pools], axis=1)
