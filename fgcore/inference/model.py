"""The interface that every model offers, and loading a model of any kind by name."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from fgcore.inference.model_names import is_python_model, refuse_foreign_file

if TYPE_CHECKING:
    import numpy as np

    from fgcore.inference.prediction import Prediction
    from fgcore.model_description import ModelDescription
    from fgcore.preprocessing.grid import Grid
    from fgcore.preprocessing.pipeline import PreprocessedPoints
    from fgcore.settings import Settings
    from fgcore.shape import Shape


class Model(Protocol):
    """A classifier or part model. Implementations may be called from several threads."""

    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str:
        """A hash that changes with the model's code and weights."""

    @property
    def info(self) -> ModelDescription: ...

    @property
    def notices(self) -> list[str]:
        """Messages for the user, such as a fallback to the CPU. Prediction may append to them."""

    def predict(
        self,
        shape: Shape | np.ndarray,
        settings: Settings | None = None,
        *,
        category: str | None = None,
        **overrides: Any,
    ) -> Prediction:
        """Predict a shape or an (N, 3) array in file coordinates. `overrides` are fields of `Settings`."""

    def predict_many(
        self,
        shapes: Sequence[Shape | np.ndarray],
        settings: Settings | None = None,
        *,
        categories: Sequence[str | None] | None = None,
    ) -> list[Prediction]:
        """The results of `predict`, computed in batches."""

    def preprocess_shape(
        self, shape: Shape | np.ndarray, settings: Settings | None = None
    ) -> PreprocessedPoints:
        """Sample, orient and normalize the shape. The result is independent of G and K."""

    def predict_preprocessed(
        self,
        poses: Sequence[PreprocessedPoints],
        settings: Settings | None = None,
        categories: Sequence[str | None] | None = None,
    ) -> list[Prediction]:
        """One prediction for each result of `preprocess_shape`."""

    def predict_grids(
        self,
        prepared: Sequence[PreprocessedPoints],
        grids: Sequence[Grid],
        settings: Settings,
        categories: Sequence[str | None] | None = None,
    ) -> list[Prediction]:
        """Predict from grids of the `prepared` points, from which the caller may have removed cells."""


def load_model(model: str | Path = "modelnet10", device: str = "auto") -> Model:
    """Load a shipped model by name, a model file, or `FILE.py:FUNCTION`, which executes that file."""
    if is_python_model(model):
        from fgcore.inference.python_model import load_python_model

        return load_python_model(str(model), device)
    refuse_foreign_file(model)
    from fgcore.inference.grid_model import load_grid_model

    return load_grid_model(model, device)
