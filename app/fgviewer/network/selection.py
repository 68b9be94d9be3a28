"""Which block of the network a pane shows, and how. It is stored in the pane's `color_args`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from fgcore.model_info import ModelInfo
from fgviewer.jobs.pane_data import PaneData
from fgviewer.state.view import Pane

if TYPE_CHECKING:
    from fgcore.network.stages import Block

FEATURES_COLOR = "features"
VIEWS = ("strength", "pca", "channel")
BRANCH_TITLES = {"dgfe": "DGFE", "encoder": "Encoder", "fusion": "Fusion", "decoder": "Decoder"}
NOT_APPLICABLE = "Only a fused-feature grid network has these stages. They do not apply to your own network."


@dataclass(frozen=True)
class FeatureSelection:
    branch: str = "encoder"
    stage: int = 0  # identifies the weights; the resolution changes with G
    view: str = "strength"
    channel: int = 0

    @classmethod
    def from_pane(cls, pane: Pane) -> FeatureSelection | None:
        """None unless the pane is colored by activations."""
        if pane.color != FEATURES_COLOR:
            return None
        match pane.color_args:
            case (str(branch), int(stage), str(view), int(channel)) if view in VIEWS and channel >= 0:
                return cls(branch, stage, view, channel)
        return cls()

    def apply_to(self, pane: Pane) -> Pane:
        color_args = self.branch, self.stage, self.view, self.channel
        return replace(pane, color=FEATURES_COLOR, color_args=color_args, isolate=None)

    def find_block(self, blocks: Sequence[Block]) -> Block:
        """The selected block, or the nearest one if this G or this model does not run it."""
        return min(blocks, key=lambda block: (block.branch != self.branch, abs(block.stage - self.stage)))

    def get_channel(self, block: Block) -> int:
        return min(self.channel, block.channels - 1)


def list_pane_blocks(data: PaneData | None) -> list[Block]:
    """The blocks that ran for the pane's prediction; none in a preview, or for a user's own network."""
    if data is None or data.prediction is None or not isinstance(data.info, ModelInfo):
        return []
    from fgcore.network.stages import list_blocks

    return list_blocks(data.info, data.prediction.grid.size)


def format_block_title(block: Block) -> str:
    return f"{BRANCH_TITLES[block.branch]} {block.resolution}³"
