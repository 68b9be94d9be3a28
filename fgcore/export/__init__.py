"""Writing results for other programs, in the coordinates and row order of the source file."""

from fgcore.export.grid import GRID_SUFFIXES, write_grid
from fgcore.export.labeled import LABELED_SUFFIXES, write_labelled
from fgcore.export.target import check_target, create_output_file

__all__ = [
    "GRID_SUFFIXES",
    "LABELED_SUFFIXES",
    "check_target",
    "create_output_file",
    "write_grid",
    "write_labelled",
]
