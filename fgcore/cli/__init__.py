"""The `fgcore` command. Each subcommand imports its heavy dependencies only when it runs."""

import sys
from importlib import import_module
from io import TextIOWrapper

import typer

from fgcore.errors import InputError
from fgcore.inference.errors import ForeignCheckpointError
from fgcore.system.openmp import set_openmp_wait_policy
from fgcore.system.terminal import escape_control_characters

COMMANDS = ("info", "predict", "segment", "evaluate", "sweep", "robustness", "train", "download", "devices")


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Classify and segment 3D shapes, and train and evaluate networks.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for name in COMMANDS:
        app.command(name)(getattr(import_module(f"fgcore.cli.{name}"), name))
    return app


def format_fatal_error(error: Exception) -> str:
    """The message to exit with. Only example code keeps its line breaks."""
    is_example = isinstance(error, ForeignCheckpointError)
    return f"error: {error if is_example else escape_control_characters(str(error))}"


def main() -> None:
    set_openmp_wait_policy()
    if isinstance(sys.stdout, TextIOWrapper):  # a pipe's encoding may not cover a file or class name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(prog_name="fgcore")
    except (InputError, OSError) as error:
        sys.exit(format_fatal_error(error))
