"""The stages that a grid passes through, and the names of their blocks. Imports neither torch nor Numba."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from fgcore.errors import InputError
from fgcore.model_info import ModelInfo

# Elastic stages work near 64³, 32³, 16³, 8³ and 4³. These grid sizes are the first to enter a stage earlier.
BAND_STARTS = (12, 23, 46)
ELASTIC_DECODER_WIDTHS = (32, 48, 64, 96, 128)

type BlockId = tuple[str, int]  # branch and stage: identifies the weights, whatever the grid size


@dataclass(frozen=True)
class Block:
    """One branch at one stage, as it runs for one grid size."""

    branch: str  # "encoder", "dgfe", "fusion" or "decoder"
    stage: int
    resolution: int  # cells per side of the output
    stride: int  # side of an output cell, in input cells
    channels: int

    @property
    def key(self) -> str:
        """The block's key in `Prediction.features` and in `disabled_branches`."""
        return f"{self.branch}.{self.resolution}"

    @property
    def can_disable(self) -> bool:
        return self.branch in ("encoder", "dgfe")


def get_entry_stage(grid_size: int) -> int:
    """The stage at which a grid enters the elastic network."""
    return len(BAND_STARTS) - bisect_right(BAND_STARTS, grid_size)


def halve_size(size: int, times: int = 1) -> int:
    """Cells per side after `times` operations with stride 2."""
    return -(-size // 2**times)


def list_blocks(info: ModelInfo, grid_size: int) -> list[Block]:
    """The blocks that run for a grid of `grid_size` cells per side, in the order of computation."""
    architecture, is_paper = info.architecture, info.recipe == "paper"
    first_stage = 0 if is_paper else get_entry_stage(grid_size)
    stages = range(first_stage, len(architecture.widths))

    def make_block(branch: str, stage: int, channels: int) -> Block:
        halvings = stage - first_stage
        return Block(branch, stage, halve_size(grid_size, halvings), 2**halvings, channels)

    blocks = []
    for stage in stages:
        if architecture.detail_widths:
            blocks.append(make_block("dgfe", stage, architecture.detail_widths[stage]))
        blocks.append(make_block("encoder", stage, architecture.widths[stage]))
    blocks.append(make_block("fusion", stages.stop + is_paper, architecture.fusion_width))
    if info.parts:
        widths = architecture.widths if is_paper else ELASTIC_DECODER_WIDTHS
        blocks += [make_block("decoder", stage, widths[stage]) for stage in reversed(stages)]
    return blocks


def resolve_disabled_branches(info: ModelInfo, grid_size: int, keys: Iterable[str]) -> frozenset[BlockId]:
    """The blocks that `keys` such as "dgfe.16" name for this grid size. Raises InputError for other keys."""
    blocks = {block.key: block for block in list_blocks(info, grid_size) if block.can_disable}
    keys = [keys] if isinstance(keys, str) else list(keys)
    if unknown_keys := [key for key in keys if key not in blocks]:
        raise InputError(
            f"disabled_branches has {unknown_keys[0]!r}; grid {grid_size} has {', '.join(blocks)}"
        )
    return frozenset((blocks[key].branch, blocks[key].stage) for key in keys)
