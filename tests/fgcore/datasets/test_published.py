"""The published layouts, on small files in their form."""

import json

import h5py
import numpy as np
import pytest

from fgcore import InputError, open_dataset
from fgcore.datasets import bundled_samples
from fgcore.datasets.known import MODELNET10, MODELNET40
from fgcore.preprocessing.pose import UP_ROTATIONS
from fgcore.settings import UP_DIRECTIONS

CHAIR, TABLE = "03001627", "04379243"
LABELS = np.arange(200) % 3


def make_table_points(up):
    points = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    points[:140, "xyz".index(up)] = 1
    return points


def append_normals(points):
    return np.hstack([points, np.tile([0.0, 1, 0], (len(points), 1))])


def save_text(path, values, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, values, **{"fmt": "%.6f", **options})


def write_shapenetpart(root, with_sidecars):
    lists = {
        "train": [f"{CHAIR}/a", f"{CHAIR}/leak", f"{TABLE}/shared"],
        "val": [f"{TABLE}/shared", f"{CHAIR}/leak"],
        "test": [f"{CHAIR}/leak", f"{CHAIR}/both", f"{TABLE}/both"],
    }
    for split, entries in lists.items():
        listed = json.dumps([f"shape_data/{entry}" for entry in entries])
        save_text(root / "train_test_split" / f"shuffled_{split}_file_list.json", [listed], fmt="%s")
        for synset, name in (entry.split("/") for entry in entries):
            if with_sidecars:
                save_text(root / synset / "points" / f"{name}.pts", make_table_points("y"))
                save_text(root / synset / "points_label" / f"{name}.seg", LABELS + 1, fmt="%d")
            else:
                ids = LABELS + {CHAIR: 12, TABLE: 47}[synset]
                save_text(
                    root / synset / f"{name}.txt",
                    np.column_stack([append_normals(make_table_points("y")), ids]),
                )
    (root / "synsetoffset2category.txt").write_text(
        f"Bag\t02773838\r\nChair\t{CHAIR}\r\nTable\t{TABLE}\r\n\r\n"
    )


@pytest.mark.parametrize("with_sidecars", [True, False])
def test_shapenetpart_keeps_test_shapes_out_of_training(tmp_path, with_sidecars):
    write_shapenetpart(tmp_path / "unpacked", with_sidecars)
    dataset = open_dataset(tmp_path)
    assert (dataset.kind, dataset.up) == ("shapenetpart", "y")
    assert dataset.parts == {"chair": ("back", "seat", "leg", "arm"), "table": ("top", "leg", "support")}
    splits = {sample.name: sample.split for sample in dataset.samples}
    assert splits == {
        "a": "train",
        "shared": "val",
        "leak": "test",
        "chair/both": "test",
        "table/both": "test",
    }
    for sample in dataset.samples:
        np.testing.assert_array_equal(dataset.load(sample).labels, LABELS)


def test_shapenetpart_names_a_shape_whose_labels_are_missing(tmp_path):
    write_shapenetpart(tmp_path, with_sidecars=True)
    (tmp_path / CHAIR / "points_label" / "a.seg").unlink()
    dataset = open_dataset(tmp_path)
    with pytest.raises(InputError, match=r"a\.pts: no part labels"):
        dataset.load(dataset.samples[0])


@pytest.mark.parametrize("up", "yz")
def test_normal_resampled_lists_both_modelnets_and_has_its_up_axis_measured(tmp_path, up):
    for name in MODELNET40:
        for number in (1, 2):
            save_text(
                tmp_path / name / f"{name}_{number}.txt", append_normals(make_table_points(up)), delimiter=","
            )
    for prefix, classes in {"modelnet10": MODELNET10, "modelnet40": MODELNET40}.items():
        for list_name, ending in {"shape_names": "", "train": "_1", "test": "_2"}.items():
            save_text(tmp_path / f"{prefix}_{list_name}.txt", [name + ending for name in classes], fmt="%s")
    modelnet40, modelnet10 = open_dataset(tmp_path), open_dataset(tmp_path / "modelnet10_shape_names.txt")
    assert (modelnet40.kind, modelnet40.up, len(modelnet40.split("train")), len(modelnet40.samples)) == (
        "modelnet40",
        up,
        40,
        80,
    )
    assert [sample.name for sample in modelnet10.split("test")] == [
        f"{name}_2" for name in sorted(MODELNET10)
    ]
    assert modelnet10.load(modelnet10.samples[0]).normals[0].tolist() == [0, 1, 0]


def write_hdf5(root, up, labels=range(40)):
    save_text(root / "shape_names.txt", sorted(MODELNET40, reverse=True), fmt="%s")
    for split in ("train", "test"):
        with h5py.File(root / f"ply_data_{split}0.h5", "w") as file:
            file["data"] = np.array([make_table_points(up) + row for row in range(40)], np.float32)
            file["label"] = np.array(labels, np.uint8)[:, None]


@pytest.mark.parametrize("up", "yz")
def test_hdf5_takes_class_order_from_its_names_file(tmp_path, up):
    write_hdf5(tmp_path, up)
    dataset = open_dataset(tmp_path)
    last = dataset.split("test")[-1]
    assert (dataset.kind, dataset.up, len({sample.name for sample in dataset.samples})) == (
        "modelnet40",
        up,
        80,
    )
    assert last.truth == "airplane"
    np.testing.assert_allclose(dataset.load(last).points, make_table_points(up) + 39, rtol=1e-6)


def test_a_bad_hdf5_file_is_named(tmp_path):
    write_hdf5(tmp_path, "y", labels=range(1, 41))
    with pytest.raises(InputError, match=r"train0\.h5: label 40 has no class name"):
        open_dataset(tmp_path)
    (tmp_path / "ply_data_train0.h5").write_bytes(b"<html>")
    with pytest.raises(InputError, match=r"train0\.h5: not an HDF5 file"):
        open_dataset(tmp_path)


def write_shard(path, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for key, array in ({"data": np.stack([make_table_points("y")] * 2)} | arrays).items():
            file[key] = array


def list_classes_and_splits(dataset):
    return [(sample.truth, sample.split) for sample in dataset.samples]


@pytest.mark.parametrize(
    "names",
    [
        ("train0.h5", "test0.h5"),
        ("Parts_Training.HDF5", "Parts_Test.HDF5"),
        ("train/0.h5", "test/0.h5"),
        ("latest_train-00.h5", "latest_test-00.h5", "latest_trainval-00.h5", "all.h5"),
    ],
)
@pytest.mark.parametrize("names_text", [None, "Bolt\r\n\r\nnut\r\n", "1 nut\n0 bolt\n"])
def test_hdf5_shards_open_under_any_usual_name(tmp_path, names, names_text):
    for name in names:
        write_shard(tmp_path / name, label=[1, 0])
    (tmp_path / "train_files.txt").write_text("data/train0.h5\n")
    if names_text:
        (tmp_path / "classes.txt").write_text(names_text)
    classes = ("nut", "bolt") if names_text else ("class 1", "class 0")
    dataset = open_dataset(tmp_path)
    assert list_classes_and_splits(dataset) == [
        (name, split) for split in ("train", "test") for name in classes
    ]
    assert (len(dataset.by_name), len(dataset.skipped), dataset.parts) == (4, len(names) - 2, {})


@pytest.mark.parametrize("key", ["pid", "seg"])
def test_shapenetpart_shards_are_recognized_by_their_global_part_ids(tmp_path, key):
    write_shard(tmp_path / "ply_data_val0.h5", label=[[4], [15]], **{key: [LABELS + 12, LABELS + 47]})
    dataset = open_dataset(tmp_path)
    assert (dataset.kind, dataset.up) == ("shapenetpart", "y")
    assert dataset.parts == {"chair": ("back", "seat", "leg", "arm"), "table": ("top", "leg", "support")}
    np.testing.assert_array_equal([dataset.load(sample).labels for sample in dataset.samples], [LABELS] * 2)


def test_other_part_ids_are_numbered_within_each_class(tmp_path):
    points = np.stack([append_normals(make_table_points("y")).T] * 2)
    write_shard(
        tmp_path / "a.h5", data=points, label=[4, 15], pid=[LABELS, LABELS % 2 * 5], data_num=[200, 9]
    )
    dataset = open_dataset(tmp_path)
    assert dataset.parts == {"class 15": ("part 0", "part 5"), "class 4": ("part 0", "part 1", "part 2")}
    shape = dataset.load(dataset.samples[1])
    np.testing.assert_array_equal(shape.labels, LABELS[:9] % 2)
    np.testing.assert_array_equal(np.hstack([shape.points, shape.normals]), points[1].T[:9])


def test_a_label_for_each_point_is_a_part_label(tmp_path):
    write_shard(tmp_path / "rooms" / "ply_data_all_0.h5", label=[LABELS, LABELS])
    assert open_dataset(tmp_path).parts == {"rooms": ("part 0", "part 1", "part 2")}


def test_scanobjectnn_variants_are_not_mixed(tmp_path):
    for variant in ("main_split/{}_objectdataset", "main_split/{}_objectdataset_augmentedrot_scale75"):
        for split in ("training", "test"):
            write_shard(tmp_path / f"{variant.format(split)}.h5", label=[4, 13], mask=np.ones((2, 200)))
    write_shard(tmp_path / "main_split_nobg/test_objectdataset.h5", label=[0, 0])
    default = open_dataset(tmp_path)
    hardest = open_dataset(tmp_path / "main_split/test_objectdataset_augmentedrot_scale75.h5")
    assert (default.kind, default.up, len(default.skipped)) == ("scanobjectnn", "y", 3)
    expected = [(name, split) for split in ("train", "test") for name in ("chair", "sofa")]
    assert list_classes_and_splits(default) == list_classes_and_splits(hardest) == expected
    assert all("scale75" in sample.name for sample in hardest.samples)


@pytest.mark.parametrize(
    ("shards", "cause"),
    [
        ({"mn10_test.h5": {}, "mn40_test.h5": {}}, "2 sets of HDF5 shards"),
        ({"Chair-1/train-00.h5": {"label_seg": [LABELS] * 2}}, "PartNet"),
        ({"a.h5": {"label": [0, 1, 2]}}, r"label has shape \(3,\)"),
        ({"a.h5": {"label": [0.5, 1]}}, "integers, not 0.5"),
        ({"a.h5": {"pid": [[0], [1]]}}, r"pid has shape \(2, 1\)"),
    ],
)
def test_ambiguous_or_inconsistent_shards_are_refused(tmp_path, shards, cause):
    for name, arrays in shards.items():
        write_shard(tmp_path / name, **arrays)
    with pytest.raises(InputError, match=cause):
        open_dataset(tmp_path)


def test_a_pointcept_sample_is_a_directory_of_attributes(tmp_path):
    points = make_table_points("z")
    points[0] = np.nan
    colors = np.full((200, 3), 7, np.uint8)
    for name in ("train/a", "val/b"):
        (directory := tmp_path / "valves" / name).mkdir(parents=True)
        for key, array in {"coord": points, "color": colors, "segment": LABELS[:, None] - 1}.items():
            np.save(directory / key, array)
    dataset = open_dataset(tmp_path / "valves")
    assert list_classes_and_splits(dataset) == [("valves", "train"), ("valves", "val")]
    shape = dataset.load(dataset.by_name["b"])
    np.testing.assert_equal(
        [shape.points, shape.colors, shape.labels], [points[1:], colors[1:], LABELS[1:] - 1]
    )
    np.save(directory / "segment", LABELS[:5])
    with pytest.raises(InputError, match=r"segment\.npy: 5 labels for 200 points"):
        dataset.load(dataset.by_name["b"])


@pytest.mark.parametrize("model_file", ["models/model_normalized.obj", "model.obj"])
def test_shapenetcore_has_class_names_model_ids_and_splits(tmp_path, model_file):
    for name in (f"{CHAIR}/a", f"{CHAIR}/both", f"{TABLE}/both"):
        save_text(tmp_path / name / model_file, ["v 0 0 0", "v 1 0 0", "v 0 1 1", "f 1 2 3"], fmt="%s")
    (tmp_path / "all.csv").write_text(f"id,synsetId,subSynsetId,modelId,split\n1,{CHAIR},{CHAIR},a,val\n")
    dataset = open_dataset(tmp_path)
    assert (dataset.up, list(dataset.by_name)) == ("y", ["a", "chair/both", "table/both"])
    assert list_classes_and_splits(dataset) == [("chair", "val"), ("chair", ""), ("table", "")]
    assert open_dataset(tmp_path / CHAIR).classes == ("chair",)


def test_synset_directories_of_clouds_take_class_names(tmp_path):
    for synset in (CHAIR, TABLE):
        save_text(tmp_path / synset / "train" / f"{synset}.xyz", make_table_points("y"))
    assert open_dataset(tmp_path).classes == ("chair", "table")


@pytest.mark.parametrize("directions", [*([up] * 2 for up in UP_DIRECTIONS), ["y", "z"]], ids=" ".join)
def test_the_up_direction_of_modelnet_directories_is_measured(tmp_path, directions):
    for name in MODELNET10 - {"table"}:
        save_text(tmp_path / name / f"{name}.xyz", np.eye(3))
    bundled = open_dataset(bundled_samples())
    meshes = [bundled.load(sample) for sample in bundled.samples if sample.truth == "table"]
    for index, mesh in enumerate(meshes):
        vertices = [f"v {x} {y} {z}" for x, y, z in mesh.points @ UP_ROTATIONS[directions[index % 2]]]
        faces = [f"f {a} {b} {c}" for a, b, c in mesh.faces + 1]
        save_text(tmp_path / "table" / f"{index}.obj", vertices + faces, fmt="%s")
    assert open_dataset(tmp_path).up == (directions[0] if len(set(directions)) == 1 else "auto")
