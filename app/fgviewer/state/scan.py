"""What the scan steps store in a pane besides its mask."""

from dataclasses import dataclass, field
from typing import Any

from fgcore.settings import UP_DIRECTIONS, check_choice

OBJECTS_COLOR = "objects"


@dataclass(frozen=True)
class ScanState:
    up: str | None = None  # the up direction found from the floor; applies while `settings.up` is "auto"
    floor_removed: bool = False
    objects: str = field(default="", repr=False)  # the packed object index of each point of the whole scan
    picked: int | None = None
    previous_color: str = "plain"  # restored when the `OBJECTS_COLOR` mode ends
    previous_model: str | None = None  # restored for the next shape, if the split changed the model

    def to_json(self) -> dict[str, Any]:
        """All fields but `previous_model`, which may be a path and is written by the workspace."""
        return {
            "up": self.up,
            "floor_removed": self.floor_removed,
            "objects": self.objects,
            "picked": self.picked,
            "previous_color": self.previous_color,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> ScanState:
        if stored["up"] is not None:
            check_choice("scan.up", stored["up"], UP_DIRECTIONS)
        return cls(
            up=stored["up"],
            floor_removed=bool(stored["floor_removed"]),
            objects=str(stored["objects"]),
            picked=None if stored["picked"] is None else int(stored["picked"]),
            previous_color=str(stored["previous_color"]),
        )
