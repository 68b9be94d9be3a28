"""Resuming a run from a version 1 checkpoint."""

import hashlib
from dataclasses import replace

import torch
from torch.optim import Optimizer

from fgcore.model_info import ModelInfo
from fgcore.network.torch_module import TorchNetwork
from fgcore.training.batches import BatchGenerator
from fgcore.training.checkpoint import Checkpoint
from fgcore.training.data import hash_examples, read_whole_others

_UP_MARGINS = (1.0, 8.0)  # version 1 chose one by the kind of data set


def is_version_1_of_run(checkpoint: Checkpoint, generator: BatchGenerator, step_count: int) -> bool:
    """Whether version 1 would have given the generator's run the identity that `checkpoint` has."""
    config, info, data = generator.config, generator.info, generator.data
    if config.teachers or config.real_scans:
        return False
    data_hash = hash_examples(data.training[: data.epoch_size] + read_whole_others(config, info.classes))
    ablations = tuple(name for name in config.ablations if name != "unknown")
    probabilities = config.scan_probability, config.mix_probability
    options = (config.base, config.learning_rate, *probabilities, ablations, config.settings.seed)
    schedule = (step_count, generator.batch_size, generator.process_count)
    identities = (
        f"({_format_info(info, margin, bool(config.others))}, {data_hash!r}, {options!r}, {schedule!r})"
        for margin in _UP_MARGINS
    )
    return checkpoint.state.run_id in (hashlib.sha256(text.encode()).hexdigest() for text in identities)


def add_unknown_output(
    checkpoint: Checkpoint, network: TorchNetwork, optimizers: list[Optimizer]
) -> Checkpoint:
    """Append a row of zeros to the classifier and its optimizer state, if `network` has one more output."""
    tensors = dict(checkpoint.tensors)
    for name, parameter in network.get_submodule("head.classifier").named_parameters(
        "network/head.classifier"
    ):
        state_prefixes = tuple(
            f"{optimizer_index}/{index}/"
            for optimizer_index, optimizer in enumerate(optimizers)
            for index, candidate in enumerate(optimizer.param_groups[0]["params"])
            if candidate is parameter
        )
        for key, tensor in checkpoint.tensors.items():
            if key.startswith((name, *state_prefixes)) and tensor.shape[:1] == (len(parameter) - 1,):
                tensors[key] = torch.cat([tensor, torch.zeros_like(tensor[:1])])
    return replace(checkpoint, tensors=tensors)


def _format_info(info: ModelInfo, up_margin: float, rejects: bool) -> str:
    """The text that version 1 hashed: the `repr` of its model description."""
    architecture = info.architecture
    return (
        f"ModelInfo(recipe={info.recipe!r}, architecture=Architecture(widths={architecture.widths}, "
        f"block_widths={architecture.block_widths}, detail_widths={architecture.detail_widths}, "
        f"fusion_width={architecture.fusion_width}, product={architecture.product}, "
        f"normals={architecture.normals}), classes={info.classes}, parts={info.parts}, grid={info.grid}, "
        f"k={info.k}, points={info.points}, sampler={info.sampler!r}, grid_range={info.grid_range}, "
        f"k_range={info.k_range}, points_range={info.points_range}, home_up={info.home_up!r}, "
        f"up_margin={up_margin}, rejects={rejects}, temperature=1.0, part_temperature=1.0, command='', "
        f"terms={info.terms!r}, validation={{}})"
    )
