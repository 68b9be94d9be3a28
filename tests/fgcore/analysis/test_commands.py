"""`fgcore evaluate` and `fgcore sweep`, and the files that they write."""

import csv
import sys

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix
from typer.testing import CliRunner

from fgcore.analysis.cache import get_cache_directory
from fgcore.cli import build_app
from fgcore.datasets import bundled_samples, open_dataset
from fgcore.datasets.correction_store import CorrectionStore
from fgcore.datasets.verdicts import Verdict
from fgcore.errors import InputError

COARSE = ("--grid", 12, "--k", 2, "--points", 512, "--up", "z")


def test_evaluate_agrees_with_predict(run_json, furniture):
    result, (record,) = run_json("evaluate", furniture, *COARSE, "--no-cache")
    _, predictions = run_json("predict", *(sample["path"] for sample in record["samples"]), *COARSE)
    truth, labels = ([sample[key] for sample in record["samples"]] for key in ("truth", "label"))
    assert result.exit_code == 0
    assert labels == [prediction["best_label"] for prediction in predictions]
    assert record["confusion"] == confusion_matrix(truth, labels, labels=record["classes"]).tolist()
    assert record["accuracy_interval"][0] < record["accuracy"] == np.mean(np.equal(truth, labels))
    assert not get_cache_directory().exists()


def test_unreadable_files_are_listed_and_the_rest_are_scored(run_json, furniture):
    (furniture / "desk" / "test" / "cut.off").write_text("OFF\n9 9 0\n0 0 0\n")
    result, (record,) = run_json("evaluate", furniture, *COARSE)
    assert (result.exit_code, record["unreadable"]) == (1, 1)
    assert "cut.off" in record["failures"][0]["error"]
    assert "cut.off" in result.stderr
    assert np.sum(record["confusion"]) == len(list(furniture.glob("*/test/*.ply")))


def test_a_part_model_reports_miou(run_json):
    result, (record,) = run_json("evaluate", bundled_samples(), "--model", "shapenetpart", *COARSE)
    assert record["instance_miou"] == pytest.approx(np.mean([sample["iou"] for sample in record["samples"]]))
    assert record["class_miou"] == pytest.approx(np.mean(list(record["category_iou"].values())))
    assert "without part labels" in result.stderr


def test_sweep_equals_evaluate_at_each_setting(run_json, furniture):
    common = (furniture, "--points", 512, "--classes", "Desk", "--no-cache")
    _, records = run_json("sweep", *common, "--grid", "8,24", "--k", "1,4")
    assert [(line["grid"], line["k"]) for line in records] == [(8, 1), (8, 4), (24, 1), (24, 4)]
    for line in records:
        _, (record,) = run_json("evaluate", *common, "--grid", line["grid"], "--k", line["k"])
        assert line["accuracy"] == record["accuracy"]
        assert {sample["truth"] for sample in record["samples"]} == {"desk"}


@pytest.mark.parametrize(("command", "heading"), [("evaluate", "Retrieval mAP"), ("sweep", "K 2")])
def test_text_output(furniture, command, heading):
    result = CliRunner().invoke(build_app(), [command, str(furniture), *map(str, COARSE)])
    assert result.exit_code == 0
    assert heading in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--grid", "8;16"), "commas"),
        (("--grid", "4"), "8 to 64"),
        (("--classes", "lamp"), "no class 'lamp'"),
    ],
)
def test_bad_options_name_the_cause(run_json, furniture, arguments, cause):
    with pytest.raises(InputError, match=cause):
        run_json("sweep", furniture, *arguments)


def test_a_file_is_replaced_only_with_overwrite(run_json, furniture, tmp_path):
    (tmp_path / "old.csv").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        run_json("evaluate", furniture, "--csv", tmp_path / "old.csv")
    assert (tmp_path / "old.csv").read_text() == "mine"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not allow such names")
def test_names_stay_text_in_every_export(run_json, furniture, tmp_path):
    (furniture / "desk" / "test" / "corner-desk.ply").rename(furniture / "desk" / "test" / "=1+é.ply")
    (furniture / "desk").rename(furniture / "<b>desk")
    verdicts = {
        "=1+é": Verdict("wrong label", "@SUM(A1)<script>", "table"),
        "office-desk": Verdict("ambiguous"),
    }
    CorrectionStore(open_dataset(furniture)).save_verdicts(verdicts)
    files = {kind: tmp_path / f"out.{kind}" for kind in ("csv", "embeddings", "html")}
    run_json(
        "evaluate",
        furniture,
        *COARSE,
        *(argument for k, path in files.items() for argument in (f"--{k}", path)),
    )

    with files["csv"].open(encoding="utf-8-sig", newline="") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    assert (rows["'=1+é"]["note"], rows["'=1+é"]["corrected_label"]) == ("'@SUM(A1)<script>", "table")
    assert (rows["office-desk"]["split"], rows["office-desk"]["verdict"]) == ("train", "ambiguous")
    with np.load(files["embeddings"], allow_pickle=False) as arrays:
        assert "=1+é" in arrays["names"]
        assert len(arrays["embeddings"]) == len(arrays["labels"]) == len(rows) - 1
    page = files["html"].read_text(encoding="utf-8")
    assert "&lt;b&gt;desk" in page
    assert "data:image/png" in page
    assert not any(text in page for text in ("<b>desk", "<script", "http://", "https://"))
