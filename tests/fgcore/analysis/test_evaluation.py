import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

import fgcore
from fgcore import metrics
from fgcore.analysis import evaluation as module
from fgcore.analysis.cache import DiskCache
from fgcore.analysis.evaluation import Evaluator, Variant, choose_samples, evaluate, filter_scorable_samples
from fgcore.analysis.results import compare_evaluations
from fgcore.analysis.sweep import list_variants
from fgcore.analysis.text_summary import collect_warnings
from fgcore.errors import InputError
from fgcore.settings import Settings

COARSE = Settings(grid=12, k=2, points=512, up="z")


def fail_if_called(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *arguments: pytest.fail(f"{name} was called"))


@pytest.mark.parametrize("settings", [COARSE, replace(COARSE, up="auto", seed=3, sampler="random")])
def test_every_sample_gets_the_result_of_a_single_prediction(classifier, bundled, cache, settings):
    evaluate(
        classifier, bundled, settings=replace(settings, grid=8), cache=cache
    )  # stores the prepared shapes
    evaluation = evaluate(classifier, bundled, settings=settings, cache=cache)
    assert [outcome.sample for outcome in evaluation.outcomes] == bundled.split("test")
    for outcome in evaluation.outcomes:
        single = classifier.predict(bundled.load(outcome.sample), settings)
        assert (outcome.label, outcome.up) == (single.best_label, single.settings.up)
        np.testing.assert_allclose(outcome.probabilities, list(single.probabilities.values()), atol=1e-4)


def test_the_pass_that_finds_the_pose_also_gives_the_result(classifier, bundled, monkeypatch):
    fail_if_called(monkeypatch, classifier, "predict_preprocessed")
    evaluation = evaluate(classifier, bundled, bundled.split("test")[:3], settings=Settings(up="auto"))
    assert [outcome.label for outcome in evaluation.outcomes] == [
        classifier.predict(bundled.load(sample)).best_label for sample in bundled.split("test")[:3]
    ]


def test_a_second_run_neither_reads_nor_predicts(classifier, furniture, cache, monkeypatch):
    dataset = fgcore.open_dataset(furniture)
    first = evaluate(classifier, dataset, settings=COARSE, cache=cache)
    fail_if_called(monkeypatch, type(dataset), "load")
    other = evaluate(classifier, dataset, settings=replace(COARSE, grid=20), cache=cache)
    assert not np.allclose(other.probabilities, first.probabilities)
    fail_if_called(monkeypatch, classifier, "predict_preprocessed")
    again = evaluate(classifier, dataset, settings=COARSE, cache=cache)
    np.testing.assert_array_equal(again.probabilities, first.probabilities)


def test_changed_content_is_noticed_though_size_and_date_stay(classifier, bundled, tmp_path, cache):
    path = tmp_path / "chair" / "shape.xyz"
    path.parent.mkdir()
    for name in ("spindle-armchair", "freestanding-bathtub"):
        sample = next(sample for sample in bundled.samples if sample.name == name)
        np.savetxt(path, classifier.preprocess_shape(bundled.load(sample), COARSE).points + 1, "%.5f")
        os.utime(path, (0, 0))
        (outcome,) = evaluate(
            classifier, fgcore.open_dataset(tmp_path), settings=COARSE, cache=cache
        ).outcomes
        expected = classifier.predict(fgcore.load(path), COARSE).embedding
        np.testing.assert_allclose(outcome.embedding, expected, atol=1e-4)


@pytest.mark.parametrize("changed", ["model", "pipeline"])
def test_another_model_or_pipeline_misses_the_cache(classifier, furniture, cache, monkeypatch, changed):
    dataset = fgcore.open_dataset(furniture)
    evaluate(classifier, dataset, settings=COARSE, cache=cache)
    if changed == "model":
        monkeypatch.setattr(classifier, "fingerprint", "retrained")
    else:
        monkeypatch.setattr("fgcore.analysis.cache.compute_pipeline_hash", lambda: "next")
    fail_if_called(monkeypatch, classifier, "predict_preprocessed")
    with pytest.raises(pytest.fail.Exception):
        evaluate(classifier, dataset, settings=COARSE, cache=cache)


def test_classes_match_by_name_and_unknown_ones_count_as_mistakes(classifier, furniture):
    (furniture / "table").rename(furniture / "TABLE")
    (furniture / "desk").rename(furniture / "bureau")
    evaluation = evaluate(classifier, fgcore.open_dataset(furniture), settings=COARSE)
    tables = [outcome.label == "table" for outcome in evaluation.outcomes if outcome.truth == "table"]
    assert evaluation.classes == (*classifier.info.classes, "bureau")
    assert evaluation.known_class_accuracy == np.mean(tables) > 0
    assert evaluation.accuracy == evaluation.summary.accuracy == sum(tables) / len(evaluation.outcomes)
    assert "no class for bureau" in collect_warnings(evaluation)[0]


def test_splits(furniture, tmp_path):
    with pytest.raises(InputError, match="no val split; choose from test, train, all"):
        choose_samples(fgcore.open_dataset(furniture), "val")
    for name in ("desk", "table"):
        shutil.copytree(furniture / name / "train", tmp_path / "flat" / name)
    flat = fgcore.open_dataset(tmp_path / "flat")
    assert choose_samples(flat) == choose_samples(flat, "test") == list(flat.samples)


def test_progress_is_reported_and_can_stop_the_run(classifier, bundled, monkeypatch):
    monkeypatch.setattr(module, "REPORT_INTERVAL", -1)

    def interrupt(partial):
        assert 0 < partial.confusion.sum() == partial.done < partial.total
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate(classifier, bundled, bundled.samples, COARSE, on_progress=interrupt)


def test_parts_are_scored_on_every_point_within_the_true_category(bundled, cache):
    model = fgcore.load_model("shapenetpart", "cpu")
    samples = filter_scorable_samples(bundled.split("test"), bundled, model.info)
    expected = {"chair": [], "table": []}
    for sample in samples:
        shape = bundled.load(sample)
        labels, _ = model.predict(shape, COARSE, category=sample.truth).parts_at(shape.points)
        expected[sample.truth].append(
            metrics.compute_part_iou(shape.labels, labels, len(bundled.parts[sample.truth])).mean()
        )
    for _ in ("computed", "cached"):
        evaluation = evaluate(model, bundled, samples, COARSE, cache)
        assert evaluation.instance_miou == pytest.approx(
            np.mean(expected["chair"] + expected["table"]), abs=2e-3
        )
        assert evaluation.class_miou == pytest.approx(
            np.mean([np.mean(v) for v in expected.values()]), abs=2e-3
        )


def test_fixed_and_broken(classifier, bundled):
    evaluation = evaluate(classifier, bundled, bundled.samples[:4], COARSE)

    def replace_correctness(*flags):
        pairs = zip(evaluation.outcomes, flags, strict=True)
        return replace(
            evaluation,
            outcomes=tuple(replace(o, label=o.truth if is_correct else "sofa") for o, is_correct in pairs),
        )

    names = [sample.name for sample in bundled.samples]
    assert compare_evaluations(replace_correctness(0, 1, 0, 1), replace_correctness(1, 0, 0, 1)) == (
        [names[0]],
        [names[1]],
    )


@pytest.mark.parametrize("up", ["z", "auto"])
def test_a_sweep_skips_a_k_that_adds_no_point_and_changes_no_result(classifier, bundled, monkeypatch, up):
    samples, uncached = bundled.split("test")[:6], DiskCache(enabled=False)
    table = list_variants(classifier.info, Settings(points=256, up=up), [8, 48], [32, 1, 2, 16])
    expected = [evaluate(classifier, bundled, samples, settings).probabilities for settings in table]
    predicted, predict = [], classifier.predict_preprocessed
    monkeypatch.setattr(
        classifier,
        "predict_preprocessed",
        lambda poses, *rest: predicted.extend(poses) or predict(poses, *rest),
    )
    evaluations = Evaluator(classifier, bundled, [*map(Variant, table)], uncached).evaluate(
        samples, lambda partial: None
    )
    np.testing.assert_allclose([evaluation.probabilities for evaluation in evaluations], expected, atol=1e-5)
    assert len(predicted) <= (len(table) - 1) * len(samples)


def test_unknown_shapes_are_scored_by_their_best_label(classifier, bundled, monkeypatch):
    samples = bundled.samples[:4]
    expected, predict = evaluate(classifier, bundled, samples, COARSE), classifier.predict_preprocessed

    def predict_with_one_unknown(*arguments):
        first, *others = predict(*arguments)
        return [replace(first, label=None), *(replace(p, label=p.best_label) for p in others)]

    monkeypatch.setattr(classifier, "predict_preprocessed", predict_with_one_unknown)
    evaluation = evaluate(classifier, bundled, samples, COARSE)
    assert (evaluation.unknown_rate, evaluation.accuracy) == (0.25, expected.accuracy)
    assert evaluation.classes == classifier.info.classes


def test_a_live_network_is_never_cached(bundled, cache):
    logits = [1.0, 0.0]
    model = fgcore.wrap_model(lambda points: np.array([logits] * len(points)), ["<i>", "b"], points=32)
    first = evaluate(model, bundled, bundled.samples[:2], cache=cache)
    logits.reverse()
    second = evaluate(model, bundled, bundled.samples[:2], cache=cache)
    assert (first.outcomes[0].label, second.outcomes[0].label) == ("<i>", "b")
    assert repr(first) == "Evaluation('function', 2 shapes, accuracy 0.0%)"
    assert "&lt;i&gt;" in first._repr_html_() and "<i>" not in first._repr_html_()
