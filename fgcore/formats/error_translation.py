"""Translating any exception of a reader or its library into InputError."""

from collections.abc import Iterator
from contextlib import contextmanager

from fgcore.errors import InputError
from fgcore.system.terminal import escape_control_characters

_MAX_CAUSE_LENGTH = 160


@contextmanager
def translate_reader_errors(suffix: str) -> Iterator[None]:
    """Raise InputError for any failure while reading a file of type `suffix`."""
    try:
        yield
    except InputError, KeyboardInterrupt, SystemExit:
        raise
    except MemoryError as error:
        raise InputError("there is not enough memory to read the file") from error
    except ImportError as error:
        raise InputError(f"the library for {suffix} files cannot be imported: {error}") from error
    except BaseException as error:  # a Rust panic in the LAZ decoder does not derive from Exception
        if isinstance(error, OSError) and error.strerror:
            raise InputError(error.strerror) from error
        raise make_corruption_error(suffix, f"{type(error).__name__}: {error}") from error


def make_corruption_error(suffix: str, cause: str) -> InputError:
    """Return the error for a file that a library rejected with the message `cause`."""
    summary = escape_control_characters(cause.strip().partition("\n")[0][:_MAX_CAUSE_LENGTH])
    return InputError(f"the file is truncated, corrupt or not in {suffix[1:].upper()} format ({summary})")
