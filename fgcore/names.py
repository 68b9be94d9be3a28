"""Matching class and part names across models and data sets."""

import re
import unicodedata
from collections.abc import Iterable, Sequence


def normalize_name(name: str) -> str:
    """The form in which class names are compared: `Night Stand` is `night_stand`."""
    # macOS may store an accent apart from its letter.
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name.strip().casefold()))


def find_name(name: str, known: Iterable[str]) -> str | None:
    """The entry of `known` that equals `name`, ignoring case and word separators. An exact match wins."""
    candidates = [entry for entry in known if normalize_name(entry) == normalize_name(name)]
    return name if name in candidates else next(iter(candidates), None)


def match_names(names: Iterable[str], known: Sequence[str]) -> dict[str, str]:
    """Each name as `known` spells it, ignoring case and word separators; itself where there is no match."""
    spellings = {normalize_name(name): name for name in known}
    return {name: name if name in known else spellings.get(normalize_name(name), name) for name in names}
