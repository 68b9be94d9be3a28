import json

import numpy as np
import pytest
from typer.testing import CliRunner

import fgcore
from fgcore.cli import build_app, evaluate
from fgcore.training.config import TrainingConfig
from fgcore.training.trainer import Reporter, train


def write_shapes(directory, count, uniform=0):
    """Boxes whose upper half is part 2, but for the first `uniform`, which are part 1 throughout."""
    directory.mkdir(parents=True)
    for index in range(count):
        points = np.random.default_rng([index, *directory.name.encode()]).random((300, 3))
        labels = 1 + (points[:, 2] > 0.5) * (index >= uniform)
        np.savetxt(directory / f"{index}.csv", np.column_stack([points, labels]), header="x y z label")
    return directory


def run_command(*arguments):
    return CliRunner().invoke(build_app(), [*map(str, arguments), "--json"], catch_exceptions=False)


def train_model(directory, output, task):
    reporter, notices = Reporter(), []
    reporter.report_notice = notices.append
    settings = fgcore.Settings(grid=8, points=256, up="z")
    train(
        TrainingConfig(directory, output, task=task, settings=settings, epochs=1, batch_size=2),
        "cpu",
        reporter,
    )
    return fgcore.load_model(output).info, "\n".join(notices)


def test_a_flat_directory_of_labeled_files_trains_and_scores_a_part_model(tmp_path):
    directory, model = write_shapes(tmp_path / "My Valve", 3), tmp_path / "mine.safetensors"
    assert train_model(directory, model, "parts")[0].parts == {"My Valve": ("part 1", "part 2")}
    scores = json.loads(run_command("evaluate", directory, "--model", model, "--no-cache").stdout)
    assert ["iou" in sample for sample in scores["samples"]] == [True] * 3
    parts = json.loads(
        run_command("segment", directory / "0.csv", "--model", model, "--category", "my_valve").stdout
    )
    assert parts["category"] == "My Valve"


def test_training_reports_how_it_interpreted_the_labels(tmp_path):
    write_shapes(tmp_path / "set/pump", 5, uniform=3)
    write_shapes(tmp_path / "set/rock", 2, uniform=2)
    info, notices = train_model(tmp_path / "set", tmp_path / "mine.safetensors", None)
    assert info.classes == ("pump",)
    assert "this is a part model" in notices and "class rock has no part labels" in notices


def test_evaluate_reports_shapes_in_no_split(tmp_path):
    write_shapes(tmp_path / "set/desk/test", 1)
    write_shapes(tmp_path / "set/chair", 2)
    assert "left out 2 shapes in no split" in run_command("evaluate", tmp_path / "set").stderr
    assert len(json.loads(run_command("evaluate", tmp_path / "set", "--split", "ALL").stdout)["samples"]) == 3


def test_evaluate_overwrites_neither_a_shape_nor_another_output(tmp_path):
    shape = write_shapes(tmp_path / "set/desk", 1) / "0.csv"
    with pytest.raises(fgcore.InputError, match="data set's shapes"):
        run_command("evaluate", tmp_path / "set", "--csv", shape, "--overwrite")
    with pytest.raises(fgcore.InputError, match="two of the outputs"):
        run_command("evaluate", tmp_path / "set", "--csv", tmp_path / "out", "--html", tmp_path / "out")
    assert len(fgcore.load(shape).points) == 300


def test_files_are_written_after_a_broken_pipe(tmp_path, monkeypatch):
    def raise_broken_pipe(*_, **__):
        raise BrokenPipeError

    write_shapes(tmp_path / "set/desk", 2)
    monkeypatch.setattr(evaluate, "print_lines", raise_broken_pipe)
    with pytest.raises(BrokenPipeError):
        evaluate.evaluate(tmp_path / "set", csv=tmp_path / "out.csv")
    assert len((tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()) == 3
