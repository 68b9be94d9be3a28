"""`fgviewer.show`: the window from a script or a notebook. This module imports neither Qt nor NumPy."""

import os
import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fgcore.errors import InputError
from fgcore.settings import DEVICES, Settings, check_choice
from fgviewer.display import require_display

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fgcore.datasets import Dataset
    from fgcore.inference.model import Model
    from fgcore.shape import Shape
    from fgviewer.window.main_window import MainWindow


def show(
    data: Dataset | Shape | ArrayLike | str | Path | None = None,
    model: Model | str | Path | None = None,
    *,
    settings: Settings | None = None,
    device: str = "auto",
    block: bool | None = None,
    **overrides: Any,
) -> MainWindow | None:
    """Open the viewer. It can be called any number of times in a process.

    Args:
        data: A data set, a shape, an (N, 3) array or tensor, or one or more paths. Default: a bundled sample.
        model: A result of `fgcore.wrap_model` or `fgcore.load_model`, or a name as for `--model`. The
            window predicts again when the weights of a wrapped module change.
        settings: The initial settings. `overrides` are its fields, such as `grid=32, up="z"`.
        device: The device for models that the window loads itself.
        block: Whether to return only once the window is closed. Default: not in IPython or Jupyter, or
            inside a running Qt event loop.

    Returns:
        The open window, or None if the call blocked.
    """
    from fgviewer.state.view import Pane, Source, apply_model

    if threading.current_thread() is not threading.main_thread():
        raise InputError("fgviewer.show must be called from the main thread")
    check_choice("device", device, DEVICES)
    pane = Pane(settings=replace(settings or Settings(), **overrides))
    paths, shape = _resolve_data(data)
    live_model = None
    if isinstance(model, str | os.PathLike):
        pane = apply_model(pane, os.fspath(model))
    elif model is not None:
        if not hasattr(model, "predict_preprocessed"):
            raise InputError(f"model is a {type(model).__name__}; pass fgcore.wrap_model(network, classes)")
        model.info.resolve(pane.settings)
        live_model = model
    require_display()
    from fgviewer.application import create_window, show_embedded

    window = create_window(paths, pane, device, live_model)
    if shape is not None:
        window.store.change_pane(None, source=Source.from_shape(shape))
    return show_embedded(window, block)


def _resolve_data(data: Any) -> tuple[list[Path], Shape | None]:
    """The paths to open, or else the shape in memory."""
    from fgcore.datasets import Dataset
    from fgcore.shape import Shape

    if data is None:
        return [], None
    if isinstance(data, Shape):
        return [], data
    if isinstance(data, Dataset):
        from fgcore.datasets.selector_files import find_dataset_path

        return [find_dataset_path(data)], None
    items = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(item, str | os.PathLike) for item in items):
        paths = [Path(item).expanduser() for item in items]
        if missing := [path for path in paths if not path.exists()]:
            raise InputError(f"{missing[0]}: no such file or directory")
        return paths, None
    from fgcore.preprocessing.pipeline import as_points, as_shape

    # A copy, because the caller may reuse the buffer while the window is open.
    return [], as_shape(
        as_points(data.detach().cpu().double().numpy() if hasattr(data, "detach") else data).copy()
    )
