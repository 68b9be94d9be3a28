"""Batches on the training device. For a GPU, worker processes prepare them ahead."""

import os
import signal
import sys
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from fgcore.network.transfer import PackedBatch, move_to_device, pack_arrays
from fgcore.training.batches import BatchGenerator
from fgcore.training.targets import TrainingBatch, collate_samples

_MAX_WORKER_COUNT = 8


class _StepDataset(Dataset):
    def __init__(self, generator: BatchGenerator, micro_batch_count: int) -> None:
        self.generator, self.micro_batch_count = generator, micro_batch_count

    def build_micro_batches(self, step: int) -> list[TrainingBatch[np.ndarray]]:
        samples, count = self.generator.generate_batch(step), self.micro_batch_count
        return [collate_samples(self.generator.info, samples[index::count]) for index in range(count)]

    def __getitem__(self, step: int) -> list[PackedBatch]:
        return [pack_arrays(arrays) for arrays in self.build_micro_batches(step)]


def get_worker_count(device: torch.device) -> int:
    """0 on a CPU, whose cores the network needs, and where no fork can share the training data."""
    if device.type == "cpu" or sys.platform != "linux":
        return 0
    core_count = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    return min(max(core_count - 1, 0), _MAX_WORKER_COUNT)


def _leave_process_group(worker_index: int) -> None:
    """A signal to the process group must reach only the trainer, which then writes its checkpoint."""
    os.setpgid(0, 0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def iterate_batches(
    generator: BatchGenerator, steps: range, micro_batch_count: int, device: torch.device
) -> Iterator[list[TrainingBatch[Tensor]]]:
    """Each step's batch on `device`, split into `micro_batch_count` micro-batches."""
    dataset, worker_count = _StepDataset(generator, micro_batch_count), get_worker_count(device)
    # The first batch is built in this process, so that the workers inherit the compiled kernels.
    for step in steps[:1] if worker_count else steps:
        yield [move_to_device(arrays, device) for arrays in dataset.build_micro_batches(step)]
    if worker_count:
        for micro_batches in DataLoader(
            dataset,
            batch_size=None,
            sampler=steps[1:],
            num_workers=worker_count,
            multiprocessing_context="fork",
            worker_init_fn=_leave_process_group,
            pin_memory=device.type == "cuda",
            generator=torch.Generator(),  # keeps the loader off the random stream that dropout uses
        ):
            yield [packed.unpack_tensors(device) for packed in micro_batches]
