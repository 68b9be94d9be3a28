"""Checking for a display before Qt starts, because Qt aborts the process without one."""

import os
import sys

from fgcore.errors import InputError


def require_display() -> None:
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    ):
        raise InputError(
            "there is no display; on a server, use `xvfb-run fgviewer ...` or the fgcore command"
        )
