"""pyvistaqt's OpenGL widget, imported without the rest of its package and pyvista's."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING, Any

STUBBED_PACKAGES = ("pyvistaqt", "pyvista")


def _import_widget() -> Any:
    """Skip both `__init__` files, which import every plotter and filter and double the time to a window."""
    stubbed = {
        name: spec for name in STUBBED_PACKAGES if name not in sys.modules and (spec := find_spec(name))
    }
    sys.modules.update({name: module_from_spec(spec) for name, spec in stubbed.items()})
    try:
        return import_module("pyvistaqt.rwi").QVTKRenderWindowInteractor
    except ImportError, AttributeError:  # a release whose widget needs those files
        pass
    finally:  # so that a later import gets the whole packages
        for name in [name for name in sys.modules if name.partition(".")[0] in stubbed]:
            del sys.modules[name]
    return import_module("pyvistaqt.rwi").QVTKRenderWindowInteractor


if TYPE_CHECKING:
    from pyvistaqt.rwi import QVTKRenderWindowInteractor as GLWidget
else:
    GLWidget = _import_widget()

__all__ = ["GLWidget"]
