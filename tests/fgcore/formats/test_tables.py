import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fgcore.formats.text import chunk_reader, tokenizer


def format_table(rows, separator=" ", pattern="{}"):
    return "".join(separator.join(pattern.format(value) for value in row) + "\n" for row in rows)


def prepend_ids(rows, start):
    return [[number, *row] for number, row in enumerate(rows, start)]


TABLE_VARIANTS = {
    "spaces": format_table,
    "tabs": lambda p: format_table(p, "\t"),
    "commas": lambda p: format_table(p, ","),
    "commas and spaces": lambda p: format_table(p, ", "),
    "aligned": lambda p: format_table(p, pattern="{:12.4f}"),
    "savetxt": lambda p: "# x y z\n" + format_table(p, pattern="{:.18e}"),
    "semicolons": lambda p: format_table(p, ";"),
    "decimal commas": lambda p: "X;Y;Z\n" + format_table(p, ";").replace(".", ","),
    "tabs, decimal commas": lambda p: format_table(p, "\t").replace(".", ","),
    "spaces, decimal commas": lambda p: format_table(p).replace(".", ","),
    "quoted": lambda p: '"x","y","z"\n' + format_table(p, ",", '"{}"'),
    "quoted decimal commas": lambda p: format_table(p, ",", '"{}"').replace(".", ","),
    "count line": lambda p: "40\n" + format_table(p),
    "two scans": lambda p: f"15\n{format_table(p[:15])}25\n{format_table(p[15:])}",
    "title": lambda p: "Scan 1 of 3, 2024\n\n" + format_table(p),
    "dated title": lambda p: "2024 03 14 scan\n" + format_table(p),
    "numbers above the header": lambda p: "Origin,1.5,2.5\nx,y,z\n" + format_table(p, ","),
    "padded title": lambda p: "Desk,,\n,,\nx,y,z\n" + format_table(p, ",") + ",,\n,,\n",
    "units row": lambda p: "x,y,z,note\n,,(m),\n" + format_table([[*r, "a"] for r in p], ","),
    "no units": lambda p: "x,y,z\n-,-,-\n" + format_table(p, ","),
    "separator hint": lambda p: "sep=;\nx;y;z\n" + format_table(p, ";"),
    "any order": lambda p: "Z (m),X (m),Y (m)\n" + format_table(p[:, [2, 0, 1]], ","),
    "cloudcompare": lambda p: "//Y X Z\n40\n" + format_table(p[:, [1, 0, 2]]),
    "paraview": lambda p: (
        '"t","Points:0","Points:1","Points:2"\n' + format_table([[0.5, *r] for r in p], ",")
    ),
    "survey": lambda p: (
        "Point,Northing,Easting,Elevation\n" + format_table(prepend_ids(p[:, [1, 0, 2]], 1), ",")
    ),
    "point numbers": lambda p: format_table(prepend_ids(p, 1001), ","),
    "pandas": lambda p: ",0,1,2\n" + format_table(prepend_ids(p, 0), ","),
    "pandas without index": lambda p: "0,1,2\n" + format_table(p, ","),
    "columns numbered from one": lambda p: "1,2,3\n" + format_table(p, ","),
    "columns numbered from one, with spaces": lambda p: "1 2 3\n" + format_table(p),
    "pandas with spaces": lambda p: " 0 1 2\n" + format_table(prepend_ids(p, 0)),
    "pandas with spaces, without index": lambda p: "0 1 2\n" + format_table(p),
    "pandas saved twice": lambda p: (
        ",Unnamed: 0,0,1,2\n" + format_table(prepend_ids(prepend_ids(p, 0), 0), ",")
    ),
    "pandas tables joined": lambda p: format_table(prepend_ids(p[:25], 0) + prepend_ids(p[25:], 0), ","),
    "cells of several lines": lambda p: "x,y,z,note\n" + format_table([[*r, '"see\n1,2,3"'] for r in p], ","),
    "ditto marks": lambda p: "x,y,z,note\n" + format_table([[*r, '"'] for r in p], ","),
    "no units beside words": lambda p: "x,y,z,note\n-,-,-,\n" + format_table([[*r, "a"] for r in p], ","),
    "r": lambda p: '"x" "y" "z"\n' + format_table([[f'"{i}"', *r] for i, *r in prepend_ids(p, 1)]),
    "text column": lambda p: "note,x,y,z\n" + format_table([['"leg, left"', *r] for r in p], ","),
    "trailing separator": lambda p: "x;y;z;\n" + format_table(p, ";").replace("\n", ";\n"),
    "blank rows and comments": lambda p: format_table(p).replace("\n", "\n\n# 1 2 3\n", 9),
    "windows": lambda p: "\ufeffx,y,z\r\n" + format_table(p, ",").replace("\n", "\r\n"),
    "old mac": lambda p: format_table(p).replace("\n", "\r"),
    "unicode text": lambda p: ("x\ty\tz\r\n" + format_table(p, "\t")).encode("utf-16"),
    "latin title": lambda p: ("Büro 2\n" + format_table(p)).encode("cp1252"),
    "units in names": lambda p: "z_cm,y_cm,x_cm\n" + format_table(p[:, ::-1], ","),
    "qualified names": lambda p: (
        "t,Vel X,Vel Y,Vel Z,Location X,Location Y,Location Z\n"
        + format_table([[0.5, 1.5, 2.5, 3.5, *r] for r in p], ",")
    ),
    "lidarview": lambda p: (
        "intensity,Points_m_XYZ:0,Points_m_XYZ:1,Points_m_XYZ:2,laser\n"
        + format_table([[7, *r, 2] for r in p], ",")
    ),
    "foreign names": lambda p: "Nr;Time;Rechts;Hoch;Höhe\n" + format_table([[1, 0.5, *r] for r in p], ";"),
    "lettered columns": lambda p: "a,b,c,d\n" + format_table([[*r, 0.5] for r in p], ","),
    "another script": lambda p: "ID,横,縦,高さ\n" + format_table([[1, *r] for r in p], ","),
    "shuffled point numbers": lambda p: format_table([[i * 7 % 40, *r] for i, *r in prepend_ids(p, 0)], ","),
    "point numbers as reals": lambda p: format_table(prepend_ids(p, 0), pattern="{:.18e}"),
    "unnamed row numbers": lambda p: "x y z\n" + format_table(prepend_ids(p, 1)),
    "scan row and column": lambda p: format_table([[i // 8, i % 8, *r] for i, *r in prepend_ids(p, 0)]),
    "aligned names": lambda p: "Shot taken   Z   Y   X\n" + format_table([[0.5, *r] for r in p[:, ::-1]]),
    "point id": lambda p: "Point ID Z Y X\n" + format_table(prepend_ids(p[:, ::-1], 1)),
    "count and width": lambda p: "40 3\n" + format_table(p),
    "totals": lambda p: (
        "id,x,y,z\n" + format_table(prepend_ids(p, 1), ",") + "Total,1.5,2.5,3.5\nMean,1,2,3\n"
    ),
    "two separators": lambda p: "".join(f"{x} {y} {z}, 0.5\n" for x, y, z in p),
    "big-endian utf-16": lambda p: ("\ufeff" + format_table(p)).encode("utf-16-be"),
    "utf-32": lambda p: format_table(p).encode("utf-32"),
    "no-break spaces": lambda p: format_table(p, "\xa0"),
    "units in a title": lambda p: "Scan in m,of room,at 5 mm\n" + format_table(p, ","),
    "trailing nul": lambda p: format_table(p) + "\0",
    "unit after a survey name": lambda p: (
        "Elevation m,Easting m,Northing m\n" + format_table(p[:, [2, 0, 1]], ",")
    ),
    "typeset minus": lambda p: format_table(p).replace("-", "−"),
}


@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_every_variant_yields_the_same_cloud(load_content, cloud, variant):
    shape = load_content("scan.CSV", TABLE_VARIANTS[variant](cloud))
    assert_array_equal(shape.points, cloud)
    assert (shape.dropped, shape.labels, shape.faces) == (0, None, None)


@pytest.mark.parametrize("separators", [",.", ".,", " ,", "'."])
def test_thousands_separators_preserve_precision(load_content, cloud, separators):
    points = (cloud + np.array([500_000, 5_000_000, 1000])).round(4)
    content = format_table(points, ";", "{:,.4f}").translate(str.maketrans(",.", separators))
    assert_array_equal(load_content("survey.csv", content).points, points)


@pytest.mark.parametrize("missing", ["nan", "NaN", "-inf", "", "NA", "#N/A", "#REF!", "-1.#IND", "-nan(ind)"])
def test_missing_rows_are_counted_and_labels_stay_aligned(load_content, cloud, missing):
    rows = [[*point, label] for label, point in enumerate(cloud)]
    rows[0][:3], rows[7][1] = [missing] * 3, missing
    shape = load_content("holes.csv", "x,y,z,label\n" + format_table(rows, ","))
    assert shape.dropped == 2
    assert_array_equal(shape.labels, shape.rows)
    assert_array_equal(shape.points, np.delete(cloud, [0, 7], axis=0))


NORMAL, COLOR = [0.6, 0, -0.8], [200, 100, 90]


@pytest.mark.parametrize(
    ("header", "extra", "normal", "color", "label"),
    [
        ("", [3], None, None, 3),
        ("", [180], None, None, None),
        ("", [0.25], None, None, None),
        ("", NORMAL, NORMAL, None, None),
        ("", COLOR, None, COLOR, None),
        ("", [*NORMAL, "12.000000"], NORMAL, None, 12),
        ("", [*COLOR, 2], None, COLOR, 2),
        ("40\n", [-1200, 9, 8, 7], None, [9, 8, 7], None),
        ("", [-1200, *COLOR, *NORMAL], NORMAL, COLOR, None),
        ("", [*NORMAL, *COLOR, 255], NORMAL, COLOR, None),
        ("", [*NORMAL, 180], NORMAL, None, 180),
        ("x y z RGB:0 RGB:1 RGB:2\n", COLOR, None, COLOR, None),
        ("", COLOR + NORMAL, NORMAL, COLOR, None),
        ("x y z scalar_Label B G R\n", [4, 90, 100, 200], None, COLOR, 4),
        ("x y z Classification part\n", [2, 1], None, None, 1),
    ],
)
def test_attribute_columns_are_recognized(load_content, cloud, header, extra, normal, color, label):
    shape = load_content("scan.txt", header + format_table([[*point, *extra] for point in cloud]))
    for actual, expected in ((shape.normals, normal), (shape.colors, color), (shape.labels, label)):
        assert (actual is None) == (expected is None)
        if actual is not None:
            assert_allclose(actual[-1], expected)


@pytest.mark.parametrize("header", ["x,y,z,label", "0,1,2,label", "a,b,c,Class name"])
def test_string_labels_are_encoded_alphabetically(load_content, cloud, header, monkeypatch):
    monkeypatch.setattr(chunk_reader, "_BLOCK_BYTES", 400)
    words = ["seat", '"leg, left"', "", "Rücken", "seat", "7", "n/a", "inflow"] * 5
    shape = load_content(
        "a.csv", f"{header}\n" + format_table([[*r, w] for r, w in zip(cloud, words, strict=True)], ",")
    )
    assert_array_equal(shape.points, cloud)
    assert shape.label_names == ("7", "Rücken", "inflow", "leg, left", "seat")
    assert shape.labels.tolist() == [4, 3, -1, 1, 4, 0, -1, 2] * 5


def test_sparse_labels_are_kept_and_point_names_are_ignored(load_content, cloud):
    rows = [[*point, 9 if row == 1 else ""] for row, point in enumerate(cloud)]
    assert (
        load_content("a.csv", "x,y,z,label\n" + format_table(rows, ",")).labels.tolist()
        == [-1, 9] + [-1] * 38
    )
    rows = [[f"P{row}", *point] for row, point in enumerate(cloud)]
    assert load_content("b.csv", "label,x,y,z\n" + format_table(rows, ",")).labels is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_labels_are_decoded_by_the_byte_order_mark(load_content, cloud, encoding, monkeypatch):
    monkeypatch.setattr(chunk_reader, "_BLOCK_BYTES", 401)
    names = ("Füße", "上", "𠀀")  # the UTF-16 code of the second contains the byte of a line feed
    rows = [[*point, names[row % 3]] for row, point in enumerate(cloud)]
    shape = load_content("a.txt", ("x\ty\tz\tpart\n" + format_table(rows, "\t")).encode(encoding))
    assert_array_equal(shape.points, cloud)
    assert shape.label_names == names


@pytest.mark.parametrize("separator", [" ", ","])
@pytest.mark.parametrize(
    "corrupt_row", ["1.5 2.5 3.5 9 8 7.0\x100", "1.5 2.5 3.5 185\x00187 9", "1\x015 2 3 9 8 7"]
)
def test_row_with_a_control_byte_is_dropped_and_counted(load_content, cloud, corrupt_row, separator):
    rows = [[*point, *COLOR] for point in cloud]
    content = format_table(rows[:5]) + corrupt_row + "\n" + format_table(rows[5:])
    shape = load_content("room.txt", content.replace(" ", separator))
    assert_array_equal(shape.points, cloud)
    assert_array_equal(shape.colors, [COLOR] * 40)
    assert (shape.dropped, shape.rows[5]) == (1, 6)


@pytest.mark.parametrize("count", [9, 300])
@pytest.mark.parametrize("header", ["", "id,0,1,2\n", "x,y,z\n"])
def test_point_ids_before_integer_coordinates(load_content, count, header):
    points = np.random.default_rng(0).integers(500, size=(count, 3))
    assert_array_equal(
        load_content("a.csv", header + format_table(prepend_ids(points, 0), ",")).points, points
    )
    assert_array_equal(load_content("b.csv", format_table([[*r, 1] for r in points], ",")).points, points)


def test_a_first_point_that_looks_like_pandas_names(load_content):
    points = np.arange(30).reshape(10, 3)
    assert_array_equal(load_content("a.csv", format_table(points, ",")).points, points)
    assert_array_equal(load_content("b.xyz", format_table(points[::2])).points, points[::2])
    assert_array_equal(load_content("c.csv", "x,y,z\n" + format_table(points[::2], ",")).points, points[::2])


def test_a_first_point_that_looks_like_column_numbers(load_content):
    for points in (np.arange(1, 31).reshape(10, 3).tolist(), [[1, 2, 3], [4.5, 0.5, 6.5], [7.5, 8.5, 1.5]]):
        assert_array_equal(load_content("a.csv", format_table(points, ",")).points, points)


def test_integer_coordinates_are_not_read_as_point_ids(load_content, cloud):
    lattice = np.indices((5, 8, 1)).reshape(3, -1).T
    heights = np.column_stack([lattice[:, :2], cloud[:, 2]])
    normals = cloud / np.linalg.norm(cloud, axis=1, keepdims=True)
    assert_array_equal(load_content("a.xyz", format_table(np.hstack([heights, normals]))).points, heights)
    assert_array_equal(
        load_content("b.csv", format_table([[*r, *COLOR] for r in lattice], ",")).points, lattice
    )
    assert_array_equal(
        load_content("c.csv", ",0,1,2\n" + format_table(prepend_ids(lattice, 0), ",")).points, lattice
    )
    assert_array_equal(load_content("d.csv", format_table(prepend_ids(lattice, 1), ",")).points, lattice)
    raster = [[x, y, x * y + 0.5, 0.25] for y in range(4) for x in range(250)]
    assert_array_equal(load_content("e.xyz", format_table(raster)).points, np.array(raster)[:, :3])


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.pcd", "FIELDS x y z\nPOINTS 40\nDATA ascii\n"),
        ("a.ply", "ply\nformat ascii 1.0\nelement vertex 40\n{}x\n{}y\n{}z\nend_header\n"),
    ],
)
def test_rows_wider_than_the_header_are_rejected(assert_rejected, cloud, name, header):
    assert_rejected(
        name, header.replace("{}", "property float ") + format_table(prepend_ids(cloud, 0)), "has 4 values"
    )


def test_table_that_starts_with_many_nan_rows(load_content, cloud):
    shape = load_content(
        "depth.csv", "z,y,x\n" + "nan,nan,nan\n" * 50_000 + format_table(cloud[:, ::-1], ",")
    )
    assert_array_equal(shape.points, cloud)
    assert shape.dropped == 50_000


@pytest.mark.parametrize(
    ("pattern", "removed_count"), [("{:.4f}", 1), ("{:12.4f}", 5), ("{:.18e}", 1), ("{:.6E}", 4)]
)
def test_file_truncated_in_its_last_number_is_rejected(
    load_content, assert_rejected, cloud, pattern, removed_count
):
    complete_text = format_table(np.tile(cloud, (3, 1)), pattern=pattern).rstrip()
    assert len(load_content("whole.xyz", complete_text).points) == 120
    assert len(load_content("added.xyz", complete_text + "\n1 2 3.5").points) == 121
    assert_rejected("cut.xyz", complete_text[:-removed_count], "truncated")


def test_rows_that_span_block_boundaries(load_content, cloud, monkeypatch):
    monkeypatch.setattr(chunk_reader, "_BLOCK_BYTES", 101)
    assert_array_equal(load_content("scan.xyz", TABLE_VARIANTS["windows"](cloud)).points, cloud)


@pytest.mark.parametrize(
    ("make_content", "cause"),
    [
        (lambda p: "41\n" + format_table(p), "declares 41 points, but contains 40"),
        (lambda p: format_table(p) + "1.5 2.", "line 41 is truncated"),
        (lambda p: format_table(p[:5]) + "1.5 oops 2.5\n" + format_table(p[5:]), "line 6 has 'oops'"),
        (lambda p: "1.5 oops 2.5\n" + format_table(p), "line 1 has 'oops'"),
        (
            lambda p: format_table(p[:5]) + format_table([[*p[5], *p[6]]]) + format_table(p[7:]),
            "line 6 has 6 values",
        ),
        (lambda p: "x,y,z\nabout 4.5,1.5,2.5\n" + format_table(p, ","), "line 2 has 'about 4.5'"),
        (lambda p: format_table(p[:, :2]), "three numbers"),
        (lambda p: "x,y,time\n" + format_table(p, ","), "no column named z"),
        (lambda p: "x,y,z\n" + format_table(p, ",").replace(".", ","), "both columns and decimals"),
        (lambda p: format_table(p / 100, ",", "{:.4f}").replace(".", ","), "both columns and decimals"),
        (lambda p: "0,1,2\n" + format_table(p.astype(int), ","), "a point or pandas' default"),
        (lambda p: format_table([[i * i % 3, *r] for i, r in enumerate(p)]), "id or class before x"),
        (lambda p: format_table([[i % 2, i % 3, *r] for i, r in enumerate(p)]), "id or class before x"),
        (lambda p: format_table([[i, *r[:2], i % 3] for i, r in enumerate(p)]), "id or class before x"),
        (lambda p: "Lat,Lon,Alt\n" + format_table(p, ","), "angles"),
        (lambda p: format_table(p.T), "40 unnamed columns"),
        (lambda p: "ncols 3\nnrows 40\ncellsize 1\n" + format_table(p), "raster"),
        (lambda p: "x,y,z\n", "three numbers"),
        (lambda p: "\n \n", "three numbers"),
        (lambda p: "980\t1,020\t5\n1,100\t990\t7\n", "thousands separators"),
        (lambda p: format_table([p[0]] * 9), "degenerate"),
        (lambda p: format_table(p).encode("utf-16-le"), "UTF-16 without a byte order mark"),
        (
            lambda p: ("x,y,z,part\n" + format_table([[*r, "Füße"] for r in p], ",")).encode("cp1252"),
            "not UTF-8",
        ),
        (lambda p: "d 1 1 1\n" + format_table([["p", *r] for r in p]), r"different keywords \(d, p\)"),
        (lambda p: "version https://git-lfs.github.com/spec/v1\nsize 1\n", "Git LFS pointer"),
        (lambda p: format_table(p, ",").replace("\n", " 9 8 7\n"), "mix separators"),
        (lambda p: "nan nan nan\n" * 9, "finite"),
        (lambda p: format_table(p) + "1e200 0 0\n", "limit"),
        (lambda p: "1 " * 1_000_000, "longer than the limit"),
    ],
)
def test_invalid_table_is_rejected_with_its_cause(assert_rejected, cloud, make_content, cause):
    assert_rejected("scan.xyz", make_content(cloud), cause)


@pytest.mark.parametrize(
    "variant", ["two scans", "decimal commas", "text column", "r", "pandas", "cells of several lines"]
)
def test_fuzzed_tables_raise_only_input_error(run_fuzzer, cloud, variant):
    run_fuzzer("scan.csv", TABLE_VARIANTS[variant](cloud))


def test_fuzzed_string_labels_raise_only_input_error(run_fuzzer, cloud):
    run_fuzzer(
        "scan.csv", "x,y,z,part\n" + format_table([[*r, "ab"[i % 2] * 3] for i, r in enumerate(cloud)], ",")
    )


def run_tokenizer(function, content, separator=" "):
    values, words = np.zeros(len(content)), np.zeros(len(content), bool)
    rows = np.zeros((len(content) // 2 + 1, 3), np.int32)
    fields, row_count, _ = function(content, ord(separator), ord("."), False, values, words, rows)
    return values[:fields], words[:fields], rows[:row_count]


@given(
    st.lists(st.floats(-1e40, 1e40), min_size=1), st.sampled_from(["{!r}", "{:.18e}", "{:.6f}", "{:+.3E}"])
)
def test_numbers_round_as_python_rounds_them(numbers, pattern):
    words = [pattern.format(number) for number in numbers if not 0 < math.fabs(number) < 1e-40]
    values, _, _ = run_tokenizer(tokenizer._compile_tokenizer(), " ".join([*words, "\n"]).encode())
    assert values.tolist() == [float(word) for word in words]


@given(st.text('0123456789 ,.-+e"#/naifN!\t\r\n', max_size=60), st.sampled_from(" ,\t"))
def test_compiled_and_interpreted_tokenizers_agree(content, separator):
    """Only the interpreted one checks its indices."""
    results = [
        run_tokenizer(function, content.encode() + b"\n", separator)
        for function in (tokenizer._tokenize_into, tokenizer._compile_tokenizer())
    ]
    for interpreted, compiled in zip(*results, strict=True):
        assert_array_equal(interpreted, compiled)
