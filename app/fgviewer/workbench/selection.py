"""Which samples the gallery lists, and in which order. No Qt."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fgcore.datasets.corrections import Corrections
from fgcore.datasets.verdicts import KINDS
from fgviewer.state.view import Source

if TYPE_CHECKING:
    from fgcore.analysis.results import Evaluation, SampleResult
    from fgcore.datasets import Dataset, Sample

ALL, MISTAKES, CORRECT, UNKNOWN, UNREADABLE = "All", "Mistakes", "Correct", "Unknown shapes", "Unreadable"
UNJUDGED, JUDGED, CORRECTED, NO_PREDICTION = "To judge", "With a verdict", "Corrected", "No prediction"
EVALUATION_STATUSES = (MISTAKES, CORRECT, UNKNOWN, UNJUDGED, UNREADABLE, NO_PREDICTION)
VERDICT_STATUSES = (JUDGED, CORRECTED, *(kind.capitalize() for kind in KINDS))
STATUSES = (ALL, *EVALUATION_STATUSES, *VERDICT_STATUSES)
WORST_FIRST, BY_CONFIDENCE, BY_NAME = ORDERS = ("Worst first", "Least confident", "By name")


@dataclass(frozen=True)
class SampleFilter:
    """The samples behind a click in another panel."""

    title: str
    truth: str | None = None
    label: str | None = None
    parts: tuple[int, int] | None = None  # true and predicted part index, within the category `truth`
    names: tuple[str, ...] | None = None  # samples of any split, in the order to list them
    suggested_labels: Mapping[str, str] | None = None  # by name; what "wrong label" corrects to

    def matches_outcome(self, outcome: SampleResult | None) -> bool:
        if self.names is not None:
            return True
        if outcome is None or self.truth not in (None, outcome.truth):
            return False
        if self.parts is None:
            return self.label in (None, outcome.label)
        return outcome.part_confusion is not None and outcome.part_confusion[self.parts] > 0


@dataclass(frozen=True)
class Selection:
    search_text: str = ""
    status: str = ALL
    order: str = WORST_FIRST
    sample_filter: SampleFilter | None = None

    def explain_empty_list(self, is_evaluated: bool) -> str:
        if not is_evaluated and self.status in EVALUATION_STATUSES:
            return "This filter needs an evaluation: press F5."
        if self.sample_filter is not None:
            return f"No sample matches. Remove the filter {self.sample_filter.title} to list more."
        return "No sample matches the search and the filter."


def select_samples(
    selection: Selection,
    dataset: Dataset,
    split: str,
    evaluation: Evaluation | None,
    corrections: Corrections,
) -> list[Sample]:
    """Filter and sort the samples of `split`. Verdict statuses and named samples cover every split."""
    outcomes = evaluation.by_name if evaluation else {}
    sample_filter = selection.sample_filter
    if sample_filter is not None and sample_filter.names is not None:
        samples = [dataset.by_name[name] for name in sample_filter.names if name in dataset.by_name]
    else:
        samples = dataset.split("all" if selection.status in VERDICT_STATUSES else split)
    if sample_filter is not None:
        samples = [sample for sample in samples if sample_filter.matches_outcome(outcomes.get(sample.name))]
    if selection.status != ALL:
        names = _find_names_with_status(selection.status, dataset, evaluation, corrections)
        samples = [sample for sample in samples if sample.name in names]

    def get_searchable_text(sample: Sample) -> str:
        outcome, verdict = outcomes.get(sample.name), corrections.verdicts.get(sample.name)
        fields = (
            sample.name,
            sample.truth,
            outcome.label if outcome else "",
            verdict.note if verdict else "",
        )
        return " ".join(fields).casefold()

    for word in selection.search_text.casefold().split():
        samples = [sample for sample in samples if word in get_searchable_text(sample)]
    return _sort_samples(samples, selection, outcomes)


def _find_names_with_status(
    status: str, dataset: Dataset, evaluation: Evaluation | None, corrections: Corrections
) -> Set[str]:
    verdicts, edited_names = corrections.verdicts, corrections.part_edits.keys()
    if status == JUDGED:
        return verdicts.keys()
    if status == CORRECTED:
        return {name for name, verdict in verdicts.items() if verdict.corrected_label} | edited_names
    if status in VERDICT_STATUSES:
        return {name for name, verdict in verdicts.items() if verdict.kind == status.lower()}
    if evaluation is None:
        return set()
    outcomes = evaluation.by_name
    if status == UNREADABLE:
        return {failure.sample.name for failure in evaluation.failures}
    if status == NO_PREDICTION:
        return dataset.by_name.keys() - outcomes.keys()
    if status == UNJUDGED:
        doubtful = {name for name, outcome in outcomes.items() if outcome.wrong or outcome.iou is not None}
        return doubtful - verdicts.keys() - edited_names
    attribute = {MISTAKES: "wrong", CORRECT: "correct", UNKNOWN: "unknown"}[status]
    return {name for name, outcome in outcomes.items() if getattr(outcome, attribute)}


def _sort_samples(
    samples: list[Sample], selection: Selection, outcomes: Mapping[str, SampleResult]
) -> list[Sample]:
    """Samples without a prediction come last."""
    from fgcore.analysis.results import get_error_sort_key

    sample_filter = selection.sample_filter or SampleFilter("")
    if selection.order == BY_NAME:
        return sorted(samples, key=lambda sample: sample.name)
    if selection.order == WORST_FIRST and sample_filter.names is not None:
        return samples

    def get_sort_key(sample: Sample) -> tuple[float, float]:
        if (outcome := outcomes.get(sample.name)) is None:
            return float("inf"), 0
        if selection.order == BY_CONFIDENCE:
            return 0, outcome.confidence
        if sample_filter.parts is not None and outcome.part_confusion is not None:
            return 0, -outcome.part_confusion[sample_filter.parts]
        return get_error_sort_key(outcome)

    return sorted(samples, key=get_sort_key)


class Playlist(Sequence[Source]):
    """The listed samples as sources, which are created on demand because each needs a `stat` call."""

    def __init__(
        self, dataset: Dataset, samples: Sequence[Sample], file_sources: Mapping[str, Source]
    ) -> None:
        """`file_sources` maps sample names to sources if `dataset` is a list of separately opened files."""
        self.dataset, self.samples, self._file_sources = dataset, samples, file_sources
        self.row_by_name = {sample.name: row for row, sample in enumerate(samples)}

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, row: Any) -> Any:
        return self.get_source(self.samples[row])

    def get_source(self, sample: Sample) -> Source:
        return self._file_sources.get(sample.name) or Source.from_sample(self.dataset, sample)

    def find_name(self, source: Source | None) -> str | None:
        """Return the sample name of `source` in the data set, whether or not it is listed."""
        if source is not None and source.dataset == self.dataset.root:
            return source.name
        return next((name for name, candidate in self._file_sources.items() if candidate == source), None)

    def find_row(self, source: Source | None) -> int | None:
        return self.row_by_name.get(self.find_name(source) or "")

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        if (row := self.find_row(value)) is None:
            raise ValueError(f"{value} is not in the playlist")
        return row
