"""The batched loss and optimiser against one shape, or one matrix, at a time."""

from pathlib import Path

import numpy as np
import pytest
import torch

from fgcore import Settings
from fgcore.network.torch_module import TorchNetwork
from fgcore.network.transfer import move_to_device
from fgcore.training.batches import build_training_sample
from fgcore.training.config import TrainingConfig, describe_model
from fgcore.training.data import Example
from fgcore.training.loss import compute_loss
from fgcore.training.optimizer import Muon
from fgcore.training.recipes import RECIPE_CONFIGS
from fgcore.training.targets import collate_samples, gather_category_logits

PARTS = {"a": ("x", "y"), "b": ("p", "q", "r")}


@pytest.mark.parametrize("recipe", ["elastic", "paper"])
def test_padding_shapes_and_parts_to_one_size_changes_no_loss(recipe):
    config = TrainingConfig(Path(), Path(), recipe=recipe, settings=Settings(8, 2), others=(Path(),))
    info = describe_model(config, None, ("a", "b"), PARTS, "z", [])
    network, rng = TorchNetwork(info).eval(), np.random.default_rng(0)
    samples = []
    for truth, count in (("b", 300), ("a", 500), (None, 200), ("b", 100)):
        parts = rng.integers(-1, len(PARTS[truth]), count) if truth else None
        example = Example("", truth, rng.random((count, 3)), parts, "")
        samples.append(build_training_sample(info, example, info.resolve(Settings())))

    def compute_batch_loss(selected):
        batch = move_to_device(collate_samples(info, selected), torch.device("cpu"))
        return compute_loss(RECIPE_CONFIGS[recipe], batch, network(batch.inputs)).item()

    assert compute_batch_loss(samples) == pytest.approx(
        np.mean([compute_batch_loss([sample]) for sample in samples]), rel=1e-5
    )
    batch = move_to_device(collate_samples(info, samples), torch.device("cpu"))
    logits = torch.randn(1100, 5)
    gathered = gather_category_logits(logits, batch.parts.points.rows, batch.parts.columns)
    assert torch.equal(gathered[0, :, :300], logits[:300, 2:].T)
    assert torch.equal(gathered[1, :2], logits[300:800, :2].T)
    assert not gathered[1].softmax(0)[2].any()


def test_muon_steps_as_torch_optim_muon_does():
    torch.manual_seed(0)
    weights = [torch.randn(shape, requires_grad=True) for shape in ((200, 16), (16, 48), (32, 32), (90, 32))]
    start, reference_weights = ([weight.detach().clone() for weight in weights] for _ in range(2))
    optimizers = Muon(weights), torch.optim.Muon(reference_weights, lr=0.01, adjust_lr_fn="match_rms_adamw")
    optimizers[0].param_groups[0]["lr"] = 0.01
    for _ in range(3):
        for first, second in zip(weights, reference_weights, strict=True):
            first.grad = torch.randn_like(first)
            second.grad = first.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for first, second, before in zip(weights, reference_weights, start, strict=True):
        assert (first - second).norm() < 0.05 * (second - before).norm()  # torch's iterates in bfloat16
