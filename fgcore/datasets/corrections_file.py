"""The reader and writer of verdicts files, versions 1 and 2.

Part edits are embedded in an exported file. The store keeps them in a directory beside its file instead,
one file for each sample, so that a brush stroke rewrites only that sample's labels.
"""

import base64
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fgcore.datasets.identity import SampleId
from fgcore.datasets.part_edits import PartEdit
from fgcore.datasets.verdicts import Verdict
from fgcore.errors import InputError
from fgcore.system.atomic_write import atomic_path

FORMAT = "fgviewer-verdicts"
VERSION = 2


@dataclass
class CorrectionRecords:
    """The contents of a verdicts file, whether or not its samples still exist."""

    verdicts: dict[SampleId, Verdict] = field(default_factory=dict)
    part_edits: dict[SampleId, PartEdit] = field(default_factory=dict)
    unbound_verdicts: dict[str, Verdict] = field(default_factory=dict)  # from version 1, by sample name
    root: str | None = None  # of the data set; only in the store's files


def read_records(path: Path) -> CorrectionRecords:
    """Read a verdicts file, without the part edits in the directory beside it."""
    with _translate_errors(path):
        document = json.loads(path.read_bytes())
        if document["format"] != FORMAT:
            raise InputError(f"format is {document['format']!r}; expected {FORMAT!r}")
        if document["version"] > VERSION:
            raise InputError(f"version {document['version']} needs a newer fgviewer")
        if document["version"] == 1:
            return CorrectionRecords(unbound_verdicts=_decode_named_verdicts(document["verdicts"]))
        return CorrectionRecords(
            {_decode_id(record): _decode_verdict(record) for record in document["verdicts"]},
            {_decode_id(record): _decode_part_edit(record) for record in document["part_edits"]},
            _decode_named_verdicts(document["unbound_verdicts"]),
            document.get("root"),
        )


def write_records(path: Path, records: CorrectionRecords) -> None:
    """Replace `path` atomically with a version 2 file."""
    document = {
        "format": FORMAT,
        "version": VERSION,
        "root": records.root,
        "verdicts": [_encode_id(key) | _encode_verdict(value) for key, value in records.verdicts.items()],
        "part_edits": [_encode_part_edit(key, edit) for key, edit in records.part_edits.items()],
        "unbound_verdicts": {name: _encode_verdict(item) for name, item in records.unbound_verdicts.items()},
    }
    with atomic_path(path) as temporary_path:
        temporary_path.write_text(json.dumps(document, indent=1))


def get_edits_directory(verdicts_path: Path) -> Path:
    return verdicts_path.with_suffix(".parts")


def get_edit_path(verdicts_path: Path, sample_id: SampleId) -> Path:
    digest = hashlib.sha256(json.dumps(_encode_id(sample_id)).encode()).hexdigest()
    return get_edits_directory(verdicts_path) / f"{digest[:32]}.json"


def read_edit_files(verdicts_path: Path, max_count: int | None = None) -> dict[SampleId, PartEdit]:
    """Read the part edits in the directory beside `verdicts_path`."""
    paths = sorted(get_edits_directory(verdicts_path).glob("[!.]*.json"))[:max_count]
    return dict(filter(None, map(read_edit_file, paths)))


def read_edit_file(path: Path) -> tuple[SampleId, PartEdit] | None:
    """Read one part edit, or return None if `path` does not exist."""
    with _translate_errors(path):
        try:
            record = json.loads(path.read_bytes())
        except FileNotFoundError:
            return None
        return _decode_id(record), _decode_part_edit(record)


def write_edit_file(verdicts_path: Path, sample_id: SampleId, edit: PartEdit) -> None:
    """Replace the sample's file in the directory beside `verdicts_path` atomically."""
    get_edits_directory(verdicts_path).mkdir(exist_ok=True)
    with atomic_path(get_edit_path(verdicts_path, sample_id)) as temporary_path:
        temporary_path.write_text(json.dumps(_encode_part_edit(sample_id, edit)))


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: cannot be read as verdicts: {error}") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"key {error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path}: not a verdicts file (the JSON that the viewer exports): {cause}"
        ) from error


def _encode_id(sample_id: SampleId) -> dict[str, Any]:
    path, row = sample_id.location
    return {"path": path, "row": row, "sha256": sample_id.sha256}


def _decode_id(record: dict[str, Any]) -> SampleId:
    if not isinstance(record["path"], str):
        raise InputError(f"path must be a string, not {record['path']!r}")
    return SampleId((record["path"], record["row"]), record["sha256"])


def _encode_verdict(verdict: Verdict) -> dict[str, Any]:
    return {"kind": verdict.kind, "note": verdict.note, "corrected_label": verdict.corrected_label}


def _decode_verdict(record: dict[str, Any]) -> Verdict:
    return Verdict(record["kind"], record.get("note", ""), record.get("corrected_label"))


def _decode_named_verdicts(records: dict[str, Any]) -> dict[str, Verdict]:
    return {name: _decode_verdict(record) for name, record in records.items()}


def _encode_part_edit(sample_id: SampleId, edit: PartEdit) -> dict[str, Any]:
    labels = base64.b64encode(edit.packed_labels).decode()
    return _encode_id(sample_id) | {"category": edit.category, "parts": edit.part_names, "labels": labels}


def _decode_part_edit(record: dict[str, Any]) -> PartEdit:
    labels = base64.b64decode(record["labels"], validate=True)
    return PartEdit(record["category"], tuple(record["parts"]), labels)
