"""Model files. The version 1 fixtures and their reference outputs were written by release 35e7bc8."""

import lzma
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

import fgcore
from fgcore import InputError
from fgcore.model_info import read_model_info
from fgcore.network.serialization import read_weights, write_weights
from fgcore.network.torch_module import load_network, write_model

FIXTURES = Path(__file__).parents[2] / "fixtures/v1/models"
GRID_SIZES = {"elastic-classifier": (8, 16, 23, 64), "elastic-parts": (8, 16, 23, 64), "paper-parts": (10,)}


def extract_fixture(name, directory):
    path = directory / f"{name}.safetensors"
    path.write_bytes(lzma.decompress((FIXTURES / f"{path.name}.xz").read_bytes()))
    return path


@pytest.fixture
def model_file(tmp_path):
    """Path, description and tensors of a version 1 file."""
    path = extract_fixture("elastic-classifier", tmp_path)
    return path, read_model_info(path), safetensors.numpy.load_file(path)


def assert_gives_reference_outputs(path, name):
    model = fgcore.load_model(path, "cpu")
    with np.load(FIXTURES / "reference.npz") as reference:
        for size in GRID_SIZES[name]:
            prediction = model.predict(reference["points"], grid=size, up="z", heading=0, category="chair")
            np.testing.assert_allclose(prediction.logits, reference[f"{name}/{size}/logits"], atol=1e-4)
            if model.info.parts:
                parts = prediction.parts
                np.testing.assert_array_equal(parts.labels, reference[f"{name}/{size}/labels"])
                np.testing.assert_allclose(
                    parts.confidence, reference[f"{name}/{size}/confidence"], atol=1e-4
                )


@pytest.mark.parametrize("name", GRID_SIZES)
def test_version_1_files_give_the_released_outputs_also_after_a_round_trip_through_torch(name, tmp_path):
    path = extract_fixture(name, tmp_path)
    assert_gives_reference_outputs(path, name)
    info = read_model_info(path)
    write_model(tmp_path / "copy.safetensors", info, load_network(path.read_bytes(), info, path))
    assert_gives_reference_outputs(tmp_path / "copy.safetensors", name)


def test_a_version_2_file_gives_the_released_outputs(tmp_path):
    stored = FIXTURES.parents[1] / "v2/models/elastic-classifier.safetensors.xz"
    (path := tmp_path / stored.stem).write_bytes(lzma.decompress(stored.read_bytes()))
    assert_gives_reference_outputs(path, "elastic-classifier")


def test_the_checksum_detects_changed_tensors_and_changed_metadata(model_file):
    path, info, tensors = model_file
    write_weights(path, info, tensors)
    content = path.read_bytes()
    assert read_weights(content, info, path).keys() == tensors.keys()
    middle = len(content) // 2
    corrupt_contents = [
        content[:middle] + bytes(4096) + content[middle + 4096 :],
        content[:-2] + bytes([content[-2] ^ 1]) + content[-1:],
        content.replace(b"chair", b"chain"),
    ]
    for corrupt_content in corrupt_contents:
        path.write_bytes(corrupt_content)
        with pytest.raises(InputError, match="checksum"):
            fgcore.load_model(path)


@pytest.mark.parametrize(
    ("key", "change", "cause"),
    [
        ("widen.weight", lambda tensor: np.full_like(tensor, np.nan), "contains NaN or infinite"),
        ("upright.bias", lambda tensor: tensor + np.inf, "contains NaN or infinite"),
        ("widen.norm.running_var", lambda tensor: -1 - tensor, "contains negative variances"),
        ("widen.weight", lambda tensor: tensor[1:], r"has shape \(7, 256\), expected \(8, 256\)"),
        ("widen.weight", lambda tensor: tensor.astype(np.int16), "has dtype int16"),
        ("widen.weight", lambda tensor: None, "is missing"),
    ],
)
def test_a_bad_tensor_in_a_file_without_checksum_is_named(model_file, key, change, cause):
    path, info, tensors = model_file
    tensors[key] = change(tensors[key])
    stored = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    safetensors.numpy.save_file(stored, path, info.to_metadata())
    with pytest.raises(InputError, match=f"tensor '{key}' {cause}"):
        fgcore.load_model(path)


def test_a_small_file_that_claims_huge_layers_is_refused_without_allocating_them(model_file):
    path, info, _ = model_file
    huge_info = replace(
        info, architecture=replace(info.architecture, widths=(4096,) * 5, block_widths=(4096,) * 5)
    )
    safetensors.numpy.save_file({"widen.weight": np.zeros((1, 1), np.float16)}, path, huge_info.to_metadata())
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="do not match"):
            read_weights(path.read_bytes(), huge_info, path)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()
    with pytest.raises(InputError, match="do not match"):
        load_network(path.read_bytes(), huge_info, path)


def test_weights_that_overflow_half_precision_are_not_written(model_file):
    path, info, tensors = model_file
    content = path.read_bytes()
    with pytest.raises(InputError, match="infinite"):
        write_weights(path, info, tensors | {"widen.weight": np.full((8, 256), 1e6, np.float32)})
    assert path.read_bytes() == content


def test_finite_weights_that_give_non_finite_logits_are_an_error(model_file):
    path, info, tensors = model_file
    for key in (
        "blocks_a.2.first.norm.weight",
        "blocks_a.2.second.norm.weight",
        "blocks_a.2.third.norm.weight",
    ):
        tensors[key] = np.full_like(tensors[key], 1e30)
    write_weights(path, info, tensors)
    with pytest.raises(InputError, match="elastic-classifier: its logits are NaN or infinite"):
        fgcore.load_model(path).predict(np.random.default_rng(0).random((500, 3)))


def test_other_files_are_refused_with_the_cause(model_file, tmp_path):
    path, info, tensors = model_file
    torch.save({"weight": torch.zeros(3)}, tmp_path / "pickled")
    (tmp_path / "truncated").write_bytes(path.read_bytes()[:-100])
    safetensors.numpy.save_file(tensors, tmp_path / "foreign")
    safetensors.numpy.save_file(tensors, tmp_path / "newer", info.to_metadata() | {"format_version": "99"})
    safetensors.numpy.save_file(tensors | {"extra": np.zeros(1)}, tmp_path / "extended", info.to_metadata())
    causes = {
        "pickled": "not a usable|PyTorch",
        "truncated": "not a usable",
        "foreign": "no fgcore description",
        "newer": "newer fgviewer",
        "extended": "unexpected tensor 'extra'",
        "absent": "no such model",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*({cause})"):
            fgcore.load_model(tmp_path / name)
