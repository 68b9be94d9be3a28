"""The `fgviewer` command."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fgcore.cli import format_fatal_error, options
from fgcore.errors import InputError
from fgcore.inference.model_names import is_python_model, list_model_functions, split_python_model
from fgcore.settings import DEVICES, Settings, check_choice
from fgcore.system.allocator import limit_malloc_arenas, set_malloc_thresholds
from fgcore.system.openmp import set_openmp_wait_policy
from fgviewer.display import require_display

if TYPE_CHECKING:
    from fgviewer.state.view import Pane

PathsArgument = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[FILE... | FOLDER | WORKSPACE]", help="What to open. Default: a bundled sample."),
]
ScreenshotOption = Annotated[
    Path | None,
    typer.Option("--screenshot", metavar="OUT.png", help="Wait for results, save the window, exit."),
]
FigureOption = Annotated[
    Path | None,
    typer.Option("--figure", metavar="OUT.png", help="Wait for results, save the 3D view, exit."),
]
SizeOption = Annotated[
    str | None, typer.Option("--size", metavar="WxH", help="The figure's size in pixels, such as 3000x2000.")
]
TransparentOption = Annotated[bool, typer.Option("--transparent", help="A figure without a background.")]


def tune_process() -> None:
    """Call before torch is imported."""
    set_malloc_thresholds()
    limit_malloc_arenas()
    set_openmp_wait_policy()
    # At Python's default threshold, garbage collection takes a sixth of the start and stalls slider drags.
    gc.set_threshold(200_000)


def run_viewer(
    paths: PathsArgument = None,
    screenshot: ScreenshotOption = None,
    figure: FigureOption = None,
    size: SizeOption = None,
    transparent: TransparentOption = False,
    model: options.ModelOption = None,
    predictions: options.PredictionsOption = None,
    columns: options.ColumnsOption = None,
    grid: options.GridOption = None,
    k: options.KOption = None,
    points: options.PointsOption = None,
    seed: options.SeedOption = 0,
    up: options.UpOption = None,
    sampler: options.SamplerOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """See what a 3D shape network sees, tune its grid live, and find out why it is wrong."""
    from fgviewer.viewport.figure_options import parse_figure_size

    paths = paths or []
    check_choice("device", device, DEVICES)
    pane = _make_pane(model, Settings(grid, k, points, seed, up or "auto", sampler))
    _check_input_options(paths, predictions, columns)
    _check_output_options(paths, screenshot, figure, size is not None or transparent)
    figure_size = None if size is None else parse_figure_size(size)
    require_display()
    tune_process()
    from fgviewer.application import Output, create_window, run_program
    from fgviewer.window.documents import write_png

    window = create_window(paths, pane, device)
    window.documents.next_columns = columns
    window.session.dataset_context.predictions_path = predictions and predictions.absolute()

    def write_figure(path: Path) -> None:
        if not window.errors:  # the view would not show what was asked for
            window.save_figure(path, figure_size, transparent)

    outputs: list[Output] = []
    if screenshot is not None:
        outputs.append(
            (screenshot, lambda path: write_png(window.view.canvas.grab_with_ancestor(window), path))
        )
    if figure is not None:
        outputs.append((figure, write_figure))
    raise typer.Exit(run_program(window, outputs))


def _make_pane(model: str | None, settings: Settings) -> Pane:
    """Check the model as far as possible without loading it."""
    from fgcore.model_info import read_model_info
    from fgviewer.state.view import Pane, apply_model

    if model is None:
        return Pane(settings=settings)
    pane = apply_model(Pane(settings=settings), model)
    if is_python_model(model):
        path, function_name = split_python_model(model)
        function_names = list_model_functions(path)
        if not function_name:
            example = next(reversed(function_names), "FUNCTION")
            raise InputError(f"{path}: name the function that returns the model, as in {path}:{example}")
    else:
        read_model_info(model).resolve(settings)
    return pane


def _check_input_options(paths: list[Path], predictions: Path | None, columns: str | None) -> None:
    if predictions is not None:
        from fgcore.datasets.selector_files import is_selector_file

        if len(paths) != 1 or not (paths[0].is_dir() or is_selector_file(paths[0])):
            raise InputError("--predictions needs a data set directory: fgviewer DATASET --predictions FILE")
        if not predictions.exists():
            raise InputError(f"{predictions}: no such file")
    if columns is not None:
        from fgcore.formats.fields import parse_columns

        parse_columns(columns)
        if not paths or any(path.is_dir() for path in paths):
            raise InputError("--columns applies to files: fgviewer FILE... --columns NAMES")


def _check_output_options(
    paths: list[Path], screenshot: Path | None, figure: Path | None, has_figure_options: bool
) -> None:
    if figure is None and has_figure_options:
        raise InputError("--size and --transparent need --figure OUT.png")
    if figure is not None and figure.suffix.lower() != ".png":
        raise InputError(f"--figure writes a PNG file, so its name must end in .png, not {figure}")
    if screenshot is not None and screenshot.resolve() in map(Path.resolve, paths):
        raise InputError(f"--screenshot {screenshot} would replace an input file")


def main() -> None:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(run_viewer)
    try:
        app(prog_name="fgviewer")
    except (InputError, OSError) as error:
        sys.exit(format_fatal_error(error))


if __name__ == "__main__":
    main()
