"""The object index of each point of a scan, packed into the string that `ScanState.objects` holds."""

import base64
import zlib
from functools import lru_cache

import numpy as np

from fgcore.errors import InputError


def pack_objects(indices: np.ndarray) -> str:
    """`indices` is (N,), from -1 (no object) to 254."""
    return base64.b64encode(zlib.compress((indices + 1).astype(np.uint8).tobytes(), 1)).decode()


@lru_cache(maxsize=1)
def unpack_objects(packed: str, point_count: int) -> np.ndarray:
    """(point_count,) read-only int16 object indices; -1 for a point in no object."""
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(packed), point_count + 1)
    except ValueError, zlib.error:
        data = b""
    if len(data) != point_count:
        raise InputError(
            f"The stored objects do not fit this scan of {point_count:,} points. Split it into objects again."
        )
    indices = np.frombuffer(data, np.uint8).astype(np.int16) - 1
    indices.flags.writeable = False
    return indices
