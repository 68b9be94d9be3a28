"""Cutting objects out of a scan. Every step gives one value a point, and leaves the shape as it is."""

from fgcore.scan.crop import crop_mask
from fgcore.scan.objects import split_objects
from fgcore.scan.room import Room, find_room

__all__ = ["Room", "crop_mask", "find_room", "split_objects"]
