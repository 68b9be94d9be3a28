"""How a component reports to the user without depending on the main window."""

from typing import Protocol


class Notifier(Protocol):
    def show_error(self, text: str) -> None: ...

    def show_notice(self, text: str) -> None: ...

    def show_status(self, text: str) -> None: ...
