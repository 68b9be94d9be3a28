"""`fgcore sweep`"""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from fgcore.cli import options, scoring
from fgcore.cli.output import Record, print_json, print_lines
from fgcore.settings import Settings

if TYPE_CHECKING:
    from fgcore.analysis.sweep import SweepResult


def sweep(
    dataset_directory: scoring.DatasetArgument,
    grid: Annotated[str | None, typer.Option("--grid", help="Grid sizes. Default: 8,16,32,64.")] = None,
    k: Annotated[str | None, typer.Option("--k", help="Values of K. Default: 1,4,8,16.")] = None,
    split: scoring.SplitOption = None,
    classes: scoring.ClassesOption = None,
    model: options.ModelOption = None,
    points: options.PointsOption = None,
    seed: options.SeedOption = 0,
    up: options.UpOption = None,
    sampler: options.SamplerOption = None,
    device: options.DeviceOption = "auto",
    no_cache: scoring.NoCacheOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Measure accuracy and latency at every pair of grid size and K."""
    from fgcore.analysis.cache import DiskCache
    from fgcore.analysis.sweep import list_variants
    from fgcore.analysis.sweep import sweep as run_sweep
    from fgcore.datasets import open_dataset

    grids, ks = scoring.parse_integers("--grid", grid), scoring.parse_integers("--k", k)
    inputs = scoring.load_inputs(open_dataset(dataset_directory), split, classes, model, device)
    settings = Settings(points=points, seed=seed, up=up or inputs.dataset.up, sampler=sampler)
    table = list_variants(inputs.model.info, settings, grids, ks)
    with closing(DiskCache(not no_cache)) as cache, scoring.show_progress(len(inputs.samples)) as update:
        results = run_sweep(
            inputs.model,
            inputs.dataset,
            inputs.samples,
            table,
            cache,
            lambda partial: update(partial[0].evaluation),
        )
    scoring.report_problems(results[0].evaluation, inputs.model.notices)
    if as_json:
        for settings, result in zip(table, results, strict=True):
            print_json(_build_record(settings, result))
    else:
        print_lines(_format_table(table, results))
    if results[0].evaluation.failures:
        raise typer.Exit(1)


def _build_record(settings: Settings, result: SweepResult) -> Record:
    return {
        "grid": settings.grid,
        "k": settings.k,
        **scoring.build_score_record(result.evaluation),
        "latency_ms": result.latency_ms,
        "shapes": len(result.evaluation.outcomes),
    }


def _format_table(table: list[Settings], results: list[SweepResult]) -> list[str]:
    rows: dict[int | None, list[str]] = {}
    for settings, result in zip(table, results, strict=True):
        rows.setdefault(settings.grid, []).append(f"{result.score:>9.1%}{result.latency_ms:>6.1f} ms")
    first = results[0].evaluation
    return [
        f"{scoring.get_score_title(first)} and latency of {first.model} on {len(first.outcomes):,} shapes",
        " " * 4 + "".join(f"K {k}".rjust(18) for k in dict.fromkeys(settings.k for settings in table)),
        *(f"G {grid:<2}{''.join(cells)}" for grid, cells in rows.items()),
    ]
