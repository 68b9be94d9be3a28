"""The sequence of shapes that the arrow keys step through."""

from collections.abc import Sequence

from fgviewer.state.view import Source


class PlaylistCursor:
    def __init__(self) -> None:
        self.sources: Sequence[Source] = ()
        self.direction = 1  # of the last step, which is the direction to prefetch in
        self.failed_sources: set[Source | None] = set()  # skipped, or one bad file would block stepping

    def find_next(self, current: Source | None) -> Source | None:
        """The next source in `direction`; the first one if `current` is not in the list."""
        try:
            start, direction = self.sources.index(current) + self.direction, self.direction
        except ValueError:
            start, direction = 0, 1
        indices = range(start, len(self.sources) if direction > 0 else -1, direction)
        candidates = (self.sources[index] for index in indices)
        return next((source for source in candidates if source not in self.failed_sources), None)
