"""Neighbors, the map and suspect labels, on embeddings whose structure is known."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.manifold import trustworthiness
from sklearn.neighbors import NearestNeighbors

from fgcore.analysis.embedding_map import map_embeddings
from fgcore.analysis.label_errors import rank_suspects
from fgcore.analysis.neighbors import find_nearest, find_nearest_shapes
from fgcore.analysis.results import Evaluation, SampleResult
from fgcore.datasets import Sample
from fgcore.settings import Settings

CLASSES = ("a", "b", "c", "d", "e", "f")


def make_clusters(count):
    groups = np.arange(count) % len(CLASSES)
    noise = np.random.default_rng(0).normal(size=(count, 24))
    return groups, (6 * np.eye(24)[groups] + noise * 0.6).astype(np.float32)


def make_evaluation(labels, embeddings, probabilities):
    outcomes = tuple(
        SampleResult(
            Sample(str(row), Path(), CLASSES[label], ""), CLASSES[label], CLASSES[p.argmax()], p, vector, "z"
        )
        for row, (label, vector, p) in enumerate(zip(labels, embeddings, probabilities, strict=True))
    )
    return Evaluation("model", CLASSES, Settings(), {}, outcomes, (), len(outcomes))


def test_neighbors_equal_scikit_learns():
    embeddings = make_clusters(700)[1].astype(np.float64)
    distances, expected = NearestNeighbors(n_neighbors=5, metric="cosine").fit(embeddings).kneighbors()
    rows, similarities = find_nearest(embeddings, embeddings, 5, np.arange(700))
    np.testing.assert_array_equal(rows, expected)
    np.testing.assert_allclose(similarities, 1 - distances, atol=1e-6)


def test_the_query_is_excluded_from_its_neighbors():
    groups, embeddings = make_clusters(12)
    matches = find_nearest_shapes(
        embeddings[0], make_evaluation(groups, embeddings, np.eye(6)[groups]), 20, excluded_name="0"
    )
    assert (matches[0][0].sample.name, len(matches)) == ("6", 11)


def test_the_map_separates_clusters_and_is_deterministic():
    groups, embeddings = make_clusters(300)
    positions = map_embeddings(embeddings)
    neighbors = NearestNeighbors(n_neighbors=5).fit(positions).kneighbors(return_distance=False)
    assert (groups[neighbors] == groups[:, None]).mean() > 0.98
    assert trustworthiness(embeddings, positions, metric="cosine") > 0.95
    np.testing.assert_array_equal(positions, map_embeddings(embeddings))


@pytest.mark.parametrize("count", [0, 1, 2, 3, 20])
def test_the_map_takes_few_or_equal_shapes(count):
    positions = map_embeddings(np.ones((count, 8), np.float32))
    assert positions.shape == (count, 2)
    assert ((positions >= 0) & (positions <= 1)).all()


def test_injected_label_errors_rank_first_even_when_memorized():
    groups, embeddings = make_clusters(180)
    labels, probabilities = groups.copy(), np.eye(6)[groups] * 0.88 + 0.02
    labels[[7, 50]] = 5
    probabilities[50] = np.eye(6)[5] * 0.88 + 0.02
    suspects = rank_suspects(make_evaluation(labels, embeddings, probabilities))
    assert [(s.outcome.sample.name, s.suggested, s.agreeing_count) for s in suspects] == [
        ("7", "b", 10),
        ("50", "c", 10),
    ]
