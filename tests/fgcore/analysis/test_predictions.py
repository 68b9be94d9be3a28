"""Predictions files from other programs, and from `fgcore evaluate`."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import fgcore
from fgcore import InputError, Settings
from fgcore.analysis.evaluation import evaluate, filter_scorable_samples
from fgcore.analysis.exports import write_csv, write_embeddings
from fgcore.analysis.predictions import load_predictions
from fgcore.analysis.text_summary import collect_warnings, format_summary_metrics
from fgcore.datasets.known import SHAPENET_FIRST_PART_IDS

SETTINGS = Settings(grid=12, k=2, points=512, up="z")
CLEAN_TABLE = "name,desk,night_stand\n007,0.75,0.25\nété,0.125,0.875\n=b,0.625,0.375\n"


@pytest.fixture
def dataset(tmp_path):
    for name in ("desk/test/007", "desk/test/été", "night_stand/test/=b", "desk/train/c"):
        path = tmp_path / "data" / f"{name}.xyz"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, np.eye(3))
    return fgcore.open_dataset(tmp_path / "data")


@pytest.fixture
def load_text(tmp_path, dataset):
    def load(text, encoding="utf-8", **options):
        (tmp_path / "run.csv").write_bytes(text.encode(encoding))
        return load_predictions(tmp_path / "run.csv", dataset, **options)

    return load


@pytest.fixture(scope="module")
def part_evaluation(bundled):
    model = fgcore.load_model("shapenetpart", "cpu")
    return evaluate(
        model, bundled, filter_scorable_samples(bundled.split("test"), bundled, model.info), SETTINGS
    )


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN_TABLE, "utf-8"),
        (CLEAN_TABLE.replace("\n", "\r\n\r\n"), "utf-8-sig"),
        (CLEAN_TABLE.replace(",", "\t").replace("\n", "\r"), "utf-16"),
        ("sep=;\nRun 3, final;;\n;;\n" + CLEAN_TABLE.replace(",", ";").replace(".", ","), "utf-8"),
        ('"Name", "Desk", "Night Stand",\n7, 75%, 25%,\nÉTÉ, 12.5%, 87.5%\n\'=b, 62.5%, 37.5%', "utf-8"),
        (",name,p(desk),p(night_stand),loss\n0,007,75,25,1\n1,été,12.5,87.5,2\n2,=b,62.5,37.5,3", "utf-8"),
        (CLEAN_TABLE.replace("\n", ",9\n").replace("stand,9", "stand,seconds"), "utf-8"),
        (CLEAN_TABLE.replace("007", r"D:\data\desk\test\007.xyz").replace("été", "desk/été"), "utf-8"),
        (CLEAN_TABLE + "007,0.75,0.25\n", "utf-8"),
    ],
)
def test_spreadsheet_dialects_equal_the_clean_table(load_text, text, encoding):
    evaluation = load_text(text, encoding)
    scores = {name: outcome.probabilities.tolist() for name, outcome in evaluation.by_name.items()}
    assert scores == {"007": [0.75, 0.25], "été": [0.125, 0.875], "=b": [0.625, 0.375]}
    assert (evaluation.classes, evaluation.confusion.tolist()) == (("desk", "night_stand"), [[1, 1], [1, 0]])
    assert not collect_warnings(evaluation)


def test_logits_become_probabilities_and_a_row_with_nan_fails_alone(load_text):
    evaluation = load_text(f"name,desk,night_stand\n007,{np.log(3) - 5},−5\nété,nan,1\n=b,-inf,0")
    np.testing.assert_allclose(evaluation.probabilities, [[0.75, 0.25], [0, 1]])
    assert [failure.sample.name for failure in evaluation.failures] == ["été"]


def test_labels_alone_give_no_score_metrics_and_names_are_accounted_for(load_text):
    evaluation = load_text("name,label\n007,DESK\n=b,lamp\nc,desk\nstranger,desk\ntrain/été,desk")
    assert evaluation.classes == ("desk", "night_stand", "lamp")
    assert (evaluation.accuracy, evaluation.has_embeddings) == (0.5, False)
    assert (evaluation.unmatched_names, evaluation.missing_names) == (("stranger", "train/été"), ("été",))
    assert not {"Calibration error", "Retrieval mAP"} & format_summary_metrics(evaluation).keys()
    warnings = " ".join(collect_warnings(evaluation))
    assert "2 names: stranger" in warnings and "1 prediction outside the test split" in warnings
    assert "not classes of the data set: lamp" in warnings
    assert list(load_text("name,label\nc,desk").by_name) == ["c"]


def test_scores_override_a_label_column_that_holds_the_truth(load_text):
    evaluation = load_text("name,label,desk,night_stand\n007,desk,0.1,0.9\n=b,night_stand,0.5,0.5")
    assert [outcome.label for outcome in evaluation.outcomes] == ["night_stand", "night_stand"]
    assert "In 1 row" in collect_warnings(evaluation)[0]


def test_a_name_shared_by_two_samples_matches_neither(dataset, tmp_path):
    shutil.copy(dataset.root / "desk/test/007.xyz", dataset.root / "night_stand/test")
    (tmp_path / "run.csv").write_text("name,label\n007,desk\nnight_stand/test/007.xyz,desk")
    evaluation = load_predictions(tmp_path / "run.csv", fgcore.open_dataset(dataset.root))
    assert [outcome.truth for outcome in evaluation.outcomes] == ["night_stand"]
    assert evaluation.unmatched_names == ("007",)


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ("", "utf-8", "header with a name column"),
        ("name,label\n", "utf-8", "no predictions"),
        ("name,0,1\n007,1,0", "utf-8", "one score column for each class"),
        ("name,desk,night_stand\n007,(1),2", "utf-8", "007: a score is missing or is not a number"),
        ("name,label\n007,0", "utf-8", "must be class names"),
        ("name,label\nother,desk", "utf-8", "no name matches"),
        ("name,label\n007,desk\n007,night_stand", "utf-8", "two different predictions"),
        ("name,desk,night_stand\n007,0,75,0,25", "utf-8", "line 2 has 5 cells"),
        ("name,label\nété,desk", "cp1252", "UTF-8"),
    ],
)
def test_unusable_tables_name_the_cause(load_text, text, encoding, message):
    with pytest.raises(InputError, match=message):
        load_text(text, encoding)


def test_an_archive_is_never_unpickled(dataset, tmp_path):
    np.savez(tmp_path / "run.npz", names=np.array(["007"], object), labels=["desk"])
    with pytest.raises(InputError, match="Object arrays"):
        load_predictions(tmp_path / "run.npz", dataset)


def test_exported_files_restore_the_evaluation(classifier, furniture, tmp_path):
    (furniture / "desk").rename(furniture / "bureau")
    dataset = fgcore.open_dataset(furniture)
    expected = evaluate(classifier, dataset, settings=SETTINGS)
    expected = replace(
        expected, outcomes=(replace(expected.outcomes[0], unknown=True), *expected.outcomes[1:])
    )
    write_csv(tmp_path / "run.csv", dataset, expected, {})
    write_embeddings(tmp_path / "run.npz", expected)
    for name in ("run.csv", "run.npz"):
        loaded = load_predictions(tmp_path / name, dataset)
        assert (loaded.classes, loaded.unknown_classes) == (expected.classes, ("bureau",))
        assert loaded.unknown_rate == expected.unknown_rate > 0
        np.testing.assert_array_equal(loaded.confusion, expected.confusion)
        np.testing.assert_allclose(loaded.probabilities, expected.probabilities, atol=1e-6)
    np.testing.assert_array_equal(loaded.embeddings, expected.embeddings)


def test_an_exported_archive_restores_part_scores(part_evaluation, bundled, tmp_path):
    write_embeddings(tmp_path / "run.npz", part_evaluation)
    loaded = load_predictions(tmp_path / "run.npz", bundled)
    assert loaded.shape_ious == part_evaluation.shape_ious
    assert (loaded.accuracy, loaded.missing_names) == (part_evaluation.accuracy, ())


@pytest.mark.parametrize(
    "first_labels", [{"chair": 0, "table": 0}, {"chair": 1, "table": 1}, SHAPENET_FIRST_PART_IDS]
)
def test_per_point_labels_in_any_numbering(part_evaluation, bundled, tmp_path, first_labels):
    labels = {o.sample.name: o.part_labels + first_labels[o.truth] for o in part_evaluation.outcomes}
    np.savez(tmp_path / "run.npz", **labels)
    (tmp_path / "run").mkdir()
    for name, values in labels.items():
        np.savetxt(tmp_path / "run" / f"{name}.seg", values, "%d")
    for source in ("run.npz", "run"):
        loaded = load_predictions(tmp_path / source, bundled)
        assert loaded.shape_ious == part_evaluation.shape_ious
        assert list(format_summary_metrics(loaded)) == ["Instance mIoU", "Class mIoU"]


def test_a_wrong_number_of_labels_fails_that_sample(part_evaluation, bundled, tmp_path):
    first, second = part_evaluation.outcomes[:2]
    np.savez(tmp_path / "run.npz", **{first.sample.name: [0, 1], second.sample.name: second.part_labels})
    loaded = load_predictions(tmp_path / "run.npz", bundled)
    assert loaded.instance_miou == second.iou
    assert "2 labels for" in loaded.failures[0].error
