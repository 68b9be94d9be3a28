"""Moving nested arrays to a torch device. They are packed into one buffer, so that a batch needs one copy."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fgcore.network.batch import map_leaves

_ALIGNMENT_BYTES = 256


@dataclass(frozen=True)
class _Slot:
    start: int
    end: int
    dtype: torch.dtype
    shape: tuple[int, ...]


class PackedBatch(NamedTuple):
    """A named tuple, because `DataLoader` pins and shares the tensors of those."""

    buffer: Tensor  # uint8
    layout: Any  # the packed structure, with a `_Slot` for each array

    def unpack_tensors(self, device: torch.device) -> Any:
        """The packed structure with tensors on `device`. Does not wait for the copy of a pinned buffer."""
        buffer = self.buffer.to(device, non_blocking=self.buffer.is_pinned())
        return map_leaves(
            self.layout, _Slot, lambda slot: buffer[slot.start : slot.end].view(slot.dtype).view(slot.shape)
        )


def pack_arrays(arrays: Any, pin_memory: bool = False) -> PackedBatch:
    """Copy every NumPy array in nested dataclasses and dicts into one buffer."""
    slots: list[tuple[_Slot, np.ndarray]] = []
    size = 0

    def reserve_slot(array: np.ndarray) -> _Slot:
        nonlocal size
        slots.append((_Slot(size, size + array.nbytes, getattr(torch, array.dtype.name), array.shape), array))
        size += array.nbytes + -array.nbytes % _ALIGNMENT_BYTES
        return slots[-1][0]

    layout = map_leaves(arrays, np.ndarray, reserve_slot)
    if pin_memory:
        buffer = torch.empty(size, dtype=torch.uint8, pin_memory=True)
    else:  # glibc rarely reuses torch's aligned blocks, and faulting in new pages costs more than the copy
        buffer = torch.from_numpy(np.empty(size, np.uint8))
    buffer_bytes = buffer.numpy()
    for slot, array in slots:
        buffer_bytes[slot.start : slot.end] = array.ravel().view(np.uint8)
    return PackedBatch(buffer, layout)


def move_to_device(arrays: Any, device: torch.device) -> Any:
    """The same nested dataclasses and dicts, with a tensor on `device` for each NumPy array."""
    if device.type == "cpu":
        return map_leaves(arrays, np.ndarray, torch.from_numpy)
    return pack_arrays(arrays, pin_memory=device.type == "cuda").unpack_tensors(device)
