"""The scan steps, for job threads. Each returns the next mask and scan state, and changes nothing."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fgcore.errors import InputError
from fgcore.shape import Shape
from fgviewer.scans.objects import pack_objects, unpack_objects
from fgviewer.state.scan import ScanState
from fgviewer.state.view import Box, Mask, Pane, Point, as_point

if TYPE_CHECKING:
    from fgcore.preprocessing.frame import UnitBoxTransform
    from fgcore.scan import Room

MIN_TILT_DEGREES = 2.0


class ScanEdit(NamedTuple):
    mask: Mask
    scan: ScanState
    message: str = ""
    level: Point | None = None  # the normal of a tilted floor


@dataclass(frozen=True, eq=False)
class ScanInput:
    pane: Pane
    shape: Shape  # after the pane's mask

    def expand_values(self, values: np.ndarray, fill: int) -> np.ndarray:
        """From one value for each point of `shape` to one for each point of the loaded shape."""
        if self.pane.mask is None:
            return values
        expanded = np.full(self.pane.mask.count, fill, values.dtype)
        expanded[self.pane.mask.to_array()] = values
        return expanded

    def keep_points(
        self, keep: np.ndarray, scan: ScanState, message: str, level: Point | None = None
    ) -> ScanEdit:
        """Trimming a picked object keeps the split, and trimming the whole scan discards it."""
        scan = replace(scan, objects="") if scan.picked is None else scan
        return ScanEdit(Mask.from_array(self.expand_values(keep, False)), scan, message, level)


def crop_scan(source: ScanInput, box: Box, frame: UnitBoxTransform) -> ScanEdit:
    from fgcore.scan import crop_mask

    keep = crop_mask(source.shape.points, box.low, box.high, frame)
    if not keep.any():
        raise InputError("The box holds no points, so nothing was cropped.")
    return source.keep_points(
        keep, source.pane.scan, f"Kept {np.count_nonzero(keep):,} of {len(keep):,} points"
    )


def remove_floor(source: ScanInput, keep_walls: bool) -> ScanEdit:
    from fgcore.scan import find_room

    up = source.pane.effective_settings.up
    if (room := find_room(source.shape, up)) is None:
        advice = (
            "set the up axis under Pose, or crop with a box" if up == "auto" else "crop it away with a box"
        )
        raise InputError(f"No floor was found, so nothing was removed. If there is one, {advice}.")
    keep = room.contents(source.shape, keep_walls)
    scan = replace(source.pane.scan, floor_removed=True, up=room.up)
    return source.keep_points(keep, scan, _describe_removal(room, keep, keep_walls), get_level(room))


def split_scan(source: ScanInput, keep_walls: bool) -> ScanEdit:
    """Remove the floor first if it is still there, since it would connect the objects."""
    from fgcore.scan import find_room, split_objects

    scan, up, messages = source.pane.scan, source.pane.effective_settings.up, []
    shape = Shape(source.shape.points, source.shape.faces)  # spares copies of colors and normals
    if room := None if scan.floor_removed else find_room(source.shape, up):
        keep = room.contents(shape, keep_walls)
        indices = np.full(len(keep), -1, np.int16)
        indices[keep] = split_objects(shape.subset(keep), room.up)
        scan = replace(scan, floor_removed=True, up=room.up)
        messages.append(_describe_removal(room, keep, keep_walls))
    else:
        indices = split_objects(shape, up)
    if (object_count := int(indices.max()) + 1) == 0:
        raise InputError("No objects were found, so nothing was changed.")
    messages.append(f"Found {object_count} object{'s' * (object_count != 1)}.")
    indices = source.expand_values(indices, -1)
    scan = replace(scan, objects=pack_objects(indices), picked=None)
    return ScanEdit(
        Mask.from_array(indices >= 0), scan, " ".join(messages), get_level(room) if room else None
    )


def pick_object(source: ScanInput, index: int | None) -> ScanEdit:
    """Keep the object `index`, or with None all objects."""
    pane = source.pane
    indices = unpack_objects(pane.scan.objects, pane.mask.count if pane.mask else len(source.shape.points))
    keep = indices >= 0 if index is None else indices == index
    return ScanEdit(Mask.from_array(keep), replace(pane.scan, picked=index))


def get_level(room: Room) -> Point | None:
    """The floor's normal, if it is tilted enough to be worth leveling."""
    return as_point(room.floor.normal) if room.tilt >= MIN_TILT_DEGREES else None


def _describe_removal(room: Room, keep: np.ndarray, keep_walls: bool) -> str:
    surfaces = ["the floor"]
    if room.walls and not keep_walls:
        surfaces.append(f"{len(room.walls)} wall{'s' * (len(room.walls) > 1)}")
    if room.ceiling and not keep_walls:
        surfaces.append("the ceiling")
    listing = " and ".join(filter(None, (", ".join(surfaces[:-1]), surfaces[-1])))
    return f"Removed {listing}: {len(keep) - np.count_nonzero(keep):,} points. {room.up.upper()} is up."
