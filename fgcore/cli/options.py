"""Options that several commands, and the viewer, share."""

from pathlib import Path
from typing import Annotated

import typer
from typer.models import OptionInfo

from fgcore.settings import DEVICES, SAMPLERS, UP_AXES

MODEL_HELP = "A shipped model such as modelnet10 or shapenetpart, a model file, or FILE.py:FUNCTION."


def make_choice_option(flag: str, help_text: str) -> OptionInfo:
    """An option that takes one of a few words, in any letter case."""
    return typer.Option(flag, help=help_text, metavar="NAME", parser=str.lower)


FilesArgument = Annotated[list[str], typer.Argument(metavar="FILE...", help="Meshes or point clouds.")]
ModelOption = Annotated[str | None, typer.Option("--model", help=MODEL_HELP)]
GridOption = Annotated[
    int | None, typer.Option("--grid", help="Cells along each axis, 8 to 64. Default: the model's.")
]
KOption = Annotated[
    int | None, typer.Option("--k", help="Points kept in each cell, 1 to 32. Default: the model's.")
]
PointsOption = Annotated[int | None, typer.Option("--points", help="Input points. Default: the model's.")]
SeedOption = Annotated[int, typer.Option("--seed", help="Seed for sampling.")]
UpOption = Annotated[
    str | None,
    make_choice_option(
        "--up", f"The files' up direction: {', '.join(UP_AXES)}. Default: auto, or the data set's."
    ),
]
SamplerOption = Annotated[
    str | None, make_choice_option("--sampler", f"{', '.join(SAMPLERS)}. Default: the model's.")
]
DeviceOption = Annotated[str, make_choice_option("--device", f"{', '.join(DEVICES)}.")]
ColumnsOption = Annotated[
    str | None,
    typer.Option(
        "--columns",
        metavar="NAMES",
        help="The columns of a table, array or .bin file, such as _,x,y,z,label.",
    ),
]
PredictionsOption = Annotated[
    Path | None,
    typer.Option(
        "--predictions",
        metavar="FILE",
        help="Score saved predictions (CSV or NPZ) instead of running a model.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object on each line.")]
