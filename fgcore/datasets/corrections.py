"""Verdicts and part edits matched to the samples of a data set, and their import and export."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fgcore.datasets.corrections_file import CorrectionRecords, read_edit_files, read_records, write_records
from fgcore.datasets.dataset import Dataset, Sample
from fgcore.datasets.identity import SampleId, SampleIndex, get_location, identify_sample
from fgcore.datasets.part_edits import PartEdit
from fgcore.datasets.verdicts import Verdict, get_verdicts_path
from fgcore.errors import InputError
from fgcore.names import find_name


@dataclass(frozen=True)
class Corrections:
    """A user's verdicts and part edits, by sample name."""

    verdicts: dict[str, Verdict] = field(default_factory=dict)
    part_edits: dict[str, PartEdit] = field(default_factory=dict)
    unmatched_count: int = 0  # records that are not applied because their file is missing or has changed

    def __bool__(self) -> bool:
        return bool(self.verdicts or self.part_edits)


def read_corrections(path: Path, dataset: Dataset) -> Corrections:
    """Read an exported file or a file of the store, with its part edits.

    Raises InputError if the file belongs to another data set.
    """
    records = read_records(path)
    records.part_edits |= read_edit_files(path)
    index = SampleIndex(dataset)
    if not records.verdicts and not records.part_edits and records.unbound_verdicts:
        _bind_version_1_file(path, records, dataset)
    sample_ids = records.verdicts.keys() | records.part_edits.keys()
    located = {sample_id.location for sample_id in sample_ids} & index.by_location.keys()
    matched = {sample_id.location for sample_id in sample_ids if index.find_sample(sample_id)}
    # The store's file for this root is not foreign, however many of its samples have changed.
    is_foreign = not matched or len(located - matched) > len(matched)
    if sample_ids and is_foreign and records.root != str(dataset.root.resolve()):
        raise InputError(
            f"{path}: these verdicts belong to another data set: {len(matched):,} of their "
            f"{len(sample_ids):,} samples are in {dataset.root} with the same relative path and content"
        )
    return match_records(records, index)


def write_corrections(path: Path, dataset: Dataset, corrections: Corrections) -> None:
    """Export `corrections` as one self-contained file without absolute paths."""

    def identify_keys[Value](values: Mapping[str, Value]) -> dict[SampleId, Value]:
        return {identify_sample(dataset, dataset.by_name[name]): values[name] for name in sorted(values)}

    records = CorrectionRecords(identify_keys(corrections.verdicts), identify_keys(corrections.part_edits))
    write_records(path, records)


def match_records(records: CorrectionRecords, index: SampleIndex) -> Corrections:
    """Return the records whose sample has the stored relative path and content."""

    def match_keys[Value](values: Mapping[SampleId, Value]) -> dict[str, Value]:
        return {sample.name: value for key, value in values.items() if (sample := index.find_sample(key))}

    verdicts, part_edits = match_keys(records.verdicts), match_keys(records.part_edits)
    record_count = len(records.verdicts) + len(records.part_edits) + len(records.unbound_verdicts)
    return Corrections(verdicts, part_edits, record_count - len(verdicts) - len(part_edits))


def bind_verdicts(records: CorrectionRecords, dataset: Dataset, saved_time: float) -> bool:
    """Move version 1 verdicts whose name means one sample to `records.verdicts`; return whether any moved.

    A version 1 name is a file's stem, or its relative path while two files shared the stem. If several
    files have the stem now, those created after `saved_time` (seconds since the epoch) are ruled out.
    """
    if not records.unbound_verdicts:
        return False
    samples_by_alias: dict[str, list[Sample]] = defaultdict(list)
    for sample in dataset.samples:
        for alias in {sample.name, sample.path.stem, get_location(dataset, sample)[0]}:
            samples_by_alias[alias].append(sample)
    unbound_count = len(records.unbound_verdicts)
    for name in list(records.unbound_verdicts):
        samples = [dataset.by_name[name]] if name in dataset.by_name else samples_by_alias[name]
        with suppress(OSError):
            if len(samples) > 1:
                samples = [sample for sample in samples if sample.path.stat().st_ctime <= saved_time]
            if len(samples) == 1:
                sample_id = identify_sample(dataset, samples[0])
                records.verdicts.setdefault(sample_id, records.unbound_verdicts.pop(name))
    return len(records.unbound_verdicts) < unbound_count


def _bind_version_1_file(path: Path, records: CorrectionRecords, dataset: Dataset) -> None:
    """Version 1 stores no digests, so a foreign file can be told only by its sample and class names."""
    named_verdicts = dict(records.unbound_verdicts)
    bind_verdicts(records, dataset, path.stat().st_mtime)
    store_path = get_verdicts_path(dataset.root)
    stored = read_records(store_path) if store_path.exists() else CorrectionRecords()
    if path.resolve() == store_path.resolve():
        return
    if len(records.unbound_verdicts) > len(records.verdicts):
        raise InputError(
            f"{path}: these verdicts belong to another data set: {len(records.verdicts):,} of their "
            f"{len(named_verdicts):,} sample names are in {dataset.root}"
        )
    stored_verdicts = (*stored.verdicts.values(), *stored.unbound_verdicts.values())
    known_labels = {*dataset.classes, *(verdict.corrected_label or "" for verdict in stored_verdicts)}
    for label in filter(None, (verdict.corrected_label for verdict in records.verdicts.values())):
        if dataset.classes and find_name(label, known_labels) is None:
            raise InputError(
                f"{path}: these version 1 verdicts seem to belong to another data set: {dataset.root} has no "
                f"class {label!r}. Export them again from the viewer, with their data set open"
            )
