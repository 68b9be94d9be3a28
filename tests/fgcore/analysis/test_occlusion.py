"""Occlusion attribution of one shape."""

import numpy as np
import pytest
import torch

import fgcore
from fgcore.analysis.occlusion import assign_cell_blocks, compute_occlusion_attribution
from fgcore.errors import InputError
from fgcore.settings import Settings

SETTINGS = Settings(grid=16, k=4, points=1024, up="z")


@pytest.fixture
def desk(bundled):
    return bundled.load(next(sample for sample in bundled.samples if sample.name == "office-desk"))


def test_removing_cells_by_evidence_changes_the_margin_more_than_at_random(classifier, bundled):
    desk, table = map(classifier.info.classes.index, ("desk", "table"))
    random, drops, rises, random_changes = np.random.default_rng(0), [], [], []
    for sample in (s for s in bundled.samples if s.truth in ("desk", "table")):
        prediction = classifier.predict(bundled.load(sample), SETTINGS)
        evidence = compute_occlusion_attribution(classifier, prediction, "desk", "table")
        ranks = np.argsort(np.argsort(evidence)) / len(evidence)
        grids = [
            prediction.grid.remove_cells(mask)
            for mask in (ranks > 0.9, ranks < 0.1, random.permutation(ranks) < 0.1)
        ]
        after = classifier.predict_grids([prediction.prepared] * 3, grids, SETTINGS)
        changes = [np.subtract(*(occluded.logits - prediction.logits)[[desk, table]]) for occluded in after]
        for series, change in zip((drops, rises, random_changes), changes, strict=True):
            series.append(change)
    assert np.mean(drops) < -2 * np.mean(np.abs(random_changes))
    assert np.mean(rises) > 2 * np.mean(np.abs(random_changes))


def test_a_blocks_evidence_is_the_margin_lost_by_erasing_it(classifier, desk):
    prediction = classifier.predict(desk, SETTINGS, points=8000)
    evidence = compute_occlusion_attribution(classifier, prediction, "desk", "table")
    blocks = assign_cell_blocks(prediction.grid)
    pair = [classifier.info.classes.index(name) for name in ("desk", "table")]
    for block in np.unique(blocks):
        erased = blocks == block
        (after,) = classifier.predict_grids(
            [prediction.prepared], [prediction.grid.remove_cells(erased)], SETTINGS
        )
        lost = np.subtract(*(prediction.logits - after.logits)[pair])
        assert evidence[erased].mean() * (erased.sum() + 2) == pytest.approx(lost, abs=1e-3)


def test_swapping_the_classes_negates_the_evidence(classifier, desk):
    prediction = classifier.predict(desk, SETTINGS)
    evidence = compute_occlusion_attribution(classifier, prediction, "desk", "table")
    np.testing.assert_allclose(
        compute_occlusion_attribution(classifier, prediction, "Table", "desk"), -evidence, atol=1e-5
    )
    with pytest.raises(InputError, match="no class 'lamp'"):
        compute_occlusion_attribution(classifier, prediction, "desk", "lamp")


@pytest.mark.parametrize("cells", [1, 2, 11])
def test_evidence_of_a_nearly_erased_shape(classifier, desk, cells):
    prediction = classifier.predict(desk, SETTINGS)
    grid = prediction.grid.remove_cells(np.arange(len(prediction.grid.cells)) >= cells)
    (reduced,) = classifier.predict_grids([prediction.prepared], [grid], SETTINGS)
    evidence = compute_occlusion_attribution(classifier, reduced, "desk", "table")
    assert evidence.shape == (cells,)
    assert np.isfinite(evidence).all()


@pytest.mark.parametrize("grid", [8, 16])
def test_a_wrapped_networks_evidence_peaks_in_the_cell_that_decides(desk, grid):
    def network(points):
        return torch.stack([points.sum(2).amax(1), torch.zeros(len(points))], 1)

    model = fgcore.wrap_model(network, ["high", "low"], points=64)
    prediction = model.predict(desk, up="z", grid=grid)
    evidence = compute_occlusion_attribution(model, prediction, "high", "low")
    deciding_cell = prediction.grid.point_cells[prediction.prepared.points.sum(1).argmax()]
    assert evidence[deciding_cell] > np.delete(evidence, deciding_cell).max()
