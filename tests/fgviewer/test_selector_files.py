"""Data sets that share a directory, and are opened by a class list or by an HDF5 shard."""

import h5py
import numpy as np
import pytest

import fgcore
import fgviewer
from fgcore.datasets.known import MODELNET_KINDS


def write_resampled(root):
    rng = np.random.default_rng(0)
    classes = {kind: sorted(names) for names, kind in MODELNET_KINDS.items()}
    for kind, names in classes.items():
        (root / f"{kind}_shape_names.txt").write_text("\n".join(names))
        (root / f"{kind}_test.txt").write_text("\n".join(f"{name}_0001" for name in names))
    for name in classes["modelnet40"]:
        (root / name).mkdir()
        np.savetxt(root / name / f"{name}_0001.txt", rng.random((64, 3)), delimiter=",")
    return root / "modelnet10_shape_names.txt"


def write_shard_variants(root):
    rng = np.random.default_rng(0)
    for variant, shape_count in (("clean", 2), ("noisy", 3)):
        for split in ("train", "test"):
            with h5py.File(root / f"{variant}_{split}.h5", "w") as file:
                file["data"], file["label"] = rng.random((shape_count, 64, 3)), np.arange(shape_count)
    return root / "noisy_test.h5"


@pytest.mark.parametrize(
    ("write_dataset", "sample_count"), [(write_resampled, 10), (write_shard_variants, 6)]
)
def test_the_window_and_its_workspace_open_the_selected_data_set(
    qtbot, wait_until_idle, tmp_path, write_dataset, sample_count
):
    (root := tmp_path / "shapes").mkdir()
    dataset = fgcore.open_dataset(write_dataset(root))
    assert len(dataset.samples) == sample_count
    workspace_path = tmp_path / "saved.fgview"
    for data in (dataset, workspace_path):
        window = fgviewer.show(data, block=False, device="cpu")
        try:
            wait_until_idle(window)
            assert window.errors == []
            assert window.session.dataset_context.dataset.samples == dataset.samples
            assert window.session.result.pane.source.name in dataset.by_name
            window.documents.save_workspace(workspace_path)
            wait_until_idle(window)
        finally:
            window.close()


def test_an_hdf5_file_with_one_shape_opens_as_a_shape(qtbot, wait_until_idle, tmp_path):
    with h5py.File(path := tmp_path / "shape.h5", "w") as file:
        file["points"] = np.random.default_rng(0).random((300, 3))
    window = fgviewer.show(path, block=False, device="cpu")
    try:
        wait_until_idle(window)
        assert len(window.session.result.shape.points) == 300 and window.errors == []
    finally:
        window.close()
