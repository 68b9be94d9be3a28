"""What `evaluate`, `sweep` and `robustness` share: choosing samples and a model, and showing progress."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fgcore.cli import options
from fgcore.cli.output import Record, print_error, print_note, protect_stdout
from fgcore.errors import InputError

if TYPE_CHECKING:
    from fgcore.analysis.results import Evaluation
    from fgcore.datasets import Dataset, Sample
    from fgcore.inference.model import Model

DatasetArgument = Annotated[Path, typer.Argument(metavar="DATASET", help="A data set's directory.")]
SplitOption = Annotated[
    str | None,
    options.make_choice_option(
        "--split", "train, val, test or all. Default: test, or all where there are no splits."
    ),
]
ClassesOption = Annotated[
    str | None, typer.Option("--classes", help="Only the shapes of these classes, such as desk,table.")
]
NoCacheOption = Annotated[bool, typer.Option("--no-cache", help="Neither read nor store cached results.")]


@dataclass(frozen=True)
class ScoringInputs:
    dataset: Dataset
    samples: list[Sample]
    model: Model


def split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def parse_integers(option: str, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(item) for item in split_list(text)]
    except ValueError:
        raise InputError(f"{option} takes integers separated by commas, not {text!r}") from None


def check_has_classes(dataset: Dataset) -> None:
    if not dataset.classes:
        raise InputError(
            f"{dataset.root}: no class directories, so nothing to score against; use fgcore predict"
        )


def load_inputs(
    dataset: Dataset, split: str | None, classes: str | None, model_name: str | None, device: str
) -> ScoringInputs:
    """Load the model and choose the samples, with a note for each group of files that is left out."""
    from fgcore.analysis.evaluation import choose_samples, filter_by_class, filter_scorable_samples
    from fgcore.analysis.policies import select_default_model
    from fgcore.analysis.text_summary import format_count
    from fgcore.inference.model import load_model

    with protect_stdout():
        model = load_model(model_name or select_default_model(dataset), device)
    if not dataset.classes and len(model.info.parts) == 1:
        dataset = dataset.as_category(*model.info.parts)
    check_has_classes(dataset)
    samples = choose_samples(dataset, split)
    if split is None and (unsplit := dataset.split("")) and len(samples) < len(dataset.samples):
        count = format_count(len(unsplit), "shape")
        print_note(f"left out {count} in no split directory; --split all takes every shape")
    if unlabeled_count := sum(not sample.truth for sample in samples):
        print_note(f"left out {format_count(unlabeled_count, 'shape')} without a class")
        samples = [sample for sample in samples if sample.truth]
    if classes is not None:
        samples = filter_by_class(samples, split_list(classes))
    if dataset.skipped:
        count = format_count(len(dataset.skipped), "file")
        print_note(f"left out {count} in no class directory, such as {dataset.skipped[0]}")
    scorable = filter_scorable_samples(samples, dataset, model.info)
    if unscored_count := len(samples) - len(scorable):
        print_note(f"left out {format_count(unscored_count, 'shape')} of classes without part labels")
    return ScoringInputs(dataset, scorable, model)


@contextmanager
def show_progress(total: int) -> Iterator[Callable[[Evaluation], None]]:
    """Show a progress bar on standard error, if that is a terminal, and yield its update function."""
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    with protect_stdout(), bar:
        task = bar.add_task("Evaluating", total=total)
        yield lambda partial: bar.update(task, completed=partial.done)


def report_problems(evaluation: Evaluation, notices: Sequence[str] = ()) -> None:
    """List failures and warnings on standard error. Raises InputError if every sample failed."""
    from fgcore.analysis.text_summary import collect_warnings

    for failure in evaluation.failures:
        print_error(failure.error)
    if not evaluation.outcomes:
        raise InputError(f"none of the {evaluation.total:,} files could be read")
    for note in dict.fromkeys((*notices, *collect_warnings(evaluation))):
        print_note(note)


def build_score_record(evaluation: Evaluation, prefix: str = "") -> Record:
    """Accuracy and, where parts are scored, both mIoUs."""
    record = {f"{prefix}accuracy": evaluation.accuracy if evaluation.has_labels else None}
    if evaluation.parts:
        record[f"{prefix}instance_miou"] = evaluation.instance_miou
        record[f"{prefix}class_miou"] = evaluation.class_miou
    return record


def get_score_title(evaluation: Evaluation) -> str:
    """The name of `evaluation.score`."""
    return "Accuracy" if evaluation.instance_miou is None else "Instance mIoU"
