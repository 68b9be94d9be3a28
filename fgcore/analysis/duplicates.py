"""Shapes that occur twice in a data set: as exact copies, or as the same surface resampled or rescaled."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import batched, compress

import numpy as np

from fgcore.analysis.cache import Arrays, DiskCache, make_cache_key
from fgcore.analysis.content import DEFAULT_READER_COUNT, compute_content_key, read_each
from fgcore.analysis.neighbors import find_nearest
from fgcore.analysis.results import Failure
from fgcore.analysis.surface_matching import (
    SortedCloud,
    compute_moments,
    have_same_surface,
    quantize_points,
    sort_cloud,
)
from fgcore.datasets import Dataset, Sample
from fgcore.datasets.hashing import compute_shape_digest
from fgcore.errors import InputError
from fgcore.preprocessing.pipeline import preprocess_shape
from fgcore.settings import Settings

_STORED_POSE = Settings(points=4096, up="z", heading=0.0, keep_strays=True)
_MIN_POINTS = 512  # sparser clouds of different shapes are too hard to tell apart
_CANDIDATE_COUNT = 8
_MAX_MOMENT_DISTANCE = 3.0  # squared, in multiples of its mean for two draws from one surface
_MAX_EXHAUSTIVE_MATCHES = 1000  # beyond this, two shapes that are both listed already are not compared
_BATCH_SIZE = 128
_CACHED_CLOUDS = 12_000  # 25 kB each

type _Pair = tuple[int, int]  # indices into the readable samples


@dataclass(frozen=True)
class Duplicate:
    first: Sample
    second: Sample
    identical: bool  # otherwise the surfaces match to within the spacing of their points

    @property
    def conflicting(self) -> bool:
        return self.first.truth != self.second.truth

    @property
    def crosses_split(self) -> bool:
        return self.first.split != self.second.split


def find_duplicates(
    dataset: Dataset,
    cache: DiskCache,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    readers: int = DEFAULT_READER_COUNT,
) -> list[Duplicate]:
    """Return pairs with different labels or splits; conflicting labels and exact copies come first.

    Many copies of one shape give a number of pairs that is linear in their count.
    """
    samples, signatures, total = [], [], len(dataset.samples)
    points_by_sample: dict[Sample, np.ndarray] = {}  # saves a second read of the candidates
    read_signature = partial(_read_signature, dataset, cache, points_by_sample)
    for index, signature in enumerate(read_each(dataset.samples, read_signature, readers)):
        on_progress(index, total)
        if not isinstance(signature, Failure):
            samples.append(dataset.samples[index])
            signatures.append(signature)
    digests = [signature["digest"].tobytes() for signature in signatures]
    groups = [(sample.truth, sample.split) for sample in samples]
    candidates = [
        (a, b) for a, b in _find_candidates(signatures) if groups[a] != groups[b] and digests[a] != digests[b]
    ]

    @lru_cache(_CACHED_CLOUDS)
    def get_cloud(index: int) -> SortedCloud:
        if (points := points_by_sample.pop(samples[index], None)) is None:
            points = quantize_points(preprocess_shape(dataset.load(samples[index]), _STORED_POSE).points)
        return sort_cloud(points)

    verify = partial(_verify_candidates, candidates, get_cloud, readers, lambda: on_progress(total, total))
    matches = cache.get_or_compute(make_cache_key("same surface", digests, candidates), verify)[
        "pairs"
    ].tolist()
    pairs = [Duplicate(samples[a], samples[b], True) for a, b in _find_exact_pairs(digests, groups)]
    pairs += [Duplicate(samples[a], samples[b], False) for a, b in matches]
    return sorted(pairs, key=lambda pair: (not pair.conflicting, not pair.identical, pair.first.name))


def _read_signature(
    dataset: Dataset, cache: DiskCache, points_by_sample: dict[Sample, np.ndarray], sample: Sample
) -> Arrays:
    """The exact digest, and cosine moments of the surface with their sampling variance."""

    def compute_signature() -> Arrays:
        shape = dataset.load(sample)
        points = preprocess_shape(shape, _STORED_POSE).points
        if len(points_by_sample) < _CACHED_CLOUDS:
            points_by_sample[sample] = quantize_points(points)
        moments, variance = compute_moments(points)
        return {
            "digest": np.frombuffer(bytes.fromhex(compute_shape_digest(shape)), np.uint8),
            "moments": moments,
            "variance": np.array(variance if len(points) >= _MIN_POINTS else np.nan),
        }

    if not cache.enabled:
        return compute_signature()
    return cache.get_or_compute(
        make_cache_key("signature", compute_content_key(dataset, sample)), compute_signature
    )


def _find_exact_pairs(digests: list[bytes], groups: list[tuple[str, str]]) -> list[_Pair]:
    """Each copy with the first copy in every other group of class and split."""
    indices_by_digest: dict[bytes, list[int]] = defaultdict(list)
    for index, digest in enumerate(digests):
        indices_by_digest[digest].append(index)
    pairs = set()
    for indices in indices_by_digest.values():
        first_indices = {groups[index]: index for index in reversed(indices)}.values()
        pairs |= {(min(a, b), max(a, b)) for a in first_indices for b in indices if groups[a] != groups[b]}
    return sorted(pairs)


def _find_candidates(signatures: list[Arrays]) -> list[_Pair]:
    """Pairs whose moments differ by little more than sampling explains, the nearest first."""
    if not signatures:
        return []
    moments = np.array([signature["moments"] for signature in signatures])
    variances = np.array([signature["variance"] for signature in signatures], np.float64)
    neighbors, _ = find_nearest(moments, moments, _CANDIDATE_COUNT, np.arange(len(moments)))
    distances = ((moments[:, None] - moments[neighbors]) ** 2).sum(axis=2)
    rows, columns = np.nonzero(distances < _MAX_MOMENT_DISTANCE * (variances[:, None] + variances[neighbors]))
    pairs = np.sort(np.column_stack([rows, neighbors[rows, columns]]))
    order = np.argsort(distances[rows, columns], kind="stable")
    return list(dict.fromkeys((a, b) for a, b in pairs[order].tolist()))


def _verify_candidates(
    candidates: list[_Pair],
    get_cloud: Callable[[int], SortedCloud],
    thread_count: int,
    report_progress: Callable[[], None],
) -> Arrays:
    def is_match(pair: _Pair) -> bool:
        try:
            return have_same_surface(*map(get_cloud, pair))
        except InputError:  # a file has changed since it was read
            return False

    matches: list[_Pair] = []
    matched: set[int] = set()
    with ThreadPoolExecutor(thread_count, "fgcore duplicates") as pool:
        for batch in batched(candidates, _BATCH_SIZE, strict=False):
            report_progress()
            is_exhaustive = len(matches) < _MAX_EXHAUSTIVE_MATCHES
            pairs = [pair for pair in batch if is_exhaustive or not matched.issuperset(pair)]
            for pair in compress(pairs, pool.map(is_match, pairs)):
                matches.append(pair)
                matched.update(pair)
    return {"pairs": np.array(sorted(matches), np.int64).reshape(-1, 2)}
