"""The desktop viewer. `show` opens it from a script or a notebook."""

from fgviewer.scripting import show

__all__ = ["show"]
