import json
import pickle

import numpy as np
import pytest

from fgcore import InputError, open_dataset
from fgcore.datasets.known import MODELNET10, MODELNET40

CLOUD = "0 0 0\n1 0 0\n0 1 0\n0 0 1\n"


def write_files(root, *names, text=CLOUD):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


def list_samples(root):
    return sorted((sample.name, sample.truth, sample.split) for sample in open_dataset(root).samples)


def format_labeled_table(*labels):
    return "x,y,z,label\n" + "".join(
        f"{row},{row % 2},{row % 3},{label}\n" for row, label in enumerate(labels)
    )


@pytest.mark.parametrize(
    "names",
    [
        ("Bolt/train/a.xyz", "Bolt/test/b.xyz", "nut/val/c.xyz"),
        ("train/Bolt/a.xyz", "test/Bolt/b.xyz", "val/nut/c.xyz"),
        ("Training/bolt/a.XYZ", "TEST/Bolt/b.xyz", "Validation/nut/c.xyz"),
        ("export/v2/Bolt/train/a.xyz", "export/v2/Bolt/test/old/b.xyz", "export/v2/nut/val/c.xyz"),
    ],
)
def test_classes_and_splits_nest_either_way_in_any_case(tmp_path, names):
    write_files(
        tmp_path, *names, "__MACOSX/Bolt/a.xyz", "Bolt/._a.xyz", "README.txt", "metadata.csv", "nut/a.png"
    )
    assert list_samples(tmp_path) == [("a", "Bolt", "train"), ("b", "Bolt", "test"), ("c", "nut", "val")]


def test_splits_are_selected_by_name(tmp_path):
    dataset = open_dataset(write_files(tmp_path, "a/train/1.xyz", "a/test/2.xyz", "b/3.xyz"))
    names = {split: [sample.name for sample in dataset.split(split)] for split in ("train", "val", "", "all")}
    assert names == {"train": ["1"], "val": [], "": ["3"], "all": ["2", "1", "3"]}
    with pytest.raises(InputError, match="split must be one of"):
        dataset.split("tset")


def test_colliding_stems_are_named_by_path(tmp_path):
    write_files(tmp_path, "a/1.xyz", "a/1.txt", "b/1.xyz", "b/2.xyz")
    assert [name for name, _, _ in list_samples(tmp_path)] == ["2", "a/1.txt", "a/1.xyz", "b/1.xyz"]


def test_a_flat_directory_has_no_classes_even_with_one_subdirectory(tmp_path):
    write_files(tmp_path, "a.csv", "b.txt", "exports/c.xyz")
    assert list_samples(tmp_path) == [("a", "", ""), ("b", "", ""), ("c", "", "")]
    assert open_dataset(tmp_path).classes == ()


def test_shapes_outside_the_class_directories_are_reported(tmp_path):
    dataset = open_dataset(write_files(tmp_path, "a/1.xyz", "b/2.xyz", "unsorted.xyz"))
    assert (len(dataset.samples), dataset.skipped) == (2, (tmp_path / "unsorted.xyz",))


def test_linked_class_directories_are_followed_and_loops_are_not(tmp_path):
    write_files(tmp_path, "set/a/1.xyz", "elsewhere/2.xyz")
    (tmp_path / "set/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/a/loop").symlink_to(tmp_path / "set")
    assert list_samples(tmp_path / "set") == [("1", "a", ""), ("2", "b", "")]


@pytest.mark.parametrize(
    ("classes", "kind", "up"),
    [
        (MODELNET10, "modelnet10", "auto"),
        (MODELNET40, "modelnet40", "auto"),
        (MODELNET10 | {"lamp"}, "folder", "auto"),
    ],
)
def test_modelnet_is_known_by_its_exact_classes(tmp_path, classes, kind, up):
    dataset = open_dataset(write_files(tmp_path, *(f"{name}/test/{name}_1.xyz" for name in classes)))
    assert (dataset.kind, dataset.up, dataset.classes) == (kind, up, tuple(sorted(classes)))
    assert ("research" in dataset.terms) == (kind != "folder")


def test_modelnet_classes_take_their_usual_spelling(tmp_path):
    write_files(tmp_path, *(f"{name.title().replace('_', ' ')}/{name}.xyz" for name in MODELNET10))
    assert open_dataset(tmp_path).classes == tuple(sorted(MODELNET10))


def test_label_values_are_numbered_within_each_class(tmp_path):
    write_files(tmp_path, "pump/a.csv", text=format_labeled_table(10, 10, 30, -1))
    write_files(tmp_path, "pump/b.csv", text=format_labeled_table(20, 30, 30, 30))
    write_files(tmp_path, "rock/c.csv", text=format_labeled_table(0, 0, 0, 0))
    write_files(tmp_path, "valve/d.xyz")
    write_files(tmp_path, "valve/d.seg", text="\ufeff1\r\n2\r\n\r\n2\r\n1\r\n")
    dataset = pickle.loads(pickle.dumps(open_dataset(tmp_path)))  # as loader processes receive it
    labels = [dataset.load(sample).labels for sample in dataset.samples]
    assert dataset.parts == {"pump": ("part 10", "part 20", "part 30"), "valve": ("part 1", "part 2")}
    np.testing.assert_equal(labels, [[0, 0, 2, -1], [1, 2, 2, 2], None, [0, 1, 1, 0]])


def test_string_labels_mean_the_same_part_in_every_file(tmp_path):
    write_files(tmp_path, "pump/a.csv", text=format_labeled_table("motor", "motor", "shaft", ""))
    write_files(tmp_path, "pump/b.csv", text=format_labeled_table("Shaft", "housing", "housing", "motor"))
    dataset = open_dataset(tmp_path)
    assert dataset.parts == {"pump": ("housing", "motor", "shaft")}
    assert [dataset.load(s).labels.tolist() for s in dataset.samples] == [[1, 1, 2, -1], [2, 0, 0, 1]]

    write_files(tmp_path, "fgdataset.json", text='{"parts": {"pump": {"1": "shaft", "4": "motor"}}}')
    dataset = open_dataset(tmp_path)
    assert dataset.load(dataset.samples[0]).labels.tolist() == [1, 1, 0, -1]
    with pytest.raises(
        InputError, match="label 'housing' is not a part of pump; expected one of shaft, motor"
    ):
        dataset.load(dataset.samples[1])


def test_sidecar_labels_stay_aligned_past_unusable_rows(tmp_path):
    write_files(tmp_path, "valve/a.xyz", text="nan nan nan\n" + CLOUD)
    dataset = open_dataset(write_files(tmp_path, "valve/a.seg", text="0\n1\n0\n0\n1\n"))
    assert dataset.load(dataset.samples[0]).labels.tolist() == [1, 0, 0, 1]


def test_the_description_names_the_parts_of_a_flat_directory(tmp_path):
    description = {"up": "Y", "terms": "Ours.", "parts": {"valve": {"2": "wheel", "1": "body"}}}
    write_files(tmp_path, "fgdataset.json", text=json.dumps(description))
    write_files(tmp_path, "a.csv", text=format_labeled_table(2, 2, 2, 2))
    dataset = open_dataset(write_files(tmp_path, "b.csv", text=format_labeled_table(0, 1, 2, 2)))
    assert (dataset.parts, dataset.up, dataset.terms) == ({"valve": ("body", "wheel")}, "y", "Ours.")
    assert dataset.load(dataset.samples[0]).labels.tolist() == [1, 1, 1, 1]
    with pytest.raises(InputError, match=r"b\.csv: label 0 is not a part of valve; expected one of 1, 2"):
        dataset.load(dataset.samples[1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1\n2\n", "2 labels for the 4 points"),
        ("1\n2\nleg\n1\n", "one integer"),
        ("1\n2\n.5\n1\n", "integers, not 0.5"),
    ],
)
def test_a_bad_sidecar_is_named(tmp_path, text, cause):
    dataset = open_dataset(write_files(write_files(tmp_path, "valve/a.xyz"), "valve/a.seg", text=text))
    with pytest.raises(InputError, match=rf"a\.seg: .*{cause}"):
        dataset.load(dataset.samples[0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not valid JSON"),
        ('{"part": {}}', "no keys but"),
        ('{"version": 2}', "newer"),
        ('{"up": "w"}', "up must be"),
        ('{"parts": {"valve": ["body"]}}', "each label value a name"),
        ('{"parts": {"valve": {"0": "body", "1": "body"}}}', "distinct names"),
        ('{"parts": {"vlave": {"0": "body"}}}', "vlave"),
    ],
)
def test_a_bad_description_is_named(tmp_path, text, cause):
    write_files(write_files(tmp_path, "valve/a.xyz"), "fgdataset.json", text=text)
    with pytest.raises(InputError, match=rf"fgdataset\.json: .*{cause}"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("name", "cause"), [("gone", "no such"), ("a.png", "not a directory"), (".", "holds no")]
)
def test_a_path_without_a_data_set_is_refused_with_the_cause(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        open_dataset(write_files(tmp_path, "a.png") / name)


def test_valid_beside_invalid_is_a_class_and_no_split(tmp_path):
    write_files(tmp_path, "train/Valid/a.xyz", "train/Invalid/b.xyz", "test/Valid/c.xyz")
    assert list_samples(tmp_path) == [
        ("a", "Valid", "train"),
        ("b", "Invalid", "train"),
        ("c", "Valid", "test"),
    ]


def test_nfc_and_nfd_spellings_name_the_same_class(tmp_path):
    write_files(tmp_path, "train/B\u00fcro/a.xyz", "test/Bu\u0308ro/b.xyz", "train/bolt/c.xyz")
    assert len(open_dataset(tmp_path).classes) == 2


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_the_description_takes_all_six_directions(tmp_path, up):
    write_files(tmp_path, "fgdataset.json", text=json.dumps({"version": 1, "up": up.upper()}))
    assert open_dataset(write_files(tmp_path, "a.xyz")).up == up


def test_list_files_and_gltf_buffers_are_not_samples(tmp_path):
    write_files(
        tmp_path, "train.txt", "splits/a.txt", "bolt/names.csv", text="bolt/2024-01-02_3 0\nnut/b 1\n"
    )
    write_files(tmp_path, "bolt/test_1.txt", "nut/b.gltf", "nut/b.bin")
    assert list_samples(tmp_path) == [("b", "nut", ""), ("test_1", "bolt", "")]
    assert open_dataset(tmp_path).skipped == (tmp_path / "bolt/names.csv", tmp_path / "splits/a.txt")
    with pytest.raises(InputError, match="holds no mesh"):
        open_dataset(tmp_path / "splits")


@pytest.mark.parametrize(
    "text",
    [
        "# a comment\n" * 2000 + CLOUD,
        "4\n1,5;-2,5;3e-1\n",
        "title\nx,y,z\n.1,-2.,+3E5\n",
        '"1"\t"2"\t"3"\n',
        "",
    ],
)
def test_a_table_that_may_hold_coordinates_is_a_sample(tmp_path, text):
    assert list_samples(write_files(tmp_path, "test.txt", text=text)) == [("test", "", "")]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (("101/shape.obj", "102/shape.obj"), "sample id"),
        (("train/scan_01/cloud.ply", "train/scan_02/cloud.ply", "test/scan_03/cloud.ply"), "sample id"),
        (("s01/s01_clean.ply", "s01/s01_labels.ply", "s02/s02_clean.ply", "s02/s02_labels.ply"), "sample id"),
        ([f"{letter * 32}/{name}.ply" for letter in "ab" for name in "xy"], "sample id"),
        ([f"toy_{letter}/meshes/model.obj" for letter in "abcdefghijklmnopqrstuvwxyz"], "sample id"),
        (("points/a.xyz", "normals/a.xyz"), "kinds of data"),
        (("training/velodyne/0.xyz", "training/label_2/0.txt", "training/calib/0.txt"), "kinds of data"),
        ([f"chair/{key}/{name}.npy" for key in "ab" for name in ("points", "colors")], "of one sample"),
        (("Area_1/office_1/office_1.txt", "Area_1/office_1/Annotations/wall_1.txt"), "S3DIS"),
        (("101/meta.json", "101/objs/new-1.obj", "101/point_sample/pts-10000.txt"), "PartNet"),
    ],
)
def test_an_unsupported_layout_is_refused(tmp_path, names, cause):
    with pytest.raises(InputError, match=f": .*{cause}"):
        open_dataset(write_files(tmp_path, *names))


@pytest.mark.parametrize(
    "names",
    [
        ("0/1.xyz", "0/2.xyz", "1/1.xyz", "1/2.xyz"),
        ("M6/M6_001.stl", "M6/M6_002.stl", "M8/M8_001.stl", "M8/M8_002.stl"),
        ("M6/scan_1.ply", "M6/scan_2.ply", "M8/scan_1.ply", "M8/scan_2.ply"),
        ("M6/train/1.stl", "M6/test/1.stl", "M8/train/1.stl", "M8/test/1.stl"),
        ("M6/a/model.obj", "M6/b/model.obj", "M8/a/model.obj", "M8/b/model.obj"),
        ("bolt/model.obj", "nut/model.obj"),
        ("bolt/scan_left.ply", "bolt/scan_right.ply", "nut/scan_left.ply", "nut/scan_right.ply"),
        ("101/shape.obj", "102/shape.obj", "fgdataset.json"),
    ],
)
def test_class_directories_that_resemble_sample_ids_are_opened(tmp_path, names):
    assert len(open_dataset(write_files(tmp_path, *names, text="{}")).classes) == 2


def test_shapes_whose_classes_are_in_list_files_are_refused(tmp_path):
    write_files(tmp_path, "lists/train.txt", text="chair-a.xyz\n")
    with pytest.raises(InputError, match=r"listed in lists\. Open shapes itself"):
        open_dataset(write_files(tmp_path, "shapes/chair-a.xyz"))
