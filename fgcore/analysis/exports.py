"""An evaluation as files for other programs: a CSV of predictions and verdicts, and the embeddings."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fgcore.analysis.results import UNLABELED, Evaluation
from fgcore.datasets import Dataset, Sample
from fgcore.datasets.verdicts import Verdict
from fgcore.export.spreadsheet import escape_spreadsheet_text
from fgcore.system.atomic_write import atomic_path


def write_csv(path: Path, dataset: Dataset, evaluation: Evaluation, verdicts: Mapping[str, Verdict]) -> None:
    """One row for each sample; then the unreadable ones, and those of other splits that have a verdict."""
    columns = ["name", "split", "truth", "label", "correct", "confidence"]
    columns += ["iou"] * bool(evaluation.parts) + ["verdict", "corrected_label", "note", "error", "path"]
    columns += [f"p({name})" for name in evaluation.model_classes] * (
        evaluation.has_scores and evaluation.has_labels
    )
    columns += ["unknown"]

    def describe_sample(sample: Sample) -> dict[str, object]:
        row: dict[str, object] = {"name": sample.name, "split": sample.split, "path": str(sample.path)}
        if verdict := verdicts.get(sample.name):
            row |= {"verdict": verdict.kind, "corrected_label": verdict.corrected_label, "note": verdict.note}
        return row

    rows = [
        describe_sample(outcome.sample)
        | {"truth": outcome.truth, "label": outcome.label}
        | {"correct": None if outcome.truth == UNLABELED else int(outcome.correct)}
        | {
            "confidence": outcome.confidence if evaluation.has_scores else None,
            "iou": outcome.iou,
            "unknown": int(outcome.unknown),
        }
        | {
            f"p({c})": p
            for c, p in zip(evaluation.model_classes, outcome.probabilities.tolist(), strict=True)
        }
        for outcome in evaluation.outcomes
    ]
    rows += [
        describe_sample(f.sample) | {"truth": f.sample.truth, "error": f.error} for f in evaluation.failures
    ]
    other_names = verdicts.keys() - {row["name"] for row in rows}
    rows += [
        describe_sample(sample) | {"truth": sample.truth}
        for sample in dataset.samples
        if sample.name in other_names
    ]
    # Excel reads a file as UTF-8 only if it starts with the byte order mark.
    with (
        atomic_path(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_format_cell(row.get(column)) for column in columns] for row in rows)


def _format_cell(value: object) -> object:
    if isinstance(value, str):
        return escape_spreadsheet_text(value)
    return f"{value:.6f}" if isinstance(value, float) else value


def write_embeddings(path: Path, evaluation: Evaluation) -> None:
    """Write an `.npz` file that loads without pickle, and that `load_predictions` reads.

    Sample i has the part labels `part_labels[part_offsets[i]:part_offsets[i + 1]]`. Every other array but
    `classes` has one row for each sample.
    """
    outcomes = evaluation.outcomes
    arrays: dict[str, Any] = {
        "embeddings": evaluation.embeddings,
        "classes": np.array(evaluation.classes, str),
        "names": np.array([outcome.sample.name for outcome in outcomes], str),
        "truth": np.array([outcome.truth for outcome in outcomes], str),
        "up": np.array([outcome.up for outcome in outcomes], str),
        "unknown": np.array([outcome.unknown for outcome in outcomes], bool),
    }
    if evaluation.has_labels:
        arrays["labels"] = np.array([outcome.label for outcome in outcomes], str)
    if evaluation.has_labels and evaluation.has_scores:
        arrays["probabilities"] = evaluation.probabilities.astype(np.float32)
    if evaluation.parts:
        labels = [np.empty(0, np.int16) if o.part_labels is None else o.part_labels for o in outcomes]
        arrays |= {"part_labels": np.concatenate(labels), "part_offsets": np.cumsum([0, *map(len, labels)])}
    with atomic_path(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, **arrays)
