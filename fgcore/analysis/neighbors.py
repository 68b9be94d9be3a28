"""The shapes that a network finds most similar, by cosine similarity of their embeddings."""

import numpy as np

from fgcore.analysis.results import Evaluation, SampleResult
from fgcore.metrics import normalize_rows

_QUERY_BLOCK_SIZE = 512  # queries compared at once, which bounds memory


def find_nearest(
    queries: np.ndarray, candidates: np.ndarray, count: int, skip: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """(Q, count) rows of `candidates` and their similarities, in descending similarity.

    `skip` holds each query's own row among the candidates. `count` is capped by the candidates.
    """
    count = max(min(count, len(candidates) - (skip is not None)), 0)
    rows, similarities = (
        np.zeros((len(queries), count), np.int64),
        np.zeros((len(queries), count), np.float32),
    )
    if count == 0:
        return rows, similarities
    queries, candidates = normalize_rows(queries), normalize_rows(candidates)
    for start in range(0, len(queries), _QUERY_BLOCK_SIZE):
        block = slice(start, start + _QUERY_BLOCK_SIZE)
        distance = -(queries[block] @ candidates.T)
        if skip is not None:
            distance[np.arange(len(distance)), skip[block]] = np.inf
        best = np.argpartition(distance, count - 1, axis=1)[:, :count]
        order = np.argsort(np.take_along_axis(distance, best, axis=1), axis=1, kind="stable")
        rows[block] = np.take_along_axis(best, order, axis=1)
        similarities[block] = -np.take_along_axis(distance, rows[block], axis=1)
    return rows, similarities


def find_nearest_shapes(
    embedding: np.ndarray, reference: Evaluation, count: int = 8, excluded_name: str | None = None
) -> list[tuple[SampleResult, float]]:
    """The shapes of `reference` nearest to an embedding, with their similarities, except `excluded_name`."""
    rows, similarities = find_nearest(embedding[None], reference.embeddings, count + 1)
    matches = [(reference.outcomes[row], float(s)) for row, s in zip(rows[0], similarities[0], strict=True)]
    return [pair for pair in matches if pair[0].sample.name != excluded_name][:count]
