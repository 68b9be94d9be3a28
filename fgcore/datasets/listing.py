"""Listing the shape files of a directory tree, and reading the text files beside them."""

import codecs
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from fgcore import formats
from fgcore.errors import InputError

type Subdirectory = tuple[str, ...]  # path components relative to the root
type Listing = dict[Subdirectory, list[str]]  # sorted file names

MAX_ENTRIES = 2_000_000
HDF5_SUFFIXES = (".h5", ".hdf5")
TEXT_SUFFIXES = (".txt", ".csv", ".tsv")
_IGNORED_NAMES = {
    "__macosx",
    "__pycache__",
    "@eadir",
    "$recycle.bin",
    "system volume information",
    "lost+found",
}
_DOCUMENTATION_STEMS = {"readme", "license", "licence", "notes", "credits", "filelist"}
_SCANOBJECTNN_SIDECARS = ("_indices.bin", "_part.bin")
_LIST_NAME = re.compile(
    r"train|test|val|list|names|class|label|split|categor|files|meta|synset", re.IGNORECASE
)
_NUMBER_TOKEN = re.compile(r"(?<![\w./-])[-+]?(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?(?![\w./-])", re.IGNORECASE)
_PROBED_BYTES = 16384


def is_ignored_file(name: str) -> bool:
    """Return whether `name` is hidden, or was created by an archiver or file manager."""
    return name.startswith(".") or name.lower() in _IGNORED_NAMES


def list_visible_entries(directory: Path) -> list[os.DirEntry[str]]:
    with os.scandir(directory) as entries:
        return sorted(
            (entry for entry in entries if not is_ignored_file(entry.name)), key=lambda entry: entry.name
        )


def get_stem(name: str) -> str:
    return name.rpartition(".")[0]


def is_shape_file(name: str) -> bool:
    stem, dot, suffix = name.lower().rpartition(".")
    is_documentation = suffix == "txt" and stem in _DOCUMENTATION_STEMS
    is_sidecar = name.endswith(_SCANOBJECTNN_SIDECARS)
    return dot + suffix in formats.SUFFIXES and not is_documentation and not is_sidecar


def list_shape_files(root: Path) -> Listing:
    """List the files under `root` that have a readable suffix. Symbolic links are followed, except loops."""
    listing: Listing = {}
    entry_count = 0

    def visit_directory(subdirectory: Subdirectory, ancestors: frozenset[Path]) -> None:
        nonlocal entry_count
        directory = root.joinpath(*subdirectory).resolve()
        if directory in ancestors:
            return
        entries = list_visible_entries(directory)
        entry_count += len(entries)
        if entry_count > MAX_ENTRIES:
            raise InputError(f"{root}: more than {MAX_ENTRIES:,} files; open the data set's directory itself")
        names = [entry.name for entry in entries if not entry.is_dir() and is_shape_file(entry.name)]
        if any(name.lower().endswith(".gltf") for name in names):  # .bin files are then its buffers
            names = [name for name in names if not name.lower().endswith(".bin")]
        if names:
            listing[subdirectory] = names
        for entry in entries:
            if entry.is_dir():
                visit_directory((*subdirectory, entry.name), ancestors | {directory})

    visit_directory((), frozenset())
    return listing


def remove_list_files(root: Path, listing: Listing) -> Listing:
    """Return `listing` without text files that hold names or labels instead of coordinates.

    Files are opened only where that is likely: if they are named like a list, or if the first and last
    text files of their directory are lists.
    """
    remaining: Listing = {}
    for subdirectory, names in listing.items():
        directory = root.joinpath(*subdirectory)
        candidates = [name for name in names if name.lower().endswith(TEXT_SUFFIXES)]
        if not all(_is_list_file(directory / name) for name in {*candidates[:1], *candidates[-1:]}):
            candidates = list(filter(_LIST_NAME.search, candidates))
        list_names = {name for name in candidates if _is_list_file(directory / name)}
        if shape_names := [name for name in names if name not in list_names]:
            remaining[subdirectory] = shape_names
    return remaining


def _is_list_file(path: Path) -> bool:
    """Whether the file starts with text in which no line has three numbers."""
    if not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:  # reported when the sample is loaded
        data = file.read(_PROBED_BYTES)
        lines = data.decode(_detect_encoding(data), "replace").splitlines()
        rows = [line for line in lines if line.strip() and not line.startswith(("#", "//"))]
        return bool(rows) and not any(len(_NUMBER_TOKEN.findall(row)) >= 3 for row in rows)
    return False


def _detect_encoding(data: bytes) -> str:
    return "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode(_detect_encoding(data))
    except UnicodeError:
        raise InputError(f"{path}: not UTF-8 or UTF-16 text") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_lines(path: Path) -> list[str]:
    """Return the file's non-blank lines, stripped."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
