import json
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

import fgcore
from fgcore import InputError, open_dataset
from fgcore.datasets.corrected import apply_corrections
from fgcore.datasets.correction_store import CorrectionStore
from fgcore.datasets.corrections import Corrections, read_corrections, write_corrections
from fgcore.datasets.part_edits import PartEdit
from fgcore.datasets.verdicts import Verdict

VERSION_1_FILE = Path(__file__).parents[2] / "fixtures" / "v1" / "verdicts" / "verdicts.json"
VERSION_1_VERDICTS = {
    "001": Verdict("wrong label", "naïve <b>note</b>\nline two", "table"),
    "chair/002.xyz": Verdict("ambiguous"),
    "003": Verdict("lost in sampling", "thin legs"),
    "004": Verdict("model error"),
}
FILE_NAMES = ("chair/001.xyz", "chair/002.xyz", "table/002.xyz", "table/003.xyz", "table/004.xyz")
AMBIGUOUS = Verdict("ambiguous")
TO_TABLE = Verdict("wrong label", "", "Table")


def write_clouds(root, names=FILE_NAMES, seed=0):
    generator = np.random.default_rng(seed)
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(root / name, generator.random((4, 3)))
    return root


def open_store(root):
    return CorrectionStore(open_dataset(root))


def make_edit(store, name, labels, category="chair", part_names=("seat", "leg")):
    shape = store.dataset.load(store.dataset.by_name[name])
    return PartEdit.from_labels(shape, np.array(labels), category, part_names)


def load_labels(dataset, name):
    labels = dataset.load(dataset.by_name[name]).labels
    return None if labels is None else labels.tolist()


def install_version_1_file(store):
    store.path.parent.mkdir(parents=True)
    shutil.copy(VERSION_1_FILE, store.path)


@pytest.fixture
def root(tmp_path):
    return write_clouds(tmp_path / "shapes")


def test_saving_returns_previous_values_and_leaves_the_data_unchanged(root):
    contents = {path: path.read_bytes() for path in root.rglob("*.*")}
    store = open_store(root)
    assert store.save_verdicts({"001": TO_TABLE, "003": AMBIGUOUS}) == {"001": None, "003": None}
    assert store.save_verdicts({"003": None}) == {"003": AMBIGUOUS}
    store.save_part_edit("004", edit := make_edit(store, "004", [0, 1, 1, -1]))
    assert open_store(root).read() == Corrections({"001": TO_TABLE}, {"004": edit})
    store.save_part_edit("004", None)
    assert store.read_part_edit("004") is None
    assert {path: path.read_bytes() for path in root.rglob("*.*")} == contents


def test_a_verdict_survives_the_renaming_of_its_sample(root):
    open_store(root).save_verdicts({"001": AMBIGUOUS})
    write_clouds(root, ["table/001.xyz"], seed=1)
    assert open_store(root).read().verdicts == {"chair/001.xyz": AMBIGUOUS}


def test_corrections_of_a_changed_file_are_retained_but_not_applied(root):
    store = open_store(root)
    store.save_verdicts({"001": AMBIGUOUS})
    store.save_part_edit("001", make_edit(store, "001", [0, 0, 1, 1]))
    write_clouds(root, ["chair/001.xyz"], seed=1)
    assert store.read() == read_corrections(store.path, store.dataset) == Corrections(unmatched_count=2)
    store.save_verdicts({"003": AMBIGUOUS})
    write_clouds(root)
    assert (store.read().verdicts.keys(), store.read().part_edits.keys()) == ({"001", "003"}, {"001"})


def test_corrections_persist_when_a_directory_is_moved_and_moved_back(root, tmp_path):
    store = open_store(root)
    store.save_verdicts({"001": AMBIGUOUS})
    store.save_part_edit("003", edit := make_edit(store, "003", [0, 0, 1, 1]))
    moved = open_store(root.rename(tmp_path / "renamed"))
    assert moved.read() == Corrections({"001": AMBIGUOUS}, {"003": edit})
    moved.save_verdicts({"001": TO_TABLE})
    assert open_store(moved.dataset.root.rename(root)).read() == Corrections({"001": TO_TABLE}, {"003": edit})


def test_a_copied_directory_starts_with_an_independent_copy_of_the_verdicts(root, tmp_path):
    open_store(root).save_verdicts({"001": AMBIGUOUS})
    assert (
        open_store(shutil.copytree(root, tmp_path / "copy")).save_verdicts({"001": None})["001"] == AMBIGUOUS
    )
    assert open_store(root).read().verdicts == {"001": AMBIGUOUS}


def test_another_data_set_with_the_same_names_is_refused(root, tmp_path):
    store = open_store(root)
    store.save_verdicts({"001": TO_TABLE})
    other = open_store(write_clouds(tmp_path / "other" / "shapes", seed=1))
    with pytest.raises(InputError, match="another data set: 0 of their 1 samples"):
        apply_corrections(other.dataset, store.path)
    with pytest.raises(InputError, match="another data set"):
        other.import_file(store.path)
    assert not other.read()


def test_concurrent_writers_lose_nothing(tmp_path):
    root = write_clouds(tmp_path, [f"{index}.xyz" for index in range(40)])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: open_store(root).save_verdicts({str(index): AMBIGUOUS}), range(40)))
    assert len(open_store(root).read().verdicts) == 40


def test_a_failed_write_loses_nothing(root, monkeypatch):
    store = open_store(root)
    store.save_verdicts({"001": AMBIGUOUS})
    store.save_part_edit("001", edit := make_edit(store, "001", [0, 0, 1, 1]))

    def raise_disk_full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        store.save_verdicts({"003": AMBIGUOUS})
    with pytest.raises(OSError, match="No space"):
        store.save_part_edit("001", make_edit(store, "001", [1, 1, 1, 1]))
    assert store.read() == Corrections({"001": AMBIGUOUS}, {"001": edit})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,verdict\n", "not a verdicts file"),
        ("[]", "not a verdicts file"),
        (json.dumps({"format": "fgviewer-verdicts", "version": 3}), "newer"),
        (json.dumps({"format": "fgviewer-verdicts", "version": 1, "verdicts": {"a": {"kind": "x"}}}), "'x'"),
    ],
)
def test_an_unreadable_store_is_reported_and_not_replaced(root, content, cause):
    store = open_store(root)
    store.path.parent.mkdir(parents=True)
    store.path.write_text(content)
    with pytest.raises(InputError, match=f"{store.path.name}.*{cause}"):
        store.save_verdicts({"001": AMBIGUOUS})
    assert store.path.read_text() == content


def test_the_store_has_the_file_name_of_version_1():
    assert (
        CorrectionStore(fgcore.datasets.Dataset(Path("/a/shapes"), ())).path.name
        == "shapes-63c6f6146f72.json"
    )


def test_an_exported_version_2_file_opens_whole(root):
    corrections = read_corrections(
        VERSION_1_FILE.parents[2] / "v2/verdicts/verdicts.json", open_dataset(root)
    )
    assert (corrections.verdicts, corrections.unmatched_count) == (VERSION_1_VERDICTS, 0)
    expected = make_edit(open_store(root), "003", [0, 1, 1, -1], "table", ("top", "leg"))
    assert corrections.part_edits == {"003": expected}


def test_version_1_verdicts_are_bound_on_first_opening(root):
    install_version_1_file(store := open_store(root))
    assert store.read() == Corrections(VERSION_1_VERDICTS)
    write_clouds(root, ["table/001.xyz"], seed=1)
    assert open_store(root).read().verdicts["chair/001.xyz"] == VERSION_1_VERDICTS["001"]


def test_version_1_verdicts_are_bound_although_their_samples_were_renamed(root):
    install_version_1_file(store := open_store(root))
    saved_time = (root / "chair/001.xyz").stat().st_ctime_ns
    os.utime(store.path, ns=(saved_time, saved_time))
    while (write_clouds(root, ["table/001.xyz"], seed=1) / "table/001.xyz").stat().st_ctime_ns == saved_time:
        pass  # file timestamps advance in ticks
    (root / "table/002.xyz").unlink()
    assert open_store(root).read().verdicts.keys() == {"chair/001.xyz", "002", "003", "004"}


def test_a_version_1_verdict_without_a_sample_is_retained(root):
    (root / "table/003.xyz").unlink()
    install_version_1_file(store := open_store(root))
    assert store.read().unmatched_count == 1
    assert open_store(write_clouds(root)).read() == Corrections(VERSION_1_VERDICTS)


def test_an_exported_version_1_file_applies_only_to_a_plausible_data_set(root, tmp_path):
    assert apply_corrections(open_dataset(root), VERSION_1_FILE).relabeled == {"001"}
    other = write_clouds(tmp_path / "hardware", ["bolt/001.xyz", "nut/003.xyz", "nut/004.xyz"])
    with pytest.raises(InputError, match="no class 'table'"):
        apply_corrections(open_dataset(other), VERSION_1_FILE)
    other = write_clouds(tmp_path / "furniture", ["chair/001.xyz", "table/b.xyz"])
    with pytest.raises(InputError, match="1 of their 4 sample names"):
        apply_corrections(open_dataset(other), VERSION_1_FILE)


@pytest.mark.parametrize("is_exported", [False, True])
def test_one_file_gives_corrected_classes_and_part_labels(root, tmp_path, is_exported):
    for name in FILE_NAMES:
        (root / name).with_suffix(".seg").write_text("1\n1\n2\n2\n")
    store = open_store(root)
    store.save_verdicts({"001": TO_TABLE})
    store.save_part_edit("001", make_edit(store, "001", [0, 0, 0, 0]))
    store.save_part_edit("003", make_edit(store, "003", [0, 1, 1, -1], "table", ("drawer", "Part 2")))
    path = store.path
    if is_exported:
        write_corrections(path := tmp_path / "exported.json", store.dataset, store.read())
        assert str(tmp_path) not in path.read_text()
        shutil.rmtree(store.path.parent)
    corrected = pickle.loads(pickle.dumps(apply_corrections(open_dataset(root), path)))
    assert (corrected.by_name["001"].truth, corrected.relabeled) == ("table", {"001"})
    assert corrected.parts == {"chair": ("part 1", "part 2"), "table": ("part 1", "part 2", "drawer")}
    names = ("001", "003", "004")
    assert [load_labels(corrected, name) for name in names] == [None, [2, 1, 1, -1], [0, 0, 1, 1]]
    assert [bool(corrected.get_edit_digest(corrected.by_name[name])) for name in names] == [True, True, False]


def test_a_file_edited_alone_labels_its_directory_as_a_part_data_set(tmp_path):
    write_clouds(tmp_path, ["b.xyz"])
    (tmp_path / "a.xyz").write_text("nan nan nan\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n")
    store = CorrectionStore.for_file(tmp_path / "a.xyz")
    store.save_part_edit("a.xyz", make_edit(store, "a.xyz", [1, 0, 0, 1], "valve", ("body", "wheel")))
    corrected = apply_corrections(open_dataset(tmp_path), open_store(tmp_path).read())
    assert corrected.parts == {"valve": ("body", "wheel")}
    assert [sample.truth for sample in corrected.samples] == ["valve", ""]
    assert load_labels(corrected, "a") == [1, 0, 0, 1]


def test_invalid_part_edits_are_refused(root):
    store = open_store(root)
    with pytest.raises(InputError, match=r"expected \(4,\)"):
        make_edit(store, "001", [0, 1])
    with pytest.raises(InputError, match="expected -1 to 1"):
        make_edit(store, "001", [0, 1, 2, 0])
    with pytest.raises(InputError, match="distinct"):
        make_edit(store, "001", [0, 1, 1, 0], part_names=("leg", "Leg"))
    with pytest.raises(InputError, match="not for 9 points"):
        make_edit(store, "001", [0, 1, 1, 0]).get_labels(fgcore.Shape(np.zeros((9, 3))))


def test_verdicts_are_found_after_a_move_to_the_path_of_a_deleted_data_set(root, tmp_path):
    open_store(root).save_verdicts({"001": AMBIGUOUS})
    other = write_clouds(tmp_path / "other", seed=1)
    open_store(other).save_verdicts({"003": AMBIGUOUS})
    shutil.rmtree(other)
    assert open_store(root.rename(other)).read() == Corrections({"001": AMBIGUOUS}, unmatched_count=1)


def test_shapes_of_one_shard_have_separate_corrections(tmp_path):
    with h5py.File(tmp_path / "train0.h5", "w") as file:
        file["data"], file["label"] = np.random.default_rng(0).random((2, 4, 3)), [0, 1]
    store = open_store(tmp_path)
    store.save_verdicts({"train0_0000": Verdict("wrong label", "", "class 1")})
    store.save_part_edit("train0_0001", make_edit(store, "train0_0001", [0, 1, 1, 0], "class 1"))
    corrected = apply_corrections(store.dataset, store.path)
    assert corrected.classes == ("class 1",)
    assert [load_labels(corrected, name) for name in corrected.by_name] == [None, [0, 1, 1, 0]]
