"""Choosing a shape's up direction: geometry proposes candidates, and the network ranks them."""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fgcore.inference.runner import GridOutput
from fgcore.model_info import ModelInfo
from fgcore.preprocessing.grid import Grid
from fgcore.preprocessing.pipeline import PoseRequest, PreprocessedPoints, SampledPoints, orient_shapes
from fgcore.preprocessing.pose import find_nearest_direction
from fgcore.preprocessing.principal_frame import estimate_principal_frame, is_axis_peaked
from fgcore.settings import UP_DIRECTIONS, Vector

# These are in units of the upright logit, and were chosen on validation shapes.
_ACCEPT_LOGIT = 2.0  # a candidate above this ends the search, if the geometry confirms its axis
_CERTAIN_LOGIT = 5.0  # one above this needs no confirmation
_FIRST_PRIOR, _COMMON_PRIOR, _TILT_PRIOR = 2.5, 1.0, -3.0  # they keep scans and unknown shapes as stored
_CONFIDENCE_WEIGHT = 4.0
_GAIN_WEIGHT, _MIN_FRAME_GAIN = 3.0, 0.08
_MIN_TILT_COSINE = np.cos(np.radians(5))  # a smaller tilt is left as stored
_MAX_TILT_COSINE = np.cos(np.radians(30))  # up to this tilt, a direction inherits its stored axis's prior


class PoseTrial(NamedTuple):
    """One pose of a shape, its grid, and the network's output for it."""

    pose: PreprocessedPoints
    grid: Grid
    output: GridOutput

    def get_unknown_excess(self, info: ModelInfo) -> float:
        """By how much the unknown output exceeds its threshold. Positive for an unknown shape."""
        *class_logits, unknown_logit = self.output.logits.tolist()
        return unknown_logit - max(class_logits) - info.unknown_threshold if info.rejects else -math.inf

    def compute_log_confidence(self, info: ModelInfo) -> float:
        """The log probability of the first-ranked class or "unknown". A wrong pose confuses the classes.

        Without the unknown output's share, an unknown shape would get the pose that most resembles a class.
        """
        logits = self.output.logits.tolist()
        max_logit = max(logits)
        weights = [math.exp(logit - max_logit) for logit in logits]
        unknown_weight = weights[-1] if info.rejects else 0.0
        return math.log((max(weights[: len(info.classes)]) + unknown_weight) / sum(weights))


@dataclass(frozen=True)
class _Candidate:
    up: str
    level: Vector | None
    log_prior: float


def search_upright_poses(
    info: ModelInfo,
    shapes: Sequence[SampledPoints],
    first_directions: Sequence[str],
    run_poses: Callable[[list[PreprocessedPoints]], list[PoseTrial]],
) -> list[PoseTrial]:
    """The trial of each shape's most upright pose.

    A shape's entry of `first_directions` is tried first, so one that is stored that way costs one network
    pass. Each later round is one batch over the shapes that are still undecided.
    """
    searches = list(map(_generate_rounds, shapes, first_directions, strict=True))
    rounds = {index: next(search) for index, search in enumerate(searches)}
    best: dict[int, tuple[float, PoseTrial]] = {}
    first_trials: dict[int, PoseTrial] = {}
    while rounds:
        candidates = [(index, candidate) for index, members in rounds.items() for candidate in members]
        poses = orient_shapes([PoseRequest(shapes[index], item.up, item.level) for index, item in candidates])
        for (index, candidate), trial in zip(candidates, run_poses(poses), strict=True):
            first_trials.setdefault(index, trial)
            score = (trial.output.upright or 0.0) + candidate.log_prior
            score += _CONFIDENCE_WEIGHT * trial.compute_log_confidence(info)
            if index not in best or score > best[index][0]:
                best[index] = score, trial
        rounds = {index: members for index in rounds if (members := searches[index].send(best[index][1]))}
    return [_select_trial(info, first, best[index][1]) for index, first in first_trials.items()]


def _select_trial(info: ModelInfo, first: PoseTrial, best: PoseTrial) -> PoseTrial:
    """An unknown shape stays as stored, since the upright output is unreliable on it."""
    is_unknown = first.get_unknown_excess(info) > 0 and best.get_unknown_excess(info) > 0
    return first if is_unknown else best


def _generate_rounds(shape: SampledPoints, first_direction: str) -> Generator[list[_Candidate], PoseTrial]:
    """Yields each round's candidates, and then empty lists. It is sent the best trial so far."""
    priors = {"z": _COMMON_PRIOR, "y": _COMMON_PRIOR} | {first_direction: _FIRST_PRIOR}
    best = yield [_Candidate(first_direction, None, _FIRST_PRIOR)]
    if not _is_accepted(best):
        best = yield [_Candidate(up, None, prior) for up, prior in priors.items() if up != first_direction]
    if not _is_accepted(best):
        candidates = [_Candidate(up, None, 0.0) for up in UP_DIRECTIONS if up not in priors]
        if not all(is_axis_peaked(shape.probe, axis) for axis in range(3)):  # else they are the natural axes
            candidates += _list_frame_candidates(*estimate_principal_frame(shape.probe), priors)
        yield candidates
    elif not _is_confirmed(best, shape):
        frame, gain = estimate_principal_frame(shape.probe)
        if gain > _MIN_FRAME_GAIN:
            yield _list_frame_candidates(frame, gain, priors)
    yield []


def _is_confirmed(trial: PoseTrial, shape: SampledPoints) -> bool:
    """A network may accept a tilted shape, so the geometry has to confirm its axis unless it is certain."""
    is_certain = (trial.output.upright or 0.0) > _CERTAIN_LOGIT
    return is_certain or is_axis_peaked(shape.probe, "xyz".index(trial.pose.up[-1]))


def _is_accepted(trial: PoseTrial) -> bool:
    return (trial.output.upright or 0.0) > _ACCEPT_LOGIT


def _list_frame_candidates(frame: np.ndarray, gain: float, priors: dict[str, float]) -> list[_Candidate]:
    """Both directions of each axis of `frame` that is not a stored axis."""
    candidates = []
    for x, y, z in np.concatenate([frame, -frame]).tolist():
        up, cosine = find_nearest_direction((x, y, z)), max(abs(x), abs(y), abs(z))
        if cosine < _MIN_TILT_COSINE:
            inherited_prior = priors.get(up, 0.0) * (cosine > _MAX_TILT_COSINE)
            candidates.append(_Candidate(up, (x, y, z), _TILT_PRIOR + _GAIN_WEIGHT * gain + inherited_prior))
    return candidates
