"""Accuracy under each corruption and severity, and the samples that each one breaks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from fgcore.analysis.cache import DiskCache
from fgcore.analysis.content import DEFAULT_READER_COUNT
from fgcore.analysis.corruptions import CORRUPTIONS, SEVERITIES, Corruption
from fgcore.analysis.evaluation import Evaluator, Variant, choose_samples
from fgcore.analysis.results import Evaluation, compare_evaluations
from fgcore.datasets import Dataset, Sample
from fgcore.inference.model import Model
from fgcore.settings import Settings

ROBUSTNESS_NOTE = (
    "The corruptions follow ModelNet-C (Ren et al., 2022) but are generated from this data set; "
    "they are not the published archive."
)


@dataclass(frozen=True, eq=False)
class RobustnessResult:
    corruption: Corruption
    evaluation: Evaluation
    clean: Evaluation

    @property
    def score(self) -> float:
        return self.evaluation.score

    @cached_property
    def broken(self) -> list[str]:
        """Names of the samples that are correct when clean and wrong now, or whose IoU has fallen."""
        return compare_evaluations(self.clean, self.evaluation)[1]


@dataclass(frozen=True, eq=False)
class Robustness:
    clean: Evaluation
    results: tuple[RobustnessResult, ...]  # by corruption, then by severity

    @property
    def mean_score(self) -> float:
        """The mean of `score` over all corruptions and severities."""
        return sum(result.score for result in self.results) / max(len(self.results), 1)


def measure_robustness(
    model: Model,
    dataset: Dataset,
    samples: Sequence[Sample] | None = None,
    settings: Settings | None = None,
    corruptions: Iterable[str] = CORRUPTIONS,
    severities: Iterable[int] = SEVERITIES,
    cache: DiskCache | None = None,
    on_progress: Callable[[Robustness], None] = lambda partial: None,
    readers: int = DEFAULT_READER_COUNT,
) -> Robustness:
    """Evaluate the clean samples, and the clouds that `corrupt_shape` makes of them. See `evaluate`."""
    samples = choose_samples(dataset) if samples is None else samples
    settings = settings or Settings(up=dataset.up)
    cases = [Corruption(*pair) for pair in dict.fromkeys(product(corruptions, severities))]
    variants = [Variant(settings, case if case.severity else None) for case in cases]

    def build_robustness(evaluations: list[Evaluation]) -> Robustness:
        clean, *corrupted = evaluations
        pairs = zip(cases, corrupted, strict=True)
        return Robustness(clean, tuple(RobustnessResult(*pair, clean) for pair in pairs))

    evaluator = Evaluator(model, dataset, [Variant(settings), *variants], cache)
    return build_robustness(
        evaluator.evaluate(samples, lambda partial: on_progress(build_robustness(partial)), readers)
    )
