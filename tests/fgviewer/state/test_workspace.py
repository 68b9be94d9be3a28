import json
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from fgcore import InputError, Settings, Shape
from fgcore.analysis.corruptions import Corruption
from fgcore.datasets import get_default_sample
from fgviewer.state.camera import Camera
from fgviewer.state.scan import ScanState
from fgviewer.state.view import Box, Mask, Pane, Slice, Source, ViewState
from fgviewer.state.workspace import Workspace, load_workspace, save_workspace

FIXTURES = Path(__file__).parents[2] / "fixtures" / "v1" / "viewer"


def make_full_workspace(directory, outside_path):
    mask = Mask.from_array(np.arange(99) % 3 == 0)
    first = Pane(
        Source.from_file(directory / "scans" / "stühle & co.xyz", columns="_,x,y,z"),
        mask,
        model=f"{directory / 'mine.py'}:load",
        parts_model=str(directory / "mine.safetensors"),
        settings=Settings(24, 3, 999, 7, "-y", "farthest", -30.5, True, (0.0, 1.0, 0.1)),
        level=(0.1, 1.0, 0.0),
        category="chair",
        erased=(Box((0, 0, 0), (0.5, 1, 1)),),
        color="evidence",
        color_args=("desk", "table"),
        isolate=2,
        scan=ScanState("y", True, "eAE=", 1, "height", str(directory / "mine.safetensors")),
        needs_parts=True,
        corruption=Corruption("jitter", 3),
        disabled_branch=("dgfe", 2),
    )
    panes = (first, Pane(Source.from_file(outside_path)))
    state = ViewState(panes, 1, frozenset({"solid"}), Slice(1, 0.25, True), (0.1, 0.2, 0.3))
    camera = Camera(10, 20, 2, (0, 0.5, 1))
    return Workspace(state, camera, (first.source,), {"feature": {"a": 1}}, {mask: "crc32:01020304"})


@pytest.fixture
def workspace_path(tmp_path):
    directory = tmp_path / "project"
    (directory / "scans").mkdir(parents=True)
    for name in ("scans/stühle & co.xyz", "mine.safetensors", "mine.py", "../outside.xyz"):
        (directory / name).touch()
    save_workspace(make_full_workspace(directory, tmp_path / "outside.xyz"), directory / "work.fgview")
    return directory / "work.fgview"


def test_the_round_trip_covers_every_field_of_a_pane_and_its_settings(tmp_path):
    pane = make_full_workspace(tmp_path, tmp_path).state.panes[0]
    for value, default, unstored in ((pane, Pane(), ["part_edit"]), (pane.settings, Settings(), [])):
        names = [field.name for field in fields(value)]
        assert [name for name in names if getattr(value, name) == getattr(default, name)] == unstored


def test_everything_is_restored_after_the_directory_has_moved(workspace_path, tmp_path):
    (tmp_path / "archive").mkdir()
    moved = workspace_path.parent.rename(tmp_path / "archive" / "renamed")
    assert load_workspace(moved / workspace_path.name) == make_full_workspace(moved, tmp_path / "outside.xyz")


def test_a_byte_order_mark_and_crlf_line_ends_change_nothing(workspace_path):
    expected = load_workspace(workspace_path)
    workspace_path.write_text(workspace_path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_workspace(workspace_path) == expected


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_stored_comparison_is_read_completely(version):
    workspace = load_workspace(FIXTURES.parents[1] / version / "viewer/comparison.fgview")
    source = workspace.state.pane.source
    assert source.path.samefile(get_default_sample())
    assert (source.name, source.truth, source.up, source.split) == ("spindle-armchair", "chair", "z", "test")
    first = Pane(
        source,
        settings=Settings(24, 3, 1500, 7, "z", "farthest", -30.5, True),
        category="chair",
        erased=(Box((0, 0, 0), (1, 1, 0.25)),),
        color="parts",
        isolate=2,
    )
    second = replace(first, model="modelnet40", color="evidence", color_args=("chair", "stool"), isolate=None)
    state = ViewState((first, second), 1, frozenset({"shape", "kept"}), Slice(1, 0.25, True), (0.5, 0.5, 0.5))
    assert workspace == Workspace(state, Camera(10, 20, 2, (0.5, 0.5, 0.4)), features={"workbench": None})


def test_a_version_1_split_scan_moves_into_its_pane():
    stored = json.loads((FIXTURES / "split-scan.fgview").read_text())
    pane = load_workspace(FIXTURES / "split-scan.fgview").state.pane
    assert pane.scan == ScanState("y", True, stored["extras"]["scan"]["objects"], None, "height")
    assert (pane.settings.up, pane.effective_settings.up) == ("auto", "y")
    assert (pane.color, pane.color_args, np.count_nonzero(pane.mask.to_array())) == ("objects", (), 3995)


def test_a_version_1_up_direction_from_floor_detection_ends_with_its_scan(tmp_path):
    stored = json.loads((FIXTURES / "split-scan.fgview").read_text())
    stored["extras"] = {"scan up": ["room.npy", "y"]}
    stored["panes"][0].update(mask=None, color="plain")
    (path := tmp_path / "room.fgview").write_text(json.dumps(stored))
    pane = load_workspace(path).state.pane
    assert pane.effective_settings.up == "y"
    assert pane.with_source(Source.from_file("other.ply")).effective_settings.up == "auto"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda document: document.update(version=99), "format version 99"),
        (lambda document: document.update(format="other"), "format is 'other'"),
        (lambda document: document.update(active=5), "active pane"),
        (lambda document: document["camera"].update(azimuth=float("nan")), "finite"),
        (lambda document: document.pop("camera"), "damaged"),
        (lambda document: document["panes"][0]["settings"].update(grid=999), "grid must be"),
        (lambda document: document["panes"][0]["mask"].update(packed="AAAA"), "damaged"),
        (lambda document: document["panes"][0]["mask"].update(count=5000), "5000 bits"),
        (lambda document: document["panes"][0]["corruption"].update(severity=9), "severity"),
    ],
)
def test_a_damaged_workspace_is_named_with_the_cause(workspace_path, damage, cause):
    document = json.loads(workspace_path.read_text())
    damage(document)
    workspace_path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"work.fgview.*{cause}"):
        load_workspace(workspace_path)


@pytest.mark.parametrize("pane", [Pane(model="live:Net"), Pane(Source.from_shape(Shape(np.eye(3))))])
def test_objects_in_memory_are_refused_without_replacing_the_file(workspace_path, pane):
    content = workspace_path.read_bytes()
    with pytest.raises(InputError, match="cannot store"):
        save_workspace(Workspace(ViewState((pane,)), Camera()), workspace_path)
    assert workspace_path.read_bytes() == content


def test_a_full_disk_leaves_the_saved_workspace_intact(workspace_path, monkeypatch):
    def write_partially(path, text, **options):
        path.write_bytes(text[:40].encode())
        raise OSError(28, "No space left on device")

    expected = load_workspace(workspace_path)
    monkeypatch.setattr(Path, "write_text", write_partially)
    with pytest.raises(OSError, match="No space"):
        save_workspace(Workspace(ViewState(), Camera()), workspace_path)
    assert load_workspace(workspace_path) == expected
    assert not list(workspace_path.parent.glob(".*"))
