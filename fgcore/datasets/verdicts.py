"""A user's verdict on a sample, and the location of a data set's stored verdicts."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from fgcore.errors import InputError
from fgcore.settings import check_choice
from fgcore.system.user_directories import get_data_directory

KINDS = ("wrong label", "ambiguous", "lost in sampling", "model error")


@dataclass(frozen=True)
class Verdict:
    kind: str  # one of KINDS
    note: str = ""
    corrected_label: str | None = None

    def __post_init__(self) -> None:
        check_choice("a verdict's kind", self.kind, KINDS)
        if not isinstance(self.note, str) or not isinstance(self.corrected_label, str | None):
            raise InputError(
                f"note and corrected_label must be strings, not {self.note!r} and {self.corrected_label!r}"
            )


def get_verdicts_path(dataset_root: Path) -> Path:
    """Return the data set's verdicts file in the user data directory; it may not exist."""
    root = Path(dataset_root).resolve()
    digest = hashlib.sha256(os.fsencode(root)).hexdigest()
    return get_data_directory() / "verdicts" / f"{root.name[:40]}-{digest[:12]}.json"
