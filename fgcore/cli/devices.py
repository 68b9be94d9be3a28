"""`fgcore devices`: each device's agreement with the CPU, and its speed."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from fgcore.cli import options
from fgcore.system.terminal import escape_control_characters

if TYPE_CHECKING:
    from fgcore.inference.device_report import DeviceResult


def devices(
    models: Annotated[
        list[str] | None,
        typer.Option("--model", help="A shipped model or a model file; repeatable. Default: all shipped."),
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Check and time each device against the CPU. Prints Markdown that can be pasted into a bug report."""
    from fgcore.inference.device_report import POINT_COUNT, check_devices, describe_environment
    from fgcore.model_info import SHIPPED_MODELS

    environment, results = describe_environment(), check_devices(models or SHIPPED_MODELS)
    if as_json:
        for result in results:
            print(json.dumps({**asdict(result), "environment": environment}), flush=True)
        return
    print(*(f"- {name}: {value}" for name, value in environment.items()), sep="\n", end="\n\n")
    print(f"| model | device | one {POINT_COUNT:,}-point shape | in batches | agreement with the CPU |")
    print("|---" * 5 + "|", flush=True)
    for result in results:
        cells = (escape_control_characters(cell).replace("|", r"\|") for cell in _format_cells(result))
        print(f"| {' | '.join(cells)} |", flush=True)


def _format_cells(result: DeviceResult) -> list[str]:
    if result.seconds_per_shape is None:
        return [result.model, result.device, "", "", f"**failed**: {result.error}"]
    agreement = "reference"
    if result.shape_count:
        agreement = (
            f"{result.equal_label_count} of {result.shape_count} labels, "
            f"probabilities within {result.max_probability_difference:.0e}"
        )
    if result.equal_part_label_fraction is not None:
        agreement += f", {result.equal_part_label_fraction:.2%} of part labels"
    timings = f"{1000 * result.seconds_per_shape:.1f} ms", f"{result.shapes_per_second:,.0f} shapes/s"
    return [result.model, result.device, *timings, agreement]
