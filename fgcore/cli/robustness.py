"""`fgcore robustness`"""

from contextlib import closing
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from fgcore.cli import options, scoring
from fgcore.cli.output import Record, print_json, print_lines, print_note
from fgcore.settings import Settings

if TYPE_CHECKING:
    from fgcore.analysis.robustness import Robustness, RobustnessResult

_CORRUPTIONS_HELP = (
    "Any of scale, jitter, rotate, drop_global, drop_local, add_global, add_local, one_sided. Default: all."
)


def robustness(
    dataset_directory: scoring.DatasetArgument,
    corruptions: Annotated[str | None, typer.Option(metavar="NAMES", help=_CORRUPTIONS_HELP)] = None,
    severities: Annotated[str | None, typer.Option(metavar="LIST", help="Default: 1,2,3,4,5.")] = None,
    split: scoring.SplitOption = None,
    classes: scoring.ClassesOption = None,
    model: Annotated[
        list[str] | None, typer.Option("--model", help=f"{options.MODEL_HELP} Repeat it to compare models.")
    ] = None,
    grid: options.GridOption = None,
    k: options.KOption = None,
    points: options.PointsOption = None,
    seed: options.SeedOption = 0,
    up: options.UpOption = None,
    sampler: options.SamplerOption = None,
    device: options.DeviceOption = "auto",
    no_cache: scoring.NoCacheOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Measure accuracy under the corruptions of ModelNet-C and a one-sided view, generated from DATASET."""
    from fgcore.analysis.cache import DiskCache
    from fgcore.analysis.corruptions import CORRUPTIONS, SEVERITIES
    from fgcore.analysis.robustness import ROBUSTNESS_NOTE, measure_robustness
    from fgcore.datasets import open_dataset

    names = scoring.split_list(corruptions.lower()) if corruptions else list(CORRUPTIONS)
    levels = scoring.parse_integers("--severities", severities) or SEVERITIES
    dataset = open_dataset(dataset_directory)
    settings = Settings(grid, k, points, seed, up or dataset.up, sampler)
    # Every model is loaded first, so that a mistyped name fails before the long runs.
    model_names: list[str | None] = [*model] if model else [None]
    all_inputs = [scoring.load_inputs(dataset, split, classes, name, device) for name in model_names]
    has_failure = False
    for inputs in all_inputs:
        with closing(DiskCache(not no_cache)) as cache, scoring.show_progress(len(inputs.samples)) as update:
            measured = measure_robustness(
                inputs.model,
                inputs.dataset,
                inputs.samples,
                settings,
                names,
                levels,
                cache,
                lambda partial: update(partial.clean),
            )
        scoring.report_problems(measured.clean, inputs.model.notices)
        has_failure |= bool(measured.clean.failures)
        if as_json:
            for result in measured.results:
                print_json(_build_record(result))
        else:
            print_lines(_format_table(measured))
    print_note(ROBUSTNESS_NOTE)
    if has_failure:
        raise typer.Exit(1)


def _build_record(result: RobustnessResult) -> Record:
    return {
        "model": result.evaluation.model,
        "corruption": result.corruption.name,
        "severity": result.corruption.severity,
        **scoring.build_score_record(result.evaluation),
        **scoring.build_score_record(result.clean, "clean_"),
        "unknown_rate": result.evaluation.unknown_rate,
        "shapes": len(result.evaluation.outcomes),
        "broken": result.broken,
    }


def _format_table(measured: Robustness) -> list[str]:
    from fgcore.analysis.text_summary import format_count, format_evaluation_settings

    clean, shapes = measured.clean, format_count(len(measured.clean.outcomes), "shape")
    severities = dict.fromkeys(result.corruption.severity for result in measured.results)
    lines = [
        f"{clean.model} on {shapes} ({format_evaluation_settings(clean)})",
        f"{scoring.get_score_title(clean)}: {clean.score:.1%} clean, {measured.mean_score:.1%} corrupted",
        "",
        "severity    " + "".join(f"{severity:>8}" for severity in severities),
    ]
    for name, results in groupby(measured.results, lambda result: result.corruption.name):
        lines.append(f"{name:<12}" + "".join(f"{result.score:>8.1%}" for result in results))
    return [*lines, ""]
