import numpy as np
import pytest

from fgcore.errors import InputError
from fgviewer.labeling.part_labels import PartLabels

NAMES = ("back", "seat", "leg", "arm")


@pytest.fixture
def part_labels():
    return PartLabels("chair", NAMES, np.random.default_rng(0).integers(-1, 4, 200).astype(np.int16))


def list_names(part_labels):
    return [None if label < 0 else part_labels.part_names[label] for label in part_labels.labels]


@pytest.mark.parametrize(
    ("operation", "arguments", "replacements", "expected_parts"),
    [
        ("swap_parts", ("back", "leg"), {"back": "leg", "leg": "back"}, NAMES),
        ("merge_parts", ("arm", "seat"), {"arm": "seat"}, NAMES),
        ("remove_part", ("seat",), {"seat": None}, ("back", "leg", "arm")),
        (
            "rename_part",
            ("leg", " chair\n base "),
            {"leg": "chair base"},
            ("back", "seat", "chair base", "arm"),
        ),
        ("rename_part", ("leg", "Leg"), {"leg": "Leg"}, ("back", "seat", "Leg", "arm")),
        ("add_part", ("wheel",), {}, (*NAMES, "wheel")),
        ("extend_parts", (["ARM", "wheel", "Wheel"],), {}, (*NAMES, "wheel")),
        ("reindex_parts", (["Arm", "back"],), {"arm": "Arm", "seat": None, "leg": None}, ("Arm", "back")),
    ],
)
def test_operation_equals_replacing_names(part_labels, operation, arguments, replacements, expected_parts):
    names = list_names(part_labels)
    edited = getattr(part_labels, operation)(*arguments)
    assert edited.part_names == expected_parts
    assert list_names(edited) == [replacements.get(name, name) for name in names]
    assert edited.count_points().tolist() == [
        list_names(edited).count(name) for name in (*expected_parts, None)
    ]
    assert list_names(part_labels) == names


@pytest.mark.parametrize(
    ("name", "message"), [(" ", "has 0"), ("x" * 65, "has 65"), ("SEAT", "named 'seat'")]
)
def test_invalid_part_name_is_refused(part_labels, name, message):
    with pytest.raises(InputError, match=message):
        part_labels.add_part(name)
    with pytest.raises(InputError, match=message):
        part_labels.rename_part("leg", name)
