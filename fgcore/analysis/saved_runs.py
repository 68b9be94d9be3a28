"""Evaluations kept in the user's data directory.

A run is `<id>.json`, its description, and `<id>.npz`, its arrays with one row for each sample.
"""

import hashlib
import json
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from fgcore.analysis.results import Evaluation, SampleResult
from fgcore.datasets import Dataset
from fgcore.datasets.identity import SampleId, SampleIndex, identify_sample
from fgcore.errors import InputError
from fgcore.settings import Settings
from fgcore.system.atomic_write import atomic_path
from fgcore.system.user_directories import get_data_directory

FORMAT = "fgviewer-run"
VERSION = 1
MAX_UNNAMED_RUNS = 20  # for each data set; named runs are never removed automatically
_PROBE_COUNT = 5
_FORMAT_ERRORS = (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class SavedRun:
    """The description of a stored evaluation."""

    run_id: str
    name: str  # empty until the user names it
    saved_at: datetime
    root: str  # the data set's directory when the run was saved
    probes: tuple[SampleId, ...]  # a few samples, by which a moved or copied data set is recognized
    split: str
    model: str  # display name
    model_reference: str  # what loads the model again; empty for a predictions file
    model_fingerprint: str
    settings: Settings | None
    uses_grid: bool
    metric: str  # "accuracy" or "instance mIoU"
    score: float  # against the original labels
    sample_count: int


class RunStore:
    """The saved runs of one data set. Methods raise InputError or OSError."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.directory = get_data_directory() / "runs"
        self._root = str(dataset.root.resolve())

    def list_runs(self) -> list[SavedRun]:
        """Return the runs on this data set, oldest first. Files that cannot be read are left out."""
        index, runs = SampleIndex(self.dataset), []
        for path in self.directory.glob("[!.]*.json"):
            with suppress(InputError, OSError):
                run = _read_description(path)
                if run.root == self._root or 2 * sum(
                    index.find_sample(probe) is not None for probe in run.probes
                ) > len(run.probes):
                    runs.append(run)
        return sorted(runs, key=lambda run: run.saved_at)

    def save_run(
        self,
        evaluation: Evaluation,
        split: str,
        name: str = "",
        model_reference: str = "",
        model_fingerprint: str = "",
    ) -> SavedRun:
        """Store an evaluation with at least one outcome. A repeat of a stored run keeps that run's name."""
        sample_ids = [identify_sample(self.dataset, outcome.sample) for outcome in evaluation.outcomes]
        arrays = _encode_arrays(evaluation, sample_ids)
        settings = evaluation.settings and evaluation.settings.to_record()
        digest = hashlib.sha256(
            ascii((evaluation.model, model_reference, model_fingerprint, settings)).encode()
        )
        for key in ("paths", "rows", "digests", "truths", "labels", "part_confusions"):
            digest.update(arrays[key].tobytes())
        run_id = digest.hexdigest()[:20]
        with suppress(InputError, OSError):
            name = name or _read_description(self._get_path(run_id, ".json")).name
        run = SavedRun(
            run_id=run_id,
            name=name,
            saved_at=datetime.now(UTC),
            root=self._root,
            probes=tuple(sample_ids[:: max(len(sample_ids) // _PROBE_COUNT, 1)][:_PROBE_COUNT]),
            split=split,
            model=evaluation.model,
            model_reference=model_reference,
            model_fingerprint=model_fingerprint,
            settings=evaluation.settings,
            uses_grid=evaluation.uses_grid,
            metric="accuracy" if evaluation.instance_miou is None else "instance mIoU",
            score=evaluation.score,
            sample_count=len(sample_ids),
        )
        self.directory.mkdir(parents=True, exist_ok=True)
        with atomic_path(self._get_path(run_id, ".npz")) as temporary_path:
            np.savez_compressed(temporary_path, allow_pickle=False, **arrays)
        _write_description(self._get_path(run_id, ".json"), run)  # last, so that a listed run is complete
        unnamed_runs = [other for other in self.list_runs() if not other.name and other.root == self._root]
        for expired_run in unnamed_runs[:-MAX_UNNAMED_RUNS]:
            self.delete_run(expired_run)
        return run

    def rename_run(self, run: SavedRun, name: str) -> None:
        _write_description(self._get_path(run.run_id, ".json"), replace(run, name=name))

    def delete_run(self, run: SavedRun) -> None:
        for suffix in (".json", ".npz"):
            self._get_path(run.run_id, suffix).unlink(missing_ok=True)

    def read_evaluation(self, run: SavedRun) -> Evaluation:
        """Return the evaluation, without samples whose file is missing or has changed; a note counts them."""
        path = self._get_path(run.run_id, ".npz")
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                return _decode_arrays(dict(archive), run, SampleIndex(self.dataset))
        except _FORMAT_ERRORS as error:
            raise InputError(f"{path}: the saved run is corrupt: {error}") from error

    def _get_path(self, run_id: str, suffix: str) -> Path:
        return self.directory / f"{run_id}{suffix}"


def _write_description(path: Path, run: SavedRun) -> None:
    record = {
        "format": FORMAT,
        "version": VERSION,
        "name": run.name,
        "saved_at": run.saved_at.isoformat(),
        "root": run.root,
        "probes": [[*probe.location, probe.sha256] for probe in run.probes],
        "split": run.split,
        "model": run.model,
        "model_reference": run.model_reference,
        "model_fingerprint": run.model_fingerprint,
        "settings": run.settings and run.settings.to_record(),
        "uses_grid": run.uses_grid,
        "metric": run.metric,
        "score": run.score,
        "sample_count": run.sample_count,
    }
    with atomic_path(path) as temporary_path:
        temporary_path.write_text(json.dumps(record, indent=1, allow_nan=False), encoding="utf-8")


def _read_description(path: Path) -> SavedRun:
    try:
        record = json.loads(path.read_bytes())
        if (record["format"], record["version"]) != (FORMAT, VERSION):
            raise ValueError(f"format {record['format']!r} version {record['version']!r} is not supported")
        return SavedRun(
            run_id=path.stem,
            name=str(record["name"]),
            saved_at=datetime.fromisoformat(record["saved_at"]).astimezone(UTC),
            root=str(record["root"]),
            probes=tuple(SampleId((str(file), row), str(digest)) for file, row, digest in record["probes"]),
            split=str(record["split"]),
            model=str(record["model"]),
            model_reference=str(record["model_reference"]),
            model_fingerprint=str(record["model_fingerprint"]),
            settings=_decode_settings(record["settings"]),
            uses_grid=bool(record["uses_grid"]),
            metric=str(record["metric"]),
            score=float(record["score"]),
            sample_count=int(record["sample_count"]),
        )
    except _FORMAT_ERRORS as error:
        raise InputError(f"{path}: not a saved run: {error}") from error


def _decode_settings(record: dict[str, Any] | None) -> Settings | None:
    if record is None:
        return None
    return Settings(
        grid=record["grid"],
        k=record["k"],
        points=record["points"],
        seed=record["seed"],
        up=record["up"],
        sampler=record["sampler"],
        heading=record["heading"],
        keep_strays=record["keep_strays"],
        level=record["level"] and tuple(record["level"]),
    )


def _encode_arrays(evaluation: Evaluation, sample_ids: list[SampleId]) -> dict[str, np.ndarray]:
    outcomes = evaluation.outcomes
    header = {
        "classes": evaluation.model_classes,
        "parts": {category: list(names) for category, names in evaluation.parts.items()},
        "has_labels": evaluation.has_labels,
        "has_scores": evaluation.has_scores,
    }
    confusions, confusion_sizes = _concatenate([outcome.part_confusion for outcome in outcomes], np.int64)
    part_labels, part_label_sizes = _concatenate([outcome.part_labels for outcome in outcomes], np.int16)
    rows = [sample_id.location[1] for sample_id in sample_ids]
    return {
        "header": np.array(json.dumps(header)),
        "paths": np.array([sample_id.location[0] for sample_id in sample_ids], str),
        "rows": np.array([-1 if row is None else row for row in rows], np.int64),
        "digests": np.array([sample_id.sha256 for sample_id in sample_ids], "S64"),
        "truths": np.array([outcome.truth for outcome in outcomes], str),
        "labels": np.array([outcome.label for outcome in outcomes], str),
        "unknown": np.array([outcome.unknown for outcome in outcomes], bool),
        "up": np.array([outcome.up for outcome in outcomes], str),
        "probabilities": np.array([outcome.probabilities for outcome in outcomes], np.float64),
        "embeddings": evaluation.embeddings,
        "part_confusions": confusions,
        "part_confusion_sizes": confusion_sizes,
        "part_labels": part_labels,
        "part_label_sizes": part_label_sizes,
    }


def _decode_arrays(arrays: dict[str, np.ndarray], run: SavedRun, index: SampleIndex) -> Evaluation:
    header = json.loads(str(arrays["header"]))
    confusions = _split(arrays["part_confusions"], arrays["part_confusion_sizes"])
    part_labels = _split(arrays["part_labels"], arrays["part_label_sizes"])
    outcomes = []
    for position, row in enumerate(arrays["rows"].tolist()):
        location = (str(arrays["paths"][position]), None if row < 0 else row)
        if (sample := index.find_sample(SampleId(location, arrays["digests"][position].decode()))) is None:
            continue
        truth, confusion = str(arrays["truths"][position]), confusions[position]
        outcomes.append(
            SampleResult(
                sample=sample,
                truth=truth,
                label=str(arrays["labels"][position]),
                probabilities=arrays["probabilities"][position],
                embedding=arrays["embeddings"][position],
                up=str(arrays["up"][position]),
                part_confusion=None
                if confusion is None
                else confusion.reshape(len(header["parts"][truth]), -1),
                unknown=bool(arrays["unknown"][position]),
                part_labels=part_labels[position],
            )
        )
    missing_count = len(arrays["rows"]) - len(outcomes)
    note = (
        f"{missing_count:,} of the saved run's {len(arrays['rows']):,} samples are missing or have changed."
    )
    return Evaluation(
        model=run.model,
        model_classes=tuple(header["classes"]),
        settings=run.settings,
        parts={category: tuple(names) for category, names in header["parts"].items()},
        outcomes=tuple(outcomes),
        failures=(),
        total=len(outcomes),
        uses_grid=run.uses_grid,
        has_labels=header["has_labels"],
        has_scores=header["has_scores"],
        notes=(note,) if missing_count else (),
    )


def _concatenate(arrays: list[np.ndarray | None], dtype: type) -> tuple[np.ndarray, np.ndarray]:
    """Return the flattened arrays end to end, and the size of each; 0 stands for None."""
    flattened: list[np.ndarray] = [
        np.zeros(0, dtype) if array is None else array.astype(dtype).ravel() for array in arrays
    ]
    return np.concatenate(flattened), np.array([len(array) for array in flattened], np.int64)


def _split(values: np.ndarray, sizes: np.ndarray) -> list[np.ndarray | None]:
    return [array if len(array) else None for array in np.split(values, np.cumsum(sizes)[:-1])]
