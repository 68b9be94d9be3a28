"""The encoder, DGFE branch and fusion unit that both recipes share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fgcore.model_info import ModelInfo
from fgcore.network.backend import Backend
from fgcore.network.batch import Batch, NetworkOutput
from fgcore.network.blocks import DetailBlock, EncodingBlockA, EncodingBlockB, FusionUnit
from fgcore.network.layers import Scope
from fgcore.network.stages import BlockId
from fgcore.preprocessing.grid import Grid


@dataclass(frozen=True)
class StageInput[Array]:
    """Features of the cells that enter the network at one stage."""

    encoder: Array
    detail: Array


class Network(ABC):
    """An architecture. It has no weights and imports no torch: a `Backend` holds them and computes.

    The order in which layers are declared is the order of the optimizer's state in checkpoints.
    """

    def __init__(self, info: ModelInfo, scope: Scope, strided_taps: int, fusion_strides_twice: bool) -> None:
        self.info, self.layers, architecture = info, scope.layers, info.architecture
        widths, inner_widths = architecture.widths, architecture.block_widths
        detail_widths = architecture.detail_widths
        self.last_stage = len(widths) - 1
        self.blocks_a = [
            EncodingBlockA(scope / "blocks_a" / stage, *sizes)
            for stage, sizes in enumerate(zip(widths, inner_widths, strict=True))
        ]
        self.blocks_b = [
            EncodingBlockB(scope / "blocks_b" / stage, *sizes, strided_taps)
            for stage, sizes in enumerate(zip(widths, widths[1:], inner_widths[1:], strict=False))
        ]
        self.detail_input_widths = detail_widths[:1] + detail_widths[:-1]
        self.detail_blocks = [
            DetailBlock(
                scope / "details" / stage, self.detail_input_widths[stage], detail_widths[stage], width
            )
            for stage, width in enumerate(widths if detail_widths else ())
        ]
        self.fusion = FusionUnit(
            scope / "fusion",
            widths[-1],
            architecture.fusion_width,
            strided_taps,
            fusion_strides_twice,
            architecture.product,
        )
        self.fusion_stage = len(widths) + fusion_strides_twice

    @staticmethod
    @abstractmethod
    def collate_grids(info: ModelInfo, grids: Sequence[Grid]) -> Batch[np.ndarray]:
        """The input of `forward_batch` for `grids`, on the host."""

    @abstractmethod
    def forward_batch[A](
        self, backend: Backend[A, Any], batch: Any, disabled: frozenset[BlockId] = frozenset()
    ) -> NetworkOutput[A]:
        """Run the recipe's `Batch`, which must be on the backend's device, without the `disabled` blocks."""

    @abstractmethod
    def get_stage_cells(self, batch: Any, stage: int) -> np.ndarray:
        """(M, 4) int32 batch index, x, y and z of each row of a stage's activations, for a host batch."""

    def encode[A, L](
        self,
        backend: Backend[A, L],
        inputs: Mapping[int, StageInput[A]],
        levels: Mapping[int, L],
        disabled: frozenset[BlockId],
    ) -> dict[BlockId, A]:
        """The outputs of the encoder and DGFE blocks from the first stage of `inputs` on, and the fusion."""
        first_stage, last_stage = min(inputs), self.last_stage
        encoded, detail, projected_detail = inputs[first_stage].encoder, inputs[first_stage].detail, None
        activations = {}
        for stage in range(first_stage, last_stage + 1):
            level, shortcut_only = levels[stage], ("encoder", stage) in disabled
            if stage > first_stage:
                encoded = self.blocks_b[stage - 1](backend, encoded, levels[stage - 1], level, shortcut_only)
                if self.detail_blocks:
                    detail = backend.max_pool(detail, levels[stage - 1])
                if stage in inputs:
                    encoded = backend.concatenate([encoded, inputs[stage].encoder], axis=0)
                    detail = backend.concatenate([detail, inputs[stage].detail], axis=0)
            if self.detail_blocks:
                detail, projected_detail = self.detail_blocks[stage](backend, detail, level)
                activations["dgfe", stage] = detail
                if ("dgfe", stage) in disabled:
                    projected_detail = None
                else:
                    encoded = backend.add(encoded, projected_detail)
            if not shortcut_only:
                encoded = self.blocks_a[stage](backend, encoded, level)
            activations["encoder", stage] = encoded
        activations["fusion", self.fusion_stage] = self.fusion(
            backend, encoded, projected_detail, levels[last_stage], levels[last_stage + 1]
        )
        return activations


def export_activations[A](backend: Backend[A, Any], activations: dict[BlockId, A]) -> dict[BlockId, A]:
    return {block: backend.export_features(features) for block, features in activations.items()}
