"""`fgcore train`"""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from fgcore.cli import options


def train(
    dataset: Annotated[
        Path,
        typer.Argument(metavar="DATASET", help="A data set, or a directory with one subdirectory per class."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .safetensors file to write.")],
    base: Annotated[str | None, typer.Option("--from", "--model", help="A model to fine-tune.")] = None,
    teacher: Annotated[
        list[str] | None, typer.Option(help="A classifier to distill. Repeat to average.")
    ] = None,
    recipe: Annotated[str | None, typer.Option(help="elastic (the default) or paper.")] = None,
    task: Annotated[
        str | None, typer.Option(help="classes or parts. Default: as --from, or the data.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(help="Default: 30, or 10 with --from; more for few shapes.")
    ] = None,
    batch_size: Annotated[int, typer.Option(help="Shapes per step, in each process.")] = 32,
    learning_rate: Annotated[float | None, typer.Option("--rate", help="Peak learning rate.")] = None,
    scans: Annotated[float, typer.Option(help="Fraction of shapes shown as simulated scans.")] = 0.25,
    real_scans: Annotated[
        Path | None, typer.Option(help="Class directories of objects cut from real scans, to mix in.")
    ] = None,
    real_fraction: Annotated[float, typer.Option(help="Fraction of samples drawn from --real-scans.")] = 0.3,
    mix: Annotated[float, typer.Option(help="Fraction of shapes mixed with another; for long runs.")] = 0.0,
    width: Annotated[str | None, typer.Option(help="small, medium or large.")] = None,
    verdicts: Annotated[
        Path | None, typer.Option(help="A verdicts file whose corrected class and part labels to use.")
    ] = None,
    others: Annotated[
        list[Path] | None, typer.Option(help="Class directories of shapes to learn as unknown.")
    ] = None,
    skip_classes: Annotated[str, typer.Option(help="Classes to leave out, separated by commas.")] = "",
    normals: Annotated[
        bool, typer.Option("--normals", help="Give the paper recipe the files' normals, or estimated ones.")
    ] = False,
    without: Annotated[
        list[str] | None, typer.Option(help="Leave out dgfe, product, focal or unknown.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the model or another run.")] = False,
    grid: options.GridOption = None,
    k: options.KOption = None,
    points: options.PointsOption = None,
    seed: options.SeedOption = 0,
    up: options.UpOption = None,
    sampler: options.SamplerOption = None,
    device: options.DeviceOption = "auto",
    as_json: options.JsonOption = False,
    progress: Annotated[bool, typer.Option("--progress", help="With --json, also print step lines.")] = False,
) -> None:
    """Train a model. After Ctrl-C or a crash, the same command resumes."""
    from fgcore.settings import Settings
    from fgcore.training.config import TrainingConfig

    config = TrainingConfig(
        dataset,
        output,
        base=base,
        teachers=tuple(teacher or ()),
        recipe=recipe,
        task=task,
        width=width,
        settings=Settings(grid, k, points, seed, up or "auto", sampler),
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        scan_probability=scans,
        mix_probability=mix,
        real_scans=real_scans,
        real_scan_fraction=real_fraction,
        others=tuple(others or ()),
        skip_classes=tuple(filter(str.strip, skip_classes.split(","))),
        verdicts=verdicts,
        normals=normals,
        ablations=tuple(without or ()),
        command=_format_command_without_directories(),
    )
    from fgcore.training.terminal import train_in_terminal

    if not train_in_terminal(config, device, overwrite, as_json, print_steps=as_json and progress):
        print("stopped; the same command resumes", file=sys.stderr)
        raise typer.Exit(130)


def _format_command_without_directories() -> str:
    """The command as the model file records it. Models get shared, and paths name people and machines."""
    arguments = (text.partition("=") if text.startswith("--") else ("", "", text) for text in sys.argv[1:])
    return shlex.join(
        ["fgcore", *(flag + equals + (Path(value).name or value) for flag, equals, value in arguments)]
    )
