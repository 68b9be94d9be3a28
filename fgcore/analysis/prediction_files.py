"""Reading predictions that another program wrote: a CSV table, an NPZ archive or per-point label files."""

import codecs
import csv
import io
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from fgcore.analysis.text_summary import format_names
from fgcore.errors import InputError
from fgcore.names import find_name, normalize_name

_LABEL_FILE_SUFFIXES = (".npy", ".seg", ".txt")
_MAX_TITLE_LINES = 20
_LABEL_COLUMNS = ("prediction", "predicted", "pred", "predicted_label", "label")
_SCORE_COLUMN = re.compile(r"p\((.+)\)|(?:p|prob|probability|score|logit)[_ :](.+)", re.IGNORECASE)
_METADATA_COLUMNS = {
    *_LABEL_COLUMNS,
    *("", "name", "index", "id", "truth", "target", "correct", "confidence", "loss", "iou", "unknown"),
}


@dataclass
class StoredPredictions:
    """A file's content. Every list and array has one row for each name."""

    names: list[str]
    labels: list[str] | None = None
    classes: list[str] = field(default_factory=list)  # the columns of `scores`
    scores: np.ndarray | None = None  # (N, C) probabilities, percentages or logits
    embeddings: np.ndarray | None = None  # (N, D)
    unknown: np.ndarray | None = None  # (N,) bool
    up_axes: list[str] | None = None
    part_labels: Sequence[np.ndarray | Path] | None = None  # one label for each point, or a file of them
    notes: list[str] = field(default_factory=list)


def read_prediction_file(path: Path, dataset_classes: Sequence[str]) -> StoredPredictions:
    """`dataset_classes` tell a table's score columns from its other columns."""
    try:
        if path.is_dir():
            return _list_label_files(path)
        if path.suffix.lower() == ".npz":
            return _read_archive(path)
        return _read_table(path, dataset_classes)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except UnicodeError as error:
        raise InputError(
            f"{path}: expected an NPZ file or UTF-8 or UTF-16 text; save it as CSV UTF-8"
        ) from error
    except (ValueError, TypeError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: not a usable predictions file: {error}") from error


def read_point_labels(source: np.ndarray | Path) -> np.ndarray:
    """(N,) integer labels from an item of `StoredPredictions.part_labels`."""
    try:
        if isinstance(source, Path):
            is_binary = source.suffix.lower() == ".npy"
            source = np.load(source) if is_binary else np.array(_read_text(source).split(), np.float64)
        labels = np.asarray(source).squeeze()
        if labels.ndim > 1 or labels.dtype.kind not in "iuf" or (labels != np.floor(labels)).any():
            raise ValueError(f"found {labels.dtype} values of shape {labels.shape}")
    except (ValueError, EOFError) as error:
        raise InputError(f"expected one integer label for each point: {error}") from error
    return labels.reshape(-1).astype(np.int32)


def _read_text(path: Path) -> str:
    content = path.read_bytes()
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return codecs.decode(content, "utf-16" if is_utf16 else "utf-8-sig")


def _list_label_files(directory: Path) -> StoredPredictions:
    paths = sorted(
        path
        for path in directory.rglob("*")
        if path.suffix.lower() in _LABEL_FILE_SUFFIXES and not path.name.startswith(".")
    )
    if not paths:
        raise InputError(f"the directory has no per-point label files ({', '.join(_LABEL_FILE_SUFFIXES)})")
    names = [path.relative_to(directory).with_suffix("").as_posix() for path in paths]
    return StoredPredictions(names, part_labels=paths)


def _read_archive(path: Path) -> StoredPredictions:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        arrays = {key: np.asarray(archive[key]) for key in archive.files}
    if "names" not in arrays:
        return StoredPredictions(list(arrays), part_labels=list(arrays.values()))
    stored = StoredPredictions(_to_strings(arrays["names"]))

    def get_rows(key: str, dimensions: int) -> np.ndarray | None:
        array = arrays.get(key)
        if array is not None and (array.ndim != dimensions or len(array) != len(stored.names)):
            expected = f"{dimensions} dimensions and {len(stored.names)} rows, one for each name"
            raise InputError(f"{key} has shape {array.shape}; expected {expected}")
        return array

    if (labels := get_rows("labels", 1)) is not None:
        stored.labels = _to_strings(labels)
    if (up_axes := get_rows("up", 1)) is not None:
        stored.up_axes = _to_strings(up_axes)
    if (scores := get_rows("probabilities" if "probabilities" in arrays else "logits", 2)) is not None:
        stored.classes, stored.scores = _to_strings(arrays.get("classes", np.empty(0))), scores.astype(float)
        if len(stored.classes) != scores.shape[1]:
            raise InputError(f"classes must name the {scores.shape[1]} score columns")
        if "truth" in arrays:  # `write_embeddings` appends columns of zeros for classes that the model lacks
            class_count = len(np.trim_zeros(scores.any(axis=0), "b")) or len(stored.classes)
            stored.classes, stored.scores = stored.classes[:class_count], stored.scores[:, :class_count]
    stored.embeddings, stored.unknown = get_rows("embeddings", 2), get_rows("unknown", 1)
    stored.part_labels = _split_part_labels(arrays, len(stored.names))
    if stored.labels is None and stored.scores is None and stored.part_labels is None:
        raise InputError("beside names, expected labels, probabilities, logits or part_labels")
    return stored


def _split_part_labels(arrays: Mapping[str, np.ndarray], row_count: int) -> list[np.ndarray] | None:
    if (labels := arrays.get("part_labels")) is None:
        return None
    rows = np.split(labels, arrays["part_offsets"][1:-1]) if "part_offsets" in arrays else list(labels)
    if len(rows) != row_count:
        raise InputError(f"part_labels has {len(rows)} rows; expected {row_count}, one for each name")
    return rows


def _to_strings(array: np.ndarray) -> list[str]:
    return [item.decode() if isinstance(item, bytes) else str(item) for item in array.reshape(-1).tolist()]


def _read_table(path: Path, dataset_classes: Sequence[str]) -> StoredPredictions:
    header, rows = _split_table(_read_text(path))
    keys = [normalize_name(title) for title in header]
    if duplicated := [key for key in keys if key and keys.count(key) > 1]:
        raise InputError(f"two columns are named {duplicated[0]!r}")
    label_index = next((keys.index(key) for key in _LABEL_COLUMNS if key in keys), None)
    score_columns = _find_score_columns(header, rows, dataset_classes)
    prediction_indices = list(score_columns) or ([] if label_index is None else [label_index])
    if not prediction_indices:
        raise InputError(
            f"expected a label column, or one score column for each class ({format_names(dataset_classes)}); "
            f"found {format_names(header)}"
        )
    # `fgcore evaluate --csv` also writes rows without a prediction, for failures and verdicts.
    rows = [row for row in rows if any(row[index] for index in prediction_indices)]
    stored = StoredPredictions([row[keys.index("name")] for row in rows])
    if label_index is not None:
        stored.labels = [row[label_index] for row in rows]
    if "unknown" in keys and keys.index("unknown") not in score_columns:
        stored.unknown = np.array([row[keys.index("unknown")].lower() in ("1", "true") for row in rows])
    if score_columns and rows:
        classes = list(score_columns.values())
        scores = np.array([[_parse_number(row[index]) for index in score_columns] for row in rows])
        is_known = np.array([find_name(name, dataset_classes) is not None for name in classes])
        if not is_known.all() and np.allclose(scores[:, is_known].sum(axis=1), 1, rtol=0, atol=1e-3):
            classes, scores = np.array(classes)[is_known].tolist(), scores[:, is_known]
        elif others := np.array(classes)[~is_known].tolist():
            stored.notes.append(f"Read as scores of classes that the data set lacks: {format_names(others)}.")
        stored.classes, stored.scores = classes, scores
    return stored


def _split_table(text: str) -> tuple[list[str], list[list[str]]]:
    """The first row that has a `name` cell, and the non-empty rows below it, padded to its width."""
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        rows = filter(any, ([_unescape_cell(cell) for cell in row] for row in reader))
        for header in islice(rows, _MAX_TITLE_LINES):
            if len(header) > 1 and find_name("name", header):
                body = []
                for row in rows:
                    if any(row[len(header) :]):
                        raise InputError(
                            f"line {reader.line_num} has {len(row)} cells; the header has {len(header)}"
                        )
                    body.append(row + [""] * (len(header) - len(row)))
                return header, body
    raise InputError("expected a header with a name column, and either a label column or score columns")


def _unescape_cell(cell: str) -> str:
    """Undo `escape_spreadsheet_text`, and the same marking of a number as text."""
    return re.sub(r"^'(?=\s*[-=+@\d])", "", cell.strip())


def _find_score_columns(
    header: Sequence[str], rows: Sequence[Sequence[str]], dataset_classes: Sequence[str]
) -> dict[int, str]:
    """Class names by column index: titles such as `p(chair)`, or else plain titles of numeric columns."""
    prefixed = {
        index: match[1] or match[2]
        for index, title in enumerate(header)
        if (match := _SCORE_COLUMN.fullmatch(title)) and not find_name(title, dataset_classes)
    }
    if not dataset_classes or any(find_name(name, dataset_classes) for name in prefixed.values()):
        return prefixed
    if not any(find_name(title, dataset_classes) for title in header):
        return {}
    return {
        index: title
        for index, title in enumerate(header)
        if find_name(title, dataset_classes)
        or (
            normalize_name(title) not in _METADATA_COLUMNS
            and any(not np.isnan(_parse_number(row[index])) for row in rows[:100])
        )
    }


def _parse_number(cell: str) -> float:
    """Accepts a decimal comma and a percent sign. Anything else that is no number becomes NaN."""
    try:
        number = float(cell.removesuffix("%").replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan
    return number / 100 if cell.endswith("%") else number
