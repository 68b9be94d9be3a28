import json
import os
import subprocess
import sys

from typer.testing import CliRunner

from fgcore.cli import build_app


def test_info_reports_each_file_and_continues_after_an_error(tmp_path):
    cloud, mesh = tmp_path / "a.xyz", tmp_path / "b.off"
    cloud.write_text("5000000.001 0 0\nnan 0 0\n5000001.002 2 3\n")
    mesh.write_text("OFF\n5 1 0\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n9 9 9\n4 0 1 2 3\n")
    result = CliRunner().invoke(build_app(), ["info", str(cloud), "gone.ply", str(mesh), "--json"])
    first, failed, last = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 1
    assert (first["points"], first["dropped"], first["faces"]) == (2, 1, 0)
    assert first["bounds"] == [[5000000.001, 0, 0], [5000001.002, 2, 3]]
    assert set(failed) == {"path", "error"}
    assert (last["points"], last["faces"], last["bounds"]) == (5, 2, [[0, 0, 0], [1, 1, 0]])

    text = CliRunner().invoke(build_app(), ["info", str(cloud), "--grid", "16", "--up", "z"]).stdout
    assert "2 points, 1 dropped" in text
    assert "5000000.001 to 5000001.002" in text


def test_a_name_that_the_output_cannot_encode_is_escaped(tmp_path):
    (tmp_path / "椅.xyz").write_text("0 0 0\n1 2 3\n")
    command = [sys.executable, "-m", "fgcore", "info", tmp_path / "椅.xyz"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"\u6905.xyz: 2 points" in printed


def test_info_applies_and_reports_the_column_layout(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("2 0.5 0.5 0.5\n1 1.5 2.5 3.5\n2 1.5 0.5 0.5\n")
    assert "--columns, such as _,x,y,z" in CliRunner().invoke(build_app(), ["info", str(path)]).stderr
    result = CliRunner().invoke(build_app(), ["info", str(path), "--columns", "label,x,y,z", "--json"])
    record = json.loads(result.stdout)
    assert (record["labels"], record["bounds"][1]) == ([1, 2], [1.5, 2.5, 3.5])
    assert record["columns"] == "label,x,y,z"
