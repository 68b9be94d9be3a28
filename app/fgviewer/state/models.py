"""The strings by which a pane names its model: a shipped name, a path, FILE.py:FUNCTION or a live object."""

from pathlib import Path

from fgcore.inference.model_names import is_python_model
from fgcore.model_info import SHIPPED_MODELS

LIVE_PREFIX = "live:"


def is_live_model(name: str) -> bool:
    """Whether `name` is the key of an object that was passed to `fgviewer.show`."""
    return name.startswith(LIVE_PREFIX)


def is_custom_model(name: str) -> bool:
    """Whether `name` is the user's own network, whose description is known only once it is loaded."""
    return is_live_model(name) or is_python_model(name)


def make_absolute_model_name(name: str) -> str:
    """`name` with its path, if it has one, made independent of the working directory."""
    return name if name in SHIPPED_MODELS or is_live_model(name) else str(Path(name).expanduser().absolute())


def get_model_title(name: str) -> str:
    if is_live_model(name):
        return name.removeprefix(LIVE_PREFIX)
    if is_custom_model(name):
        return Path(name).name
    return name if name in SHIPPED_MODELS else Path(name).stem
