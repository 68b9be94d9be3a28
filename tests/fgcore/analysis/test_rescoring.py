import numpy as np
import pytest

import fgcore
from fgcore.analysis.evaluation import evaluate, filter_scorable_samples
from fgcore.analysis.rescoring import rescore_evaluation
from fgcore.datasets.corrected import apply_corrections
from fgcore.datasets.correction_store import CorrectionStore
from fgcore.datasets.corrections import Corrections
from fgcore.datasets.part_edits import PartEdit
from fgcore.datasets.verdicts import Verdict

SETTINGS = fgcore.Settings(grid=12, k=2, points=512, up="z")


def test_verdicts_add_corrected_metrics_and_leave_the_plain_ones(run_json, furniture, tmp_path):
    _, (plain,) = run_json("evaluate", furniture, "--grid", 12)
    correct = next(sample for sample in plain["samples"] if sample["truth"] == sample["label"])
    store = CorrectionStore(fgcore.open_dataset(furniture))
    store.save_verdicts({correct["name"]: Verdict("wrong label", corrected_label="Night Stand")})
    report = tmp_path / "report.html"
    _, (record,) = run_json("evaluate", furniture, "--grid", 12, "--verdicts", store.path, "--html", report)
    assert record.pop("corrected_accuracy") == pytest.approx(plain["accuracy"] - 1 / len(plain["samples"]))
    assert record.pop("corrected_shapes") == 1
    assert record == plain
    assert "Corrected accuracy" in report.read_text(encoding="utf-8")


def test_rescoring_equals_evaluating_the_corrected_data_set(bundled, cache):
    model = fgcore.load_model("shapenetpart", "cpu")
    samples = filter_scorable_samples(bundled.split("test"), bundled, model.info)
    evaluation = evaluate(model, bundled, samples, SETTINGS, cache)
    painted, moved, relabeled = [sample for sample in samples if sample.truth == "chair"][:3]

    def make_edit(sample, category, names):
        shape = bundled.load(sample)
        return PartEdit.from_labels(shape, np.arange(len(shape.points)) % len(names), category, names)

    corrections = Corrections(
        {sample.name: Verdict("wrong label", corrected_label="table") for sample in (moved, relabeled)},
        {
            painted.name: make_edit(painted, "chair", (*bundled.parts["chair"], "cushion")),
            moved.name: make_edit(moved, "table", bundled.parts["table"]),
        },
    )
    corrected = apply_corrections(bundled, corrections)
    expected = evaluate(model, corrected, [corrected.by_name[s.name] for s in samples], SETTINGS, cache)
    rescored = rescore_evaluation(evaluation, corrected, model)
    assert rescored.shape_ious == expected.shape_ious != evaluation.shape_ious
    np.testing.assert_array_equal(rescored.confusion, expected.confusion)
    np.testing.assert_array_equal(rescored.part_confusion("chair"), expected.part_confusion("chair"))
    without_model = rescore_evaluation(evaluation, corrected).by_name
    assert without_model[painted.name].iou == expected.by_name[painted.name].iou
    assert without_model[moved.name].iou is without_model[relabeled.name].iou is None


def test_edits_alone_can_label_a_directory(run_json, bundled, tmp_path):
    chairs = [sample for sample in bundled.samples if sample.truth == "chair"][:2]
    (tmp_path / "unlabeled").mkdir()
    for sample in chairs:
        np.savetxt(tmp_path / "unlabeled" / f"{sample.name}.xyz", bundled.load(sample).points)
    dataset = fgcore.open_dataset(tmp_path / "unlabeled")
    shape, store = dataset.load(dataset.by_name[chairs[0].name]), CorrectionStore(dataset)
    edit = PartEdit.from_labels(shape, bundled.load(chairs[0]).labels, "chair", bundled.parts["chair"])
    store.save_part_edit(chairs[0].name, edit)
    _, (record,) = run_json("evaluate", dataset.root, "--verdicts", store.path, "--grid", 12)
    assert [sample["name"] for sample in record["samples"]] == [chairs[0].name]
    assert record["corrected_instance_miou"] == record["instance_miou"] > 0
