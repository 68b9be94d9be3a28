"""The size, background and overlays of an exported figure. Importing this module does not load Qt."""

import re
from dataclasses import dataclass

from fgcore.errors import InputError

SIDE_RANGE = (16, 16384)
BACKGROUNDS = {"white": "White", "transparent": "Transparent", "theme": "As in the window"}
OVERLAYS = {"caption": "Caption", "legend": "Legend", "axes": "Axes", "floor": "Floor grid"}


@dataclass(frozen=True)
class FigureOptions:
    size: tuple[int, int]  # width and height in pixels
    background: str = "white"  # a key of BACKGROUNDS
    overlays: frozenset[str] = frozenset({"legend"})  # keys of OVERLAYS

    def __post_init__(self) -> None:
        low, high = SIDE_RANGE
        if not all(low <= side <= high for side in self.size):
            width, height = self.size
            raise InputError(f"figure size {width}x{height}: each side must be {low} to {high} pixels")


def parse_figure_size(text: str) -> tuple[int, int]:
    """Parse "WIDTHxHEIGHT". Raises InputError if `text` is malformed or a side is outside SIDE_RANGE."""
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)):
        raise InputError(f"figure size {text!r}: expected WIDTHxHEIGHT in pixels, such as 3000x2000")
    return FigureOptions((int(match[1]), int(match[2]))).size
