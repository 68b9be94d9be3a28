"""`fgdataset.json`, the optional file that names a data set's parts, up axis and terms."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fgcore.datasets.listing import read_json
from fgcore.errors import InputError
from fgcore.names import find_name
from fgcore.settings import UP_AXES

DESCRIPTION_FILE = "fgdataset.json"
PARTS_EXAMPLE = '{"chair": {"0": "back", "1": "seat"}}'


@dataclass(frozen=True)
class Description:
    up: str = "auto"
    terms: str = ""
    parts: dict[str, dict[int, str]] = field(default_factory=dict)  # category -> label value -> part name

    def get_parts(self, category: str) -> dict[int, str]:
        """Return the category's part names by ascending label value; empty if it has none."""
        return self.parts.get(find_name(category, self.parts) or "", {})


def read_description(root: Path) -> Description | None:
    """Read `root / DESCRIPTION_FILE`, or return None if it does not exist."""
    if not (path := root / DESCRIPTION_FILE).is_file():
        return None
    fields = read_json(path)
    if not isinstance(fields, dict) or set(fields) - {"version", "up", "terms", "parts"}:
        raise InputError(f"{path}: expected an object with no keys but version, up, terms and parts")
    if fields.get("version", 1) != 1:
        raise InputError(f"{path}: version {fields['version']!r} needs a newer fgviewer")
    if (up := str(fields.get("up", "auto")).strip().lower().removeprefix("+")) not in UP_AXES:
        raise InputError(f"{path}: up must be one of {', '.join(UP_AXES)}, not {fields['up']!r}")
    return Description(up, str(fields.get("terms", "")), _parse_parts(path, fields.get("parts", {})))


def _parse_parts(path: Path, parts: Any) -> dict[str, dict[int, str]]:
    # A bare list of names is refused: it would not say whether the labels start at 0 or at 1.
    try:
        parsed = {
            category: dict(sorted((int(value), name.strip()) for value, name in names.items()))
            for category, names in parts.items()
        }
    except AttributeError, ValueError:
        raise InputError(f"{path}: parts must give each label value a name, as in {PARTS_EXAMPLE}") from None
    for category, names in parsed.items():
        if not names or min(names) < 0 or len(set(names.values()) - {""}) < len(names):
            raise InputError(f"{path}: {category} needs non-negative label values with distinct names")
    return parsed
