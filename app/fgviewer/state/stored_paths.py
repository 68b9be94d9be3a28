"""Paths in stored files, encoded to stay valid when their directory moves."""

import os
from importlib.resources import files
from pathlib import Path

ASSETS_DIRECTORY = Path(str(files("fgassets")))


def encode_path(path: Path, base_directory: Path) -> dict[str, str]:
    """Encode `path` so that `decode_path` finds it whether or not it moves with `base_directory`."""
    path, base_directory = path.resolve(), base_directory.resolve()
    if path.is_relative_to(ASSETS_DIRECTORY.resolve()):
        return {"shipped": path.relative_to(ASSETS_DIRECTORY.resolve()).as_posix()}
    stored = {"absolute": str(path)}
    if path.drive == base_directory.drive:
        stored["relative"] = Path(os.path.relpath(path, base_directory)).as_posix()
    return stored


def decode_path(stored: dict[str, str], base_directory: Path) -> Path:
    """The relative path, unless only the absolute one exists."""
    if "shipped" in stored:
        return ASSETS_DIRECTORY / stored["shipped"]
    absolute = Path(stored["absolute"])
    relative = (base_directory / (stored.get("relative") or absolute)).resolve()
    return relative if relative.exists() or not absolute.exists() else absolute
