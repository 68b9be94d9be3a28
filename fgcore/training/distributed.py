"""Training as one process, or as one of several under `torchrun`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed, nn


@dataclass(frozen=True)
class DistributedContext:
    device: torch.device
    rank: int = 0
    process_count: int = 1

    def wrap_network(self, network: nn.Module) -> nn.Module:
        if self.process_count == 1:
            return network
        # A batch with no fine grid leaves the first stages unused.
        return nn.parallel.DistributedDataParallel(network, find_unused_parameters=True)

    def reduce_any(self, flag: bool) -> bool:
        """Whether `flag` is set in any of the processes."""
        if self.process_count == 1:
            return flag
        flags = torch.tensor(int(flag), device=self.device)
        distributed.all_reduce(flags)
        return bool(flags)


@contextmanager
def join_process_group(device: torch.device) -> Iterator[DistributedContext]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield DistributedContext(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield DistributedContext(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
