"""Printing results and failures, as text or JSON lines. Text from files never reaches the terminal raw."""

import json
import math
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from fgcore.errors import InputError
from fgcore.system.terminal import escape_control_characters

if TYPE_CHECKING:
    from fgcore.model_description import ModelDescription
    from fgcore.shape import Shape

Record = dict[str, Any]


def print_json(record: Record) -> None:
    """Print one line of strict JSON, with null for a number that is not finite."""
    try:
        line = json.dumps(record, allow_nan=False)
    except ValueError:
        line = json.dumps(_map_leaves(record, float, lambda value: value if math.isfinite(value) else None))
    print(line, flush=True)


def print_lines(lines: Iterable[str]) -> None:
    print("\n".join(map(escape_control_characters, lines)), flush=True)


def print_note(text: str) -> None:
    print(f"note: {escape_control_characters(text)}", file=sys.stderr)


def print_error(text: str) -> None:
    print(f"error: {escape_control_characters(text)}", file=sys.stderr)


def protect_stdout() -> AbstractContextManager[object]:
    """Send what a user's network or a library prints to standard error, so that the output stays parsable."""
    return redirect_stdout(sys.stderr)


def format_sparse_warning(shape: Shape, info: ModelDescription) -> Record:
    """A `note` entry for a cloud with fewer points than the model saw in training."""
    count, min_count = len(shape.points), info.points_range[0]
    if shape.faces is not None or count >= min_count:
        return {}
    return {"note": f"only {count:,} points, and the model was trained on {min_count:,} or more"}


def report_each(
    files: Iterable[str],
    process_file: Callable[[Path], Record],
    format_record: Callable[[Record], str],
    as_json: bool,
    notices: Iterable[str] = (),
) -> None:
    """Print one result for each file. A failure is reported, the rest continue, and the exit status is 1."""
    has_failure = False
    for file in files:
        try:
            with protect_stdout():
                record = {"path": file, **process_file(Path(file))}
        except Exception as error:  # one file must not end the batch
            has_failure = True
            is_expected = isinstance(error, InputError | OSError)
            message = str(error) if is_expected else f"{type(error).__name__}: {error}"
            message = message if Path(file).name in message else f"{file}: {message}"
            if as_json:
                print_json({"path": file, "error": message})
            else:
                print_error(message)
            continue
        if as_json:
            print_json(record)
        else:
            print(format_record(_map_leaves(record, str, escape_control_characters)), flush=True)
            if "note" in record:
                print_note(f"{file}: {record['note']}")
    for notice in dict.fromkeys(notices):  # read last, since processing appends to them
        print_note(notice)
    if has_failure:
        raise typer.Exit(1)


def _map_leaves[Leaf](value: Any, leaf_type: type[Leaf], convert: Callable[[Leaf], object]) -> Any:
    """Convert every key and value of `leaf_type` in nested dictionaries and lists."""
    if isinstance(value, dict):
        return dict(_map_leaves(list(value.items()), leaf_type, convert))
    if isinstance(value, list | tuple):
        return [_map_leaves(item, leaf_type, convert) for item in value]
    return convert(value) if isinstance(value, leaf_type) else value
