import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
import safetensors.torch
import torch

import fgcore
from fgcore import InputError, Settings
from fgcore.datasets.correction_store import CorrectionStore
from fgcore.datasets.verdicts import Verdict
from fgcore.model_info import read_model_info
from fgcore.network.torch_module import TorchNetwork
from fgcore.training.checkpoint import read_checkpoint
from fgcore.training.config import TrainingConfig
from fgcore.training.paths import get_checkpoint_path, get_log_path
from fgcore.training.trainer import Reporter, train
from tests.fgcore.training.toy_data import make_toy_shape

WITHOUT_DISPLAY_LIBRARIES = """
import sys
sys.modules.update(dict.fromkeys(["open3d", "PySide6", "qtpy", "vtk", "vtkmodules", "pyvista", "fgviewer"]))
from fgcore.cli import main
main()
"""
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def make_arguments(dataset_directory, output, epochs=3):
    arguments = [
        "train",
        dataset_directory,
        "-o",
        output,
        "--task",
        "classes",
        "--up",
        "y",
        "--epochs",
        epochs,
        "--batch-size",
        6,
    ]
    return [*map(str, arguments), "--json", "--device", "cpu"]


def start_fgcore(arguments, prelude=""):
    program = [sys.executable, "-c", prelude + WITHOUT_DISPLAY_LIBRARIES, *arguments]
    return subprocess.Popen(
        program,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | ONE_THREAD,
        start_new_session=True,
    )


def assert_same_weights(first, second):
    torch.testing.assert_close(*map(safetensors.torch.load_file, (first, second)), atol=0, rtol=0)


def test_an_interrupted_and_killed_run_ends_with_the_same_weights_without_display_libraries(
    dataset_directory, tmp_path
):
    uninterrupted, interrupted = tmp_path / "uninterrupted.safetensors", tmp_path / "interrupted.safetensors"
    process = start_fgcore(make_arguments(dataset_directory, uninterrupted, 6))
    assert process.communicate()[0].count("\n") == 6

    save_often = "import fgcore.training.trainer as trainer; trainer._CHECKPOINT_INTERVAL_SECONDS = 0"
    for signal_number, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
        process = start_fgcore(make_arguments(dataset_directory, interrupted, 6), save_often)
        process.stdout.readline()
        process.send_signal(signal_number)
        process.communicate()
        assert process.returncode == status and not interrupted.exists()
    assert (
        "resuming at step" in start_fgcore(make_arguments(dataset_directory, interrupted, 6)).communicate()[1]
    )

    assert_same_weights(uninterrupted, interrupted)
    logs = [
        (tmp_path / f"{name}.metrics.jsonl").read_text().splitlines()
        for name in ("uninterrupted", "interrupted")
    ]
    assert [json.loads(line)["loss"] for line in logs[0]] == [json.loads(line)["loss"] for line in logs[1]]
    assert str(tmp_path) not in read_model_info(uninterrupted).command
    predicting = start_fgcore(
        ["predict", str(dataset_directory / "Cone/Cone-0.csv"), "--model", str(uninterrupted), "--json"]
    )
    assert list(json.loads(predicting.communicate()[0])["probabilities"]) == ["Cone", "My cup"]


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")
def test_batches_from_worker_processes_give_the_same_weights(config, monkeypatch):
    config = replace(config, task="parts", epochs=2)
    train(config, "cpu")
    monkeypatch.setattr("fgcore.training.data_loader.get_worker_count", lambda _: 2)
    train(with_workers := replace(config, output=config.output.with_stem("with_workers")), "cpu")
    assert_same_weights(config.output, with_workers.output)


def test_two_processes_train_under_torchrun(dataset_directory, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--standalone"]
    arguments = [
        "--local-addr",
        "127.0.0.1",
        "-m",
        "fgcore",
        *make_arguments(dataset_directory, tmp_path / "model.safetensors"),
    ]
    done = subprocess.run(
        [*launcher, *arguments], capture_output=True, text=True, env=os.environ | ONE_THREAD, check=True
    )
    assert [json.loads(line)["epoch"] for line in done.stdout.splitlines()] == [1, 2, 3]
    assert fgcore.load_model(tmp_path / "model.safetensors").info.classes == ("Cone", "My cup")


def test_fine_tuning_learns_new_classes_and_reports_bad_files(config, dataset_directory, reporter):
    (dataset_directory / "Cone/broken.off").write_text("OFF\n9 9 0\n")
    shutil.copy(dataset_directory / "Cone/Cone-1.csv", dataset_directory / "My cup/twin.csv")
    assert train(
        replace(config, base="modelnet10", task=None, settings=Settings(), epochs=20), "cpu", reporter
    )
    assert any("unreadable" in line and "broken.off" in line for line in reporter.notices)
    assert any("duplicate" in line and "twin" in line and "labeled" in line for line in reporter.notices)
    model = fgcore.load_model(config.output)
    class_names = ["Cone", "My cup"] * 5
    assert [
        model.predict(make_toy_shape(class_name, 100 + seed)[0]).label
        for seed, class_name in enumerate(class_names)
    ] == class_names
    assert "ModelNet" in model.info.terms


def test_fine_tuning_learns_new_parts(config):
    assert train(replace(config, base="shapenetpart", task=None, epochs=30), "cpu")
    points, truth = make_toy_shape("Cone", 100)
    assert (
        fgcore.load_model(config.output).predict(points, category="Cone").parts_at(points)[0] == truth
    ).mean() > 0.85


@pytest.mark.parametrize("task", ["classes", "parts"])
def test_the_paper_recipe_trains_and_is_fixed(config, task):
    train(
        replace(
            config,
            recipe="paper",
            task=task,
            normals=True,
            settings=Settings(8, 2, up="y"),
            epochs=8,
            learning_rate=1e-3,
        ),
        "cpu",
    )
    losses = [json.loads(line)["loss"] for line in get_log_path(config.output).read_text().splitlines()]
    assert losses[-1] < 0.8 * losses[0]
    model = fgcore.load_model(config.output)
    assert model.info.grid_range == (8, 8)
    assert (model.predict(make_toy_shape("Cone", 0)[0]).parts is not None) == (task == "parts")


def test_corrected_labels_feed_training(config, dataset_directory):
    dataset = fgcore.open_dataset(dataset_directory)
    store = CorrectionStore(dataset)
    store.save_verdicts({sample.name: Verdict("wrong label", "", "Spike") for sample in dataset.samples[:4]})
    train(replace(config, verdicts=store.path), "cpu")
    assert read_model_info(config.output).classes == ("Cone", "My cup", "Spike")


def test_nothing_stored_is_replaced_without_overwrite(config):
    stop = Event()

    class StopAtOnce(Reporter):
        def report_step(self, *_):
            stop.set()

    assert not train(config, "cpu", StopAtOnce(), stop)
    with pytest.raises(InputError, match="other data or options"):
        train(replace(config, epochs=2), "cpu")
    config.output.write_bytes(b"another model")
    with pytest.raises(InputError, match="exists already"):
        train(config, "cpu")
    config.output.unlink()
    assert train(config, "cpu")
    assert not get_checkpoint_path(config.output).exists()
    with pytest.raises(InputError, match="exists already"):
        train(config, "cpu")
    assert train(replace(config, epochs=2), "cpu", overwrite=True)


def test_running_out_of_memory_splits_the_batch(config, reporter, monkeypatch):
    forward = TorchNetwork.forward

    def fail_on_large_batches(self, batch, *rest):
        if batch.shape_count > 4:
            raise torch.OutOfMemoryError
        return forward(self, batch, *rest)

    monkeypatch.setattr(TorchNetwork, "forward", fail_on_large_batches)
    assert train(config, "cpu", reporter)
    assert "2 micro-batches" in reporter.notices[-1]


def test_one_class_is_refused(config, dataset_directory):
    shutil.rmtree(dataset_directory / "Cone")
    with pytest.raises(InputError, match="at least two classes"):
        train(config, "cpu")


def test_options_that_would_lose_a_file_or_train_on_the_wrong_shapes_are_refused(dataset_directory, tmp_path):
    for name in ("mine.checkpoint", "chair.off"):
        with pytest.raises(fgcore.InputError, match=r"must end in \.safetensors"):
            train(TrainingConfig(dataset_directory, tmp_path / name), overwrite=True)
    config = TrainingConfig(
        dataset_directory, tmp_path / "mine.safetensors", settings=fgcore.Settings(up="z")
    )
    with pytest.raises(fgcore.InputError, match="no class cnoe to skip"):
        train(replace(config, skip_classes=("My Cup", "cnoe")))
    (tmp_path / "held").mkdir()
    (tmp_path / "held/test").symlink_to(dataset_directory)
    with pytest.raises(fgcore.InputError, match="all in test or val"):
        train(replace(config, dataset=tmp_path / "held"))


def test_a_model_keeps_the_sampler_that_it_was_trained_with(config):
    train(replace(config, settings=replace(config.settings, sampler="farthest")), "cpu")
    model, points = fgcore.load_model(config.output, "cpu"), make_toy_shape("Cone", 20)[0]
    kept = {name: model.predict(points, k=2, sampler=name).grid.kept for name in ("nearest", "farthest")}
    assert np.array_equal(model.predict(points, k=2).grid.kept, kept["farthest"])
    assert not np.array_equal(kept["nearest"], kept["farthest"])

    fine_tuned = replace(config, base=str(config.output), output=config.output.with_stem("fine_tuned"))
    train(fine_tuned, "cpu")
    assert read_model_info(fine_tuned.output).sampler == "farthest"


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")
def test_sigterm_to_the_process_group_writes_a_checkpoint_despite_loader_workers(dataset_directory, tmp_path):
    output = tmp_path / "model.safetensors"
    use_workers = "import fgcore.training.data_loader as loader; loader.get_worker_count = lambda device: 2"
    process = start_fgcore(make_arguments(dataset_directory, output, 500), use_workers)
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGTERM)
    process.communicate()
    assert process.returncode == 130
    assert read_checkpoint(get_checkpoint_path(output)).state.step >= 3


def test_real_scans_and_a_teacher_join_a_run_by_class_name(config, dataset_directory, tmp_path, reporter):
    train(config, "cpu")
    scans = shutil.copytree(dataset_directory, tmp_path / "scans")
    (scans / "My cup").rename(scans / "bookshelf")
    (scans / "fgdataset.json").write_text('{"up": "y", "terms": "scan terms"}')
    student = replace(config, output=config.output.with_stem("student"), real_scans=scans)
    train(replace(student, teachers=(str(config.output),)), "cpu", reporter)
    assert reporter.notices[-1].startswith("32 training and 3 validation shapes, 2 classes")
    assert "scan terms" in read_model_info(student.output).terms
    with pytest.raises(InputError, match="lacks the classes Cone, My cup"):
        train(replace(student, teachers=("modelnet10",)), "cpu", overwrite=True)
