"""Read 3D shapes, and run, train, evaluate and explain networks that classify or segment them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fgcore.datasets import open_dataset
    from fgcore.errors import InputError
    from fgcore.formats import load
    from fgcore.inference.model import Model, load_model
    from fgcore.inference.prediction import Prediction
    from fgcore.inference.wrapped_model import wrap_model
    from fgcore.preprocessing.grid import Grid, voxelize
    from fgcore.settings import Settings
    from fgcore.shape import Shape

__all__ = [
    "Grid",
    "InputError",
    "Model",
    "Prediction",
    "Settings",
    "Shape",
    "load",
    "load_model",
    "open_dataset",
    "voxelize",
    "wrap_model",
]

# Resolved on first use, so that importing the package does not pay for torch or Numba.
_MODULE_BY_NAME = {
    "Grid": "preprocessing.grid",
    "InputError": "errors",
    "Model": "inference.model",
    "Prediction": "inference.prediction",
    "Settings": "settings",
    "Shape": "shape",
    "load": "formats",
    "load_model": "inference.model",
    "open_dataset": "datasets",
    "voxelize": "preprocessing.grid",
    "wrap_model": "inference.wrapped_model",
}
_DOCUMENTED_SUBMODULES = ("datasets", "errors", "model_info")  # the docs use them after `import fgcore`


def __getattr__(name: str) -> Any:
    if name in _DOCUMENTED_SUBMODULES:
        return import_module(f"fgcore.{name}")
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'fgcore' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"fgcore.{_MODULE_BY_NAME[name]}"), name)
    return globals()[name]
