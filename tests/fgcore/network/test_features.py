"""Returned features and disabled branches, against a dense network that shares no code with the backends."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from fgcore import InputError
from fgcore.inference.runner import NetworkRunner
from fgcore.network.stages import get_entry_stage, list_blocks
from fgcore.preprocessing.normals import estimate_normals


class DenseReference:
    """One grid as (1, C, R, R, R) float64 volumes. The elastic recipe masks empty cells after each layer."""

    def __init__(self, network, grid, disabled=()):
        self.info, self.grid, self.disabled = network.info, grid, disabled
        self.weights = {key: tensor.double() for key, tensor in network.state_dict().items()}
        self.is_paper = self.info.recipe == "paper"
        self.first_stage = 0 if self.is_paper else get_entry_stage(grid.size)
        mask = self.scatter_cells(torch.ones(len(grid.cells), 1))
        self.masks = {}
        for _ in range(8):
            self.masks[mask.shape[-1]] = torch.ones_like(mask) if self.is_paper else mask
            mask = self.pool(mask)
        self.volumes = {}

    def scatter_cells(self, rows):
        volume = torch.zeros(*[self.grid.size] * 3, rows.shape[1], dtype=torch.float64)
        volume[tuple(self.grid.cells.T)] = rows.double()
        return volume.permute(3, 0, 1, 2)[None]

    def pool(self, volume):
        return functional.max_pool3d(functional.pad(volume, (0, volume.shape[-1] % 2) * 3), 2)

    def normalize(self, name, values):
        keys = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(values, *(self.weights[f"{name}.norm.{key}"] for key in keys)).relu()

    def convolve(self, name, volume, stride=1):
        weight, channels = self.weights[f"{name}.weight"], volume.shape[1]
        side = round((len(weight) / channels) ** (1 / 3))
        kernel = weight.view(side, side, side, channels, -1).permute(4, 3, 0, 1, 2)
        padded = functional.pad(volume, {1: (0, 0), 2: (0, volume.shape[-1] % 2), 3: (1, 1)}[side] * 3)
        result = self.normalize(name, functional.conv3d(padded, kernel, stride=stride))
        return result * self.masks[result.shape[-1]]

    def apply_bottleneck(self, name, volume, stride=1):
        inner = self.convolve(f"{name}.second", self.convolve(f"{name}.first", volume, stride))
        return self.convolve(f"{name}.third", inner)

    def apply_dense_layer(self, name, rows):
        return self.normalize(name, rows @ self.weights[f"{name}.weight"])

    def shuffle_octants(self, octants, size):
        half = octants.shape[-1]
        blocks = octants.view(2, 2, 2, -1, half, half, half).permute(3, 4, 0, 5, 1, 6, 2)
        return blocks.reshape(1, -1, *[2 * half] * 3)[..., :size, :size, :size]

    def embed_points(self):
        grid, points = self.grid, torch.tensor(self.grid.points[self.grid.kept]).double()
        in_cell = 2 * (points * grid.size - torch.tensor(grid.cells)[:, None]) - 1
        if self.is_paper:
            if self.info.architecture.normals:
                in_cell = torch.cat([in_cell, torch.tensor(estimate_normals(grid.points)[grid.kept])], 2)
            return [self.convolve("stem", self.scatter_cells(in_cell.flatten(1)))] * 2
        constants = torch.tensor([2 * np.log2(grid.size / (64 >> self.first_stage)), 1])
        inputs = torch.cat([in_cell, 4 * points - 2, constants.expand(*grid.kept.shape, 2)], 2).flatten(0, 1)
        name = f"point_encoders.{self.first_stage}"
        encoded = self.apply_dense_layer(f"{name}.layer", (inputs @ self.weights[f"{name}.lift"]).relu())
        volume = self.scatter_cells(encoded.view(*grid.kept.shape, -1).amax(1))
        return volume.tensor_split([self.info.architecture.widths[self.first_stage]], 1)

    def encode(self):
        architecture, projected, skips = self.info.architecture, None, {}
        encoded, detail = self.embed_points()
        for stage in range(self.first_stage, len(architecture.widths)):
            if stage > self.first_stage:
                name = f"blocks_b.{stage - 1}"
                residual = self.apply_bottleneck(name, encoded, stride=2)
                is_enabled = f"encoder.{residual.shape[-1]}" not in self.disabled
                encoded = self.convolve(f"{name}.skip", self.pool(encoded)) + is_enabled * residual
            size = encoded.shape[-1]
            if architecture.detail_widths:
                detail = self.pool(detail) if stage > self.first_stage else detail
                detail = self.volumes[f"dgfe.{size}"] = self.convolve(f"details.{stage}.extract", detail)
                is_enabled = f"dgfe.{size}" not in self.disabled
                projected = self.convolve(f"details.{stage}.join", detail) if is_enabled else None
                encoded = encoded + projected if is_enabled else encoded
            if f"encoder.{size}" not in self.disabled:
                encoded = encoded + self.apply_bottleneck(f"blocks_a.{stage}", encoded)
            skips[stage] = self.volumes[f"encoder.{size}"] = encoded
        if projected is not None:
            encoded = encoded * projected if architecture.product else encoded + projected
        fused = self.convolve("fusion.second", self.convolve("fusion.first", encoded, 2), 1 + self.is_paper)
        self.volumes[f"fusion.{fused.shape[-1]}"] = fused
        return skips, fused

    def compute_logits(self):
        """Also fills `volumes`."""
        skips, fused = self.encode()
        last_skip = skips[max(skips)]
        if self.is_paper:
            pooled = fused.permute(0, 2, 3, 4, 1).flatten(1)
            decoded = self.shuffle_octants(self.convolve("unfuse", fused), (last_skip.shape[-1] + 1) // 2)
        else:
            axes = (2, 3, 4)
            mean = fused.sum(axes) / self.masks[fused.shape[-1]].sum()
            pooled = torch.cat([self.convolve("widen", last_skip).amax(axes), fused.amax(axes), mean], 1)
            decoded = fused + self.apply_dense_layer("part_head.context", pooled)[:, :, None, None, None]
        for stage, skip in reversed(skips.items()):
            name = f"decoder.{stage}" if self.is_paper else f"part_head.blocks.{stage}"
            octants = torch.einsum("bcxyz,co->boxyz", decoded, self.weights[f"{name}.spread"])
            upsampled = self.shuffle_octants(octants.contiguous(), skip.shape[-1])
            mixed = self.convolve(f"{name}.mix", torch.cat([upsampled, skip], 1))
            decoded = self.volumes[f"decoder.{skip.shape[-1]}"] = mixed + self.convolve(
                f"{name}.refine", mixed
            )
        embedding = self.apply_dense_layer("head.second", self.apply_dense_layer("head.first", pooled))
        return self.weights["head.classifier.weight"] @ embedding[0] + self.weights["head.classifier.bias"]


def assert_equals_reference(output, reference):
    np.testing.assert_allclose(output.logits, reference.compute_logits(), atol=2e-4, rtol=1e-3)
    assert list(output.features) == list(reference.volumes)
    for key, feature_map in output.features.items():
        assert key.endswith(f".{feature_map.grid}")
        assert (
            sorted(feature_map.cells.tolist()) == reference.masks[feature_map.grid][0, 0].nonzero().tolist()
        )
        expected = reference.volumes[key][0].permute(1, 2, 3, 0)[tuple(feature_map.cells.T)]
        np.testing.assert_allclose(feature_map.values, expected, atol=2e-4, rtol=1e-3, err_msg=key)


def test_features_equal_the_dense_reference_and_leave_the_logits_unchanged(network_and_grids):
    network, grids = network_and_grids
    runner = NetworkRunner(network.info, network.export_weights(), "cpu")
    outputs = runner.run_grids(grids, return_features=True)
    for grid, output, plain_output in zip(grids, outputs, runner.run_grids(grids), strict=True):
        assert np.array_equal(output.logits, plain_output.logits) and plain_output.features == {}
        assert {block.key: block.channels for block in list_blocks(network.info, grid.size)} == {
            key: feature_map.values.shape[1] for key, feature_map in output.features.items()
        }
        if grid.size < 32:  # larger dense references take seconds
            assert_equals_reference(output, DenseReference(network, grid))


def test_each_disabled_branch_equals_the_dense_reference(network_and_grids):
    network, (grid, *_) = network_and_grids
    runner = NetworkRunner(network.info, network.export_weights(), "cpu")
    keys = [block.key for block in list_blocks(network.info, grid.size) if block.can_disable]
    (complete_output,) = runner.run_grids([grid])
    for disabled in [*([key] for key in keys), keys]:
        (output,) = runner.run_grids([grid], return_features=True, disabled_branches=disabled)
        assert not np.allclose(output.logits, complete_output.logits, atol=1e-5)
        assert_equals_reference(output, DenseReference(network, grid, disabled))


@pytest.mark.parametrize("key", ["dgfe.17", "fusion.2", "encoder"])
def test_disabling_an_unknown_branch_lists_the_valid_keys(network_and_grids, key):
    network, (grid, *_) = network_and_grids
    runner = NetworkRunner(network.info, network.export_weights(), "cpu")
    with pytest.raises(InputError, match=f"disabled_branches has '{key}'.*encoder.{grid.size}"):
        runner.run_grids([grid], disabled_branches=[key])
