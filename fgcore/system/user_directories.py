"""Per-user directories."""

import os
from pathlib import Path

import platformdirs


def get_data_directory() -> Path:
    """Return `FGVIEWER_DATA_DIR`, or else the platform's user data directory."""
    return Path(os.environ.get("FGVIEWER_DATA_DIR") or platformdirs.user_data_dir("fgviewer", False))
