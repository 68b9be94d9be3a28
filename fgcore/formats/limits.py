"""Size limits, and checks of a header's counts against the file size."""

from fgcore.errors import InputError

MAX_COUNT = 200_000_000  # of points, and of faces
MAX_COORDINATE = 1e60  # triangle areas involve fourth powers, which must not overflow float64
MAX_COLUMNS = 64  # of unnamed columns; a wider table is an image or a matrix
MAX_LINE_BYTES = 1 << 20
MAX_HEADER_BYTES = 1 << 20


def check_count(count: int, noun: str) -> None:
    """Raise InputError if `count` exceeds MAX_COUNT. `noun` is the plural name of what is counted."""
    if count > MAX_COUNT:
        raise InputError(f"the file declares {count:,} {noun}, and the limit is {MAX_COUNT:,}")


def make_truncation_error(declared_count: int, noun: str, actual_count: int | None = None) -> InputError:
    """Return the error for a file with fewer records than its header declares."""
    actual = "is too short for them" if actual_count is None else f"contains {max(actual_count, 0):,}"
    return InputError(f"the file is truncated: it declares {declared_count:,} {noun}, but {actual}")


def check_file_size(count: int, noun: str, min_record_bytes: int, available_bytes: int) -> None:
    """Validate a header's `count` before memory is allocated for it."""
    if count * min_record_bytes > available_bytes:
        raise make_truncation_error(count, noun)
    check_count(count, noun)
