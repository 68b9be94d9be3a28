import json
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

import fgcore
from fgcore.cli import build_app
from fgcore.datasets import bundled_samples
from fgcore.preprocessing.sampling import sample_points

CHAIR = bundled_samples() / "chair/test/ladder-back-chair.ply"


def run_command(*arguments):
    result = CliRunner().invoke(build_app(), [*map(str, arguments), "--json"], catch_exceptions=False)
    return result.exit_code, [json.loads(line) for line in result.stdout.splitlines()]


def test_predict_matches_python_and_continues_after_a_bad_file(tmp_path):
    status, (missing, chair) = run_command(
        "predict", tmp_path / "absent.off", CHAIR, "--grid", 24, "--k", 2, "--seed", 5
    )
    assert status == 1
    assert set(missing) == {"path", "error"} and "absent.off" in missing["error"]
    assert (
        chair["probabilities"]
        == fgcore.load_model().predict(fgcore.load(CHAIR), grid=24, k=2, seed=5).probabilities
    )


def test_segment_labels_every_row_in_file_order_and_writes_them(tmp_path):
    points = sample_points(fgcore.load(CHAIR), 5000, 0)[0]
    points[7] = np.nan
    source, target = tmp_path / "chair.xyz", tmp_path / "parts.ply"
    np.savetxt(source, points)
    status, (record,) = run_command("segment", source, "-o", target)
    labels = np.array(record["labels"])
    assert (status, record["category"], record["parts"]) == (0, "chair", ["back", "seat", "leg", "arm"])
    assert np.flatnonzero(labels < 0).tolist() == [7]
    assert points[labels == 0, 2].mean() > points[labels == 1, 2].mean() > points[labels == 2, 2].mean()
    assert (fgcore.load(target).labels == labels[labels >= 0]).all()

    written = target.read_bytes()
    assert run_command("segment", source, "--category", "table", "-o", target)[0] == 1
    assert target.read_bytes() == written


def test_a_shape_that_fits_no_category_is_no_failure():
    toilet = next((bundled_samples() / "toilet").rglob("*.ply"))
    status, (record,) = run_command("segment", toilet)
    assert (status, record["category"], record["parts"], set(record["labels"])) == (0, None, [], {-1})


def test_several_files_go_to_a_directory_and_never_over_each_other(tmp_path):
    other = bundled_samples() / "chair/test/office-chair.ply"
    assert run_command("segment", CHAIR, other, "-o", tmp_path / "out")[0] == 0
    assert len(list((tmp_path / "out").iterdir())) == 2
    with pytest.raises(fgcore.InputError, match="2 of the files"):
        run_command("segment", CHAIR, tmp_path / CHAIR.name, "-o", tmp_path / "again")
    with pytest.raises(fgcore.InputError, match="need a directory"):
        run_command("segment", CHAIR, other, "-o", tmp_path / "one.ply")


def test_no_output_replaces_another_input(tmp_path):
    first, second = (shutil.copy(CHAIR, tmp_path / name) for name in ("a.ply", "a.parts.ply"))
    with pytest.raises(fgcore.InputError, match="source file"):
        run_command("segment", first, second, "-o", tmp_path, "--overwrite")
    assert second.read_bytes() == CHAIR.read_bytes()


def test_only_a_closing_slash_makes_a_name_with_a_dot_a_directory(tmp_path):
    with pytest.raises(fgcore.InputError, match="must end in"):
        run_command("segment", CHAIR, "-o", tmp_path / "run.2")
    assert run_command("segment", CHAIR, "-o", f"{tmp_path}/run.2/")[0] == 0
    assert (tmp_path / "run.2/ladder-back-chair.parts.ply").is_file()


def test_a_sparse_cloud_gets_a_note_and_options_any_case(tmp_path):
    np.savetxt(tmp_path / "few.xyz", sample_points(fgcore.load(CHAIR), 20, 0)[0])
    status, (few, chair) = run_command("predict", tmp_path / "few.xyz", CHAIR, "--up", "Y", "--device", "CPU")
    assert (status, few["up"], "note" in chair) == (0, "y", False)
    assert "only 20 points" in few["note"]
