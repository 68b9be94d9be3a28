import lzma
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch

from fgcore import InputError
from fgcore.model_info import Architecture
from fgcore.training import config as config_module
from fgcore.training.checkpoint import TrainingState, read_checkpoint, restore_checkpoint, write_checkpoint
from fgcore.training.paths import get_checkpoint_path
from fgcore.training.trainer import train

# The `config` fixture's run with 3 epochs at these widths, stopped after step 4.
VERSION_1_CHECKPOINT = Path(__file__).parents[2] / "fixtures/v1/checkpoints/model.checkpoint.xz"
VERSION_1_WIDTHS = Architecture((8,) * 5, (2,) * 5, (2,) * 5, 8)


@pytest.fixture
def version_1_config(config, monkeypatch):
    monkeypatch.setitem(config_module.WIDTHS, "small", VERSION_1_WIDTHS)
    get_checkpoint_path(config.output).write_bytes(lzma.decompress(VERSION_1_CHECKPOINT.read_bytes()))
    return replace(config, epochs=3)


def zero_second_half(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def test_a_version_1_run_resumes_with_its_weights_and_history(version_1_config, reporter, monkeypatch):
    stored = read_checkpoint(get_checkpoint_path(version_1_config.output))
    with pytest.raises(InputError, match="other data or options"):
        train(replace(version_1_config, mix_probability=0.5), "cpu")
    monkeypatch.setattr("fgcore.training.trainer.Trainer._get_peak_learning_rate", lambda self: 0.0)
    assert train(version_1_config, "cpu", reporter)
    assert reporter.notices[-1] == "resuming at step 4 of 6"
    assert [record["epoch"] for record in stored.state.history + reporter.records] == [1, 2, 3]
    classifier = safetensors.torch.load_file(version_1_config.output)["head.classifier.weight"]
    assert torch.equal(classifier[:2], stored.tensors["network/head.classifier.weight"].half())


def test_a_half_zeroed_version_1_checkpoint_is_refused(version_1_config):
    zero_second_half(get_checkpoint_path(version_1_config.output))
    with pytest.raises(InputError, match="overwritten with zeros"):
        train(version_1_config, "cpu")


def test_a_version_2_checkpoint_restores_its_weights_optimizer_and_progress():
    checkpoint = read_checkpoint(VERSION_1_CHECKPOINT.parents[2] / "v2/checkpoints/linear.checkpoint")
    network = torch.nn.Linear(2, 1)
    optimizer = torch.optim.SGD(network.parameters(), momentum=0.5)
    restore_checkpoint(checkpoint, network, [optimizer])
    assert checkpoint.state == TrainingState("id", 3, 1.5, 0.5, [{"epoch": 1}])
    assert (network.weight.tolist(), network.bias.tolist()) == ([[1, 2]], [3])
    assert optimizer.state[network.weight]["momentum_buffer"].tolist() == [[4, 5]]


def test_a_changed_byte_fails_the_checksum(tmp_path):
    path, state = tmp_path / "run.checkpoint", TrainingState("id", 3, 1.5, 0.5, [{"epoch": 1}])
    write_checkpoint(path, state, torch.nn.Linear(4, 4), [])
    assert read_checkpoint(path).state == state
    content = bytearray(path.read_bytes())
    content[-3] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="checksum"):
        read_checkpoint(path)
