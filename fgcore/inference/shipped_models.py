"""Choosing among the shipped models by class names, without loading weights."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from fgcore.errors import InputError
from fgcore.model_info import read_model_info
from fgcore.names import find_name

_GENERAL_MODELS = ("modelnet10", "modelnet40", "shapenetpart")


def find_shipped_model(classes: Sequence[str], prefer_parts: bool, first: Iterable[str] = ()) -> str | None:
    """The first model that has all of `classes`, among the names in `first` and then the shipped models."""
    matches = {}
    for name in (*first, *_GENERAL_MODELS):
        with suppress(InputError):
            info = read_model_info(name)
            if all(find_name(class_name, info.classes) for class_name in classes):
                matches[name] = prefer_parts and not info.parts
    return min(matches, key=matches.__getitem__, default=None)
