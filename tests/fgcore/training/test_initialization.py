"""Fine-tuning starts from what the base model knows, whatever the order and spelling of the names."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from fgcore import Settings, voxelize
from fgcore.datasets import bundled_samples
from fgcore.network.torch_module import TorchNetwork
from fgcore.training.config import TrainingConfig, describe_model
from fgcore.training.initialization import load_matching_weights
from fgcore.training.trainer import train


@pytest.mark.parametrize("recipe", ["elastic", "paper"])
def test_outputs_are_carried_over_by_class_and_part_name(recipe):
    config = TrainingConfig(Path(), Path(), recipe=recipe, settings=Settings(8, 2), others=(Path(),))

    def build(parts):
        return TorchNetwork(describe_model(config, None, tuple(parts), parts, "z", [])).eval()

    base = build({"chair": ("back", "seat"), "lamp": ("pole",), "night_stand": ("top", "leg", "drawer")})
    network = build({"Night Stand": ("drawer", "knob", "Top"), "rack": ("pole",)})
    load_matching_weights(network, base)
    grids = [voxelize(np.random.default_rng(0).random((200, 3)), 8, 2)]
    expected, actual = base.forward_grids(grids), network.forward_grids(grids)
    torch.testing.assert_close(actual.logits[:, [0, 2]], expected.logits[:, [2, 3]])
    torch.testing.assert_close(actual.point_logits[:, [0, 2]], expected.point_logits[:, [5, 3]])
    assert not torch.allclose(actual.point_logits[:, 3], expected.point_logits[:, 2])


def test_fine_tuning_on_a_subset_of_classes_keeps_the_accuracy_and_reports_the_base(
    config, tmp_path, reporter
):
    for name in ("chair", "sofa", "toilet"):
        shutil.copytree(bundled_samples() / name, tmp_path / "subset" / name)
    subset = replace(config, dataset=tmp_path / "subset", base="modelnet10", settings=Settings(up="z"))
    train(replace(subset, learning_rate=1e-7), "cpu", reporter)
    assert reporter.records[-1]["val_accuracy"] == reporter.records[-1]["base_val_accuracy"] == 1
