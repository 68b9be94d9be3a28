"""Reporting failures of a user's network or Python file."""

import traceback
from pathlib import Path

from fgcore.errors import InputError
from fgcore.inference.dependencies import is_user_file


class ModelError(InputError):
    """A user's code raised an exception, or its network returned an unusable output."""


class ForeignCheckpointError(InputError):
    """Another framework's checkpoint was given as a model. The message has several lines of example code."""


def describe_exception(error: BaseException) -> str:
    """The exception's type and message, and the innermost line of user code in its traceback."""
    description = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_user_file(Path(f.filename))]
    return f"{description} ({frames[-1].filename}, line {frames[-1].lineno})" if frames else description
