"""The synthetic furniture that ships with the package."""

from importlib.resources import files
from pathlib import Path


def bundled_samples() -> Path:
    """Return the directory of a small data set with classes, splits and part labels."""
    return Path(str(files("fgassets") / "samples"))


def get_default_sample() -> Path:
    """Return the file that the viewer shows when it is started without one."""
    return bundled_samples() / "chair" / "test" / "spindle-armchair.ply"
