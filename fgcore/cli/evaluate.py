"""`fgcore evaluate`"""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fgcore.cli import options, scoring
from fgcore.cli.output import print_json, print_lines, print_note, protect_stdout
from fgcore.errors import InputError
from fgcore.settings import Settings

if TYPE_CHECKING:
    from fgcore.analysis.results import Evaluation
    from fgcore.datasets import Dataset
    from fgcore.datasets.corrections import Corrections


def evaluate(
    dataset_directory: scoring.DatasetArgument,
    split: scoring.SplitOption = None,
    classes: scoring.ClassesOption = None,
    model: options.ModelOption = None,
    predictions: options.PredictionsOption = None,
    verdicts: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also score against the labels corrected in this file."),
    ] = None,
    grid: options.GridOption = None,
    k: options.KOption = None,
    points: options.PointsOption = None,
    seed: options.SeedOption = 0,
    up: options.UpOption = None,
    sampler: options.SamplerOption = None,
    device: options.DeviceOption = "auto",
    csv: Annotated[Path | None, typer.Option(help="Write predictions and verdicts as CSV.")] = None,
    embeddings: Annotated[Path | None, typer.Option(help="Write embeddings and predictions as .npz.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a self-contained report.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
    no_cache: scoring.NoCacheOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Score a model on a data set. Unreadable files are listed and left out, and the exit status is 1."""
    from fgcore.analysis.cache import DiskCache
    from fgcore.analysis.evaluation import evaluate as run_evaluation
    from fgcore.analysis.predictions import load_predictions
    from fgcore.analysis.rescoring import rescore_evaluation
    from fgcore.cli.evaluation_output import build_evaluation_record, format_evaluation
    from fgcore.datasets import open_dataset
    from fgcore.datasets.corrected import apply_corrections
    from fgcore.datasets.corrections import read_corrections
    from fgcore.export import check_target

    if predictions and model:
        raise InputError("--predictions replaces the model; give either it or --model")
    targets = [check_target(target, overwrite=overwrite) for target in (csv, embeddings, html) if target]
    dataset = open_dataset(dataset_directory)
    _check_targets(targets, dataset, [path for path in (predictions, verdicts) if path])
    corrections = None if verdicts is None else read_corrections(verdicts, dataset)
    if corrections is not None and not dataset.classes:  # the corrections are its only labels
        dataset = apply_corrections(dataset, corrections)
    with closing(DiskCache(not no_cache)) as cache:
        if predictions is not None:
            scoring.check_has_classes(dataset)
            class_names = scoring.split_list(classes) if classes else None
            network, evaluation = None, load_predictions(predictions, dataset, split, class_names)
        else:
            settings = Settings(grid, k, points, seed, up or dataset.up, sampler)
            inputs = scoring.load_inputs(dataset, split, classes, model, device)
            dataset, network = inputs.dataset, inputs.model
            with scoring.show_progress(len(inputs.samples)) as update:
                evaluation = run_evaluation(network, dataset, inputs.samples, settings, cache, update)
        scoring.report_problems(evaluation, network.notices if network else ())
        corrected = None
        if corrections is not None:
            if count := corrections.unmatched_count:
                print_note(
                    f"{verdicts}: ignored {count:,} of its records, whose files are missing or changed"
                )
            with protect_stdout():
                corrected = rescore_evaluation(
                    evaluation, apply_corrections(dataset, corrections), network, cache
                )
    try:
        if as_json:
            print_json(build_evaluation_record(evaluation, corrected))
        else:
            print_lines(format_evaluation(evaluation, corrected))
    finally:  # the files are written even if standard output is a pipe that was closed
        _write_files(dataset, evaluation, corrections, corrected, csv, embeddings, html)
    if evaluation.failures:
        raise typer.Exit(1)


def _check_targets(targets: Sequence[Path], dataset: Dataset, input_paths: Sequence[Path]) -> None:
    """Refuse an output that would replace another output or an input."""
    resolved_paths = [target.resolve() for target in targets]
    for target, resolved in zip(targets, resolved_paths, strict=True):
        if resolved_paths.count(resolved) > 1:
            raise InputError(f"{target}: two of the outputs have this name")
        if any(path.resolve() == resolved for path in input_paths):
            raise InputError(f"{target}: this is an input of the command; choose another name")
        if any(s.path.name == resolved.name and s.path.resolve() == resolved for s in dataset.samples):
            raise InputError(f"{target}: this is one of the data set's shapes; choose another name")


def _write_files(
    dataset: Dataset,
    evaluation: Evaluation,
    corrections: Corrections | None,
    corrected: Evaluation | None,
    csv: Path | None,
    embeddings: Path | None,
    html: Path | None,
) -> None:
    from fgcore.analysis.exports import write_csv, write_embeddings
    from fgcore.datasets.correction_store import CorrectionStore
    from fgcore.export.target import translate_write_errors

    if embeddings:
        with translate_write_errors(embeddings):
            write_embeddings(embeddings, evaluation)
    if not (csv or html):
        return
    verdicts = (CorrectionStore(dataset).read() if corrections is None else corrections).verdicts
    if csv:
        with translate_write_errors(csv):
            write_csv(csv, dataset, evaluation, verdicts)
    if html:
        from fgcore.analysis.report import write_report

        with translate_write_errors(html):
            write_report(html, dataset, evaluation, verdicts, corrected=corrected)
