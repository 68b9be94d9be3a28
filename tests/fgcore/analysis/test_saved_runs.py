"""Evaluations kept on disk."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fgcore import open_dataset
from fgcore.analysis import saved_runs
from fgcore.analysis.results import Evaluation, SampleResult
from fgcore.analysis.saved_runs import RunStore
from fgcore.errors import InputError
from fgcore.settings import Settings

VERSION_1_RUNS = Path(__file__).parents[2] / "fixtures" / "v1" / "runs"


def write_dataset(root, offset=0):
    for index, name in enumerate(("chair/a", "chair/b", "table/c")):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}.xyz").write_bytes(f"0 0 0\n1 0 {index + offset}\n0 1 0\n".encode())
    return open_dataset(root)


def make_evaluation(dataset, seed=0):
    outcomes = tuple(
        SampleResult(
            sample,
            sample.truth,
            "chair",
            np.array([0.75, 0.25]),
            np.arange(4, dtype=np.float32) + index,
            "-y",
            part_confusion=np.array([[1, 1, 0], [0, 1, 0]]) if index else None,
            unknown=index == 1,
            part_labels=np.array([0, 1, 1], np.int16) if index else None,
        )
        for index, sample in enumerate(dataset.samples)
    )
    settings = Settings(16, 4, 1024, seed, "z", "nearest", 30.0, True, (0.0, 0.1, 1.0))
    parts = {"chair": ("seat", "leg"), "table": ("top", "leg")}
    return Evaluation(
        "mine", ("chair", "table"), settings, parts, outcomes, (), len(outcomes), uses_grid=False
    )


def assert_equal_evaluations(actual, expected):
    for field in (
        "model",
        "model_classes",
        "settings",
        "parts",
        "uses_grid",
        "has_labels",
        "has_scores",
        "notes",
    ):
        assert getattr(actual, field) == getattr(expected, field)
    for actual_outcome, expected_outcome in zip(actual.outcomes, expected.outcomes, strict=True):
        for field in SampleResult.__dataclass_fields__:
            np.testing.assert_equal(getattr(actual_outcome, field), getattr(expected_outcome, field))


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "shapes")


def test_a_run_reads_back_whole_and_a_repeat_keeps_its_name(dataset):
    evaluation = make_evaluation(dataset)
    store = RunStore(dataset)
    store.rename_run(store.save_run(evaluation, "all"), "baseline")
    store.save_run(evaluation, "all")
    (run,) = RunStore(dataset).list_runs()
    assert (run.name, run.metric, run.score) == ("baseline", "instance mIoU", 0.5)
    assert_equal_evaluations(store.read_evaluation(run), evaluation)


def test_a_version_1_run_opens_whole(dataset):
    store = RunStore(dataset)
    shutil.copytree(VERSION_1_RUNS, store.directory)
    (run,) = store.list_runs()
    assert (run.name, run.split, run.model_reference) == ("baseline", "all", "mine.py:load")
    assert_equal_evaluations(store.read_evaluation(run), make_evaluation(dataset))


def test_runs_follow_a_moved_data_set_but_not_another_with_the_same_names(dataset, tmp_path):
    run = RunStore(dataset).save_run(make_evaluation(dataset), "all")
    assert RunStore(write_dataset(tmp_path / "other", offset=5)).list_runs() == []
    root = dataset.root.rename(tmp_path / "moved")
    shutil.copy(root / "chair" / "a.xyz", root / "table" / "a.xyz")  # renames the sample "a"
    (root / "chair" / "b.xyz").write_text("0 0 0\n2 0 0\n0 2 0\n")
    store = RunStore(open_dataset(root))
    assert store.list_runs() == [run]
    evaluation = store.read_evaluation(run)
    assert [outcome.sample.path for outcome in evaluation.outcomes] == [
        root / "chair/a.xyz",
        root / "table/c.xyz",
    ]
    assert "1 of the saved run's 3 samples" in evaluation.notes[0]


def test_only_unnamed_runs_expire(dataset, monkeypatch):
    monkeypatch.setattr(saved_runs, "MAX_UNNAMED_RUNS", 2)
    store = RunStore(dataset)
    for seed in range(5):
        store.save_run(make_evaluation(dataset, seed), "all", name="first" if seed == 0 else "")
    assert [run.settings.seed for run in store.list_runs()] == [0, 3, 4]
    assert len(list(store.directory.iterdir())) == 6


def test_a_corrupt_or_newer_run_does_not_hide_the_others_and_is_kept(dataset):
    store = RunStore(dataset)
    corrupt, newer = (store.save_run(make_evaluation(dataset, seed), "all") for seed in range(2))
    arrays_path, newer_path = (
        store.directory / f"{corrupt.run_id}.npz",
        store.directory / f"{newer.run_id}.json",
    )
    arrays_path.write_bytes(arrays_path.read_bytes()[:-40])
    newer_path.write_text(json.dumps({**json.loads(newer_path.read_text()), "version": 2}))
    imported = store.save_run(replace(make_evaluation(dataset), settings=None), "all")
    assert store.list_runs() == [corrupt, imported]
    assert newer_path.exists()
    with pytest.raises(InputError, match="the saved run is corrupt"):
        store.read_evaluation(corrupt)
