"""The commands with `--model FILE.py:FUNCTION` and `--predictions`."""

import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

import fgcore
from fgcore.cli import build_app, format_fatal_error
from fgcore.cli.output import print_json
from fgcore.datasets import get_default_sample

MODEL_SOURCE = """
import fgcore, torch
print("a message from the file")

class Aspect(torch.nn.Module):
    def forward(self, points):
        print("a message from the network")
        width, _, height = (points.amax(1) - points.amin(1)).T
        return 5 * torch.stack([width - height, height - width], 1) + 0 / height[:, None]

def load():
    return fgcore.wrap_model(Aspect(), ["flat", "tall\\x1b[31m"], points=64)

def load_broken():
    return fgcore.wrap_model(lambda points: points.view(7), ["flat", "tall"])

def load_parts():
    def network(points, category):
        return torch.stack([-points[..., 2], points[..., 2]], 2)

    return fgcore.wrap_model(network, ["flat"], parts={"flat": ["part 1", "part 2"]}, points=64)
"""


def invoke(*arguments):
    return CliRunner().invoke(build_app(), [*map(str, arguments)], catch_exceptions=False)


def write_box(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    points = np.random.default_rng([*path.name.encode()]).random((64, 3)) * size
    labels = 1 + (points[:, 2] > points[:, 2].mean())
    np.savetxt(path, np.column_stack([points, labels]), header="x y z label")
    return path


@pytest.fixture
def script(tmp_path):
    (tmp_path / "net.py").write_text(MODEL_SOURCE)
    return tmp_path / "net.py"


@pytest.fixture
def boxes(tmp_path):
    for index, size in enumerate([(3, 1, 1), (2, 1, 1), (1, 1, 2)]):
        write_box(tmp_path / "boxes" / "flat" / f"{index}.txt", size)
    return tmp_path / "boxes"


def test_an_edit_of_the_file_changes_the_results_and_the_csv_restores_them(script, boxes, tmp_path):
    command = ("evaluate", boxes, "--model", f"{script}:load", "--json")
    record = json.loads(
        invoke(*command, "--csv", tmp_path / "run.csv", "--html", tmp_path / "run.html").stdout
    )
    assert (record["accuracy"], record["unknown_rate"]) == (pytest.approx(2 / 3), 0)
    assert "a message from the network" not in invoke(*command).stderr  # every result was cached
    script.write_text(MODEL_SOURCE.replace("return 5 *", "return -5*"))
    assert json.loads(invoke(*command).stdout)["accuracy"] == pytest.approx(1 / 3)
    saved = json.loads(invoke("evaluate", boxes, "--predictions", tmp_path / "run.csv", "--json").stdout)
    assert (saved["confusion"], saved["settings"], saved["missing_names"]) == (record["confusion"], None, [])
    with pytest.raises(fgcore.InputError, match="an input of the command"):
        invoke(
            "evaluate",
            boxes,
            "--predictions",
            tmp_path / "run.csv",
            "--csv",
            tmp_path / "run.csv",
            "--overwrite",
        )


def test_nan_for_one_shape_fails_only_that_shape(script, boxes):
    write_box(boxes / "flat" / "plane.txt", (1, 1, 0))
    for _ in ("computed", "cached"):
        result = invoke("evaluate", boxes, "--model", f"{script}:load", "--json")
        record = json.loads(result.stdout)
        assert (result.exit_code, len(record["samples"])) == (1, 3)
        assert record["failures"][0]["error"] == "plane: net.py:load: the network returned NaN scores"


def test_a_network_that_always_fails_stops_with_the_cause(script, boxes):
    with pytest.raises(fgcore.InputError, match=r"RuntimeError: shape '\[7\]' is invalid.*net.py, line 15"):
        invoke("evaluate", boxes, "--model", f"{script}:load_broken")
    with pytest.raises(fgcore.InputError, match="nothing to sweep"):
        invoke("sweep", boxes, "--model", f"{script}:load")


def test_a_given_category_is_not_scored_as_a_prediction(script, boxes, tmp_path):
    command = ("evaluate", boxes, "--model", f"{script}:load_parts")
    record = json.loads(invoke(*command, "--json", "--embeddings", tmp_path / "run.npz").stdout)
    assert (record["instance_miou"], record["accuracy"]) == (1, None)
    text = invoke(
        "evaluate", boxes, "--predictions", tmp_path / "run.npz", "--html", tmp_path / "run.html"
    ).stdout
    assert "Instance mIoU  100.0%" in text and "ccuracy" not in text
    assert "Confusion" not in (tmp_path / "run.html").read_text(encoding="utf-8")


def test_a_negative_up_direction_and_columns(script, tmp_path):
    np.savetxt(tmp_path / "cloud.txt", np.random.default_rng(0).random((64, 4)) * [9, 1, 5, 1])
    command = (
        "predict",
        tmp_path / "cloud.txt",
        "--model",
        f"{script}:load",
        "--columns",
        "_,x,y,z",
        "--json",
    )
    record = json.loads(invoke(*command, "--up", "-y").stdout)
    assert (record["up"], record["label"], record["best_label"]) == ("-y", "tall\x1b[31m", "tall\x1b[31m")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not allow such names")
@pytest.mark.parametrize("command", ["predict", "evaluate", "robustness"])
def test_control_characters_never_reach_the_terminal(script, boxes, command):
    tall = write_box(boxes / "tall\x1b[31m" / "a\x07\nb.txt", (1, 1, 3))
    (broken := boxes / "flat" / "c\x1b]0;.off").write_text("OFF\n9 9 0\n")
    inputs = (tall, broken) if command == "predict" else (boxes,)
    output = invoke(command, *inputs, "--model", f"{script}:load").output
    assert r"c\x1b]0;" in output
    assert not any(text in output for text in ("\x1b", "\x07", "\nb.txt"))


def test_only_example_code_keeps_its_line_breaks():
    assert format_fatal_error(fgcore.InputError("a\n\x1b")) == r"error: a\n\x1b"
    with pytest.raises(fgcore.InputError) as raised:
        fgcore.load_model("best\x1b.pt")
    assert "\ndef load():\n" in format_fatal_error(raised.value)
    assert "\x1b" not in format_fatal_error(raised.value)


def test_an_unexpected_exception_does_not_end_the_batch(script, boxes, monkeypatch):
    load = fgcore.load
    monkeypatch.setattr("fgcore.formats.load", lambda path, *rest: 1 / 0 if path.stem == "0" else load(path))
    result = invoke("predict", *sorted(boxes.glob("*/*")), "--model", f"{script}:load", "--json")
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert (result.exit_code, ["error" in record for record in records]) == (1, [True, False, False])


def test_json_has_null_for_numbers_that_are_not_finite(capsys):
    print_json({"values": (1.5, np.float64("nan")), "nested": {"bound": -np.inf}})
    assert capsys.readouterr().out == '{"values": [1.5, null], "nested": {"bound": null}}\n'


def test_predict_with_a_shipped_model_imports_no_heavy_library():
    code = (
        "import sys; from fgcore.cli import build_app; build_app()(standalone_mode=False);"
        "print({'torch', 'jinja2', 'open3d', 'PySide6'} & sys.modules.keys())"
    )
    command = [sys.executable, "-c", code, "predict", get_default_sample(), "--device", "cpu"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.endswith("set()\n")
