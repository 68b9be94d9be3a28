"""Exceptions whose messages are shown to users."""


class InputError(ValueError):
    """A file, directory or setting cannot be used. The message names it and the cause."""


class AmbiguousColumnsError(InputError):
    """A table, array or `.bin` file has more than one valid column layout; `columns` must select one.

    `candidates` are valid values of `columns`, likeliest first. `preview` is the first rows as text.
    """

    def __init__(self, message: str, candidates: tuple[str, ...] = (), preview: str = "") -> None:
        super().__init__(message)
        self.candidates = candidates
        self.preview = preview
