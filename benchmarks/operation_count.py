"""Counting the kernels that the torch backend launches."""

from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fgcore.network.backends.torch_backend import TorchExecutor
from fgcore.network.batch import Batch

_TRANSFER_COUNT = 2  # one copy to a GPU and one back, which the CPU device skips


class _OperationCounter(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += not operation.is_view and operation is not torch.ops.aten.empty.memory_format
        return operation(*args, **(kwargs or {}))


def count_operations(executor: TorchExecutor, batch: Batch[np.ndarray]) -> int:
    """The operations of one batch on torch's CPU device that would launch GPU work. Views launch nothing."""
    with _OperationCounter() as counter:
        executor.run_batch(batch)
    return counter.count + _TRANSFER_COUNT
