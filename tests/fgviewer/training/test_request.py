import json

import pytest

from fgviewer.training.comparison import describe_scores, get_validation_scores
from fgviewer.training.request import TrainingRequest, decode_request, encode_request

# As version 0.1.0 stored the `training` preference.
VERSION_1 = (
    '{"folder": "shapes", "output": "mine.safetensors", "task": "parts", "base": "shapenetpart", '
    '"epochs": 7, "verdicts": "verdicts.json", "up": "y"}'
)


def test_version_1_preference_is_read_and_its_keys_are_still_written():
    request = decode_request(VERSION_1)
    expected = "train shapes -o mine.safetensors --task parts --from shapenetpart --epochs 7 --up y"
    assert " ".join(request.build_arguments()) == f"{expected} --verdicts verdicts.json"
    assert json.loads(VERSION_1).items() <= json.loads(encode_request(request)).items()


def test_every_option_survives_a_round_trip():
    request = TrainingRequest(
        "shapes", "mine.safetensors", "parts", "base", 3, "v.json", "-y", 1e-4, 24, 6, False
    )
    assert decode_request(encode_request(request)) == request


@pytest.mark.parametrize(
    ("record", "expected", "is_worse"),
    [
        ({"val_accuracy": 0.925, "base_val_accuracy": 0.943}, "92.5%, against 94.3%", True),
        (
            {"val_accuracy": 0.5, "base_val_accuracy": 1, "val_miou": 0.8, "base_val_miou": 0.7},
            "10.0 points better",
            False,
        ),
        ({"val_accuracy": 0.9}, "has no score on these labels", False),
    ],
)
def test_summary_compares_the_metric_of_the_task(record, expected, is_worse):
    scores = get_validation_scores(record)
    assert expected in describe_scores(TrainingRequest("shapes", "mine", base_model="modelnet10"), scores)
    assert scores.is_worse == is_worse
