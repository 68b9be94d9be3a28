"""The verdicts and part edits of a data set, saved in the user's data directory."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from fgcore.datasets.corrections import Corrections, bind_verdicts, match_records, read_corrections
from fgcore.datasets.corrections_file import (
    CorrectionRecords,
    get_edit_path,
    get_edits_directory,
    read_edit_file,
    read_edit_files,
    read_records,
    write_edit_file,
    write_records,
)
from fgcore.datasets.dataset import Dataset, Sample
from fgcore.datasets.identity import SampleId, SampleIndex, compute_file_digest, identify_sample
from fgcore.datasets.part_edits import PartEdit
from fgcore.datasets.verdicts import Verdict, get_verdicts_path
from fgcore.errors import InputError

LOCK_TIMEOUT_SECONDS = 30
_MAX_PROBED_EDITS = 32


class CorrectionStore:
    """Safe to use from several threads and processes. A file that cannot be read is never replaced.

    Records of samples that are missing or have changed stay in the store, and apply again when the file does.
    """

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.path = get_verdicts_path(dataset.root)

    @classmethod
    def for_file(cls, path: Path) -> CorrectionStore:
        """Return the store of the file's directory, with the file as its one sample, named `path.name`."""
        directory = path.parent.resolve()
        return cls(Dataset(directory, (Sample(path.name, directory / path.name, "", ""),)))

    def read(self) -> Corrections:
        """Return the stored corrections whose samples have the same relative path and content."""
        if not self._ensure_located():
            return Corrections()
        corrections = self._read_matching()
        # If nothing matches, another data set may have been moved to this path.
        if not corrections and corrections.unmatched_count and self._transfer_previous_store():
            return self._read_matching()
        return corrections

    def save_verdicts(self, changes: Mapping[str, Verdict | None]) -> dict[str, Verdict | None]:
        """Store verdicts by sample name in one write (None removes one), and return the previous values."""
        sample_ids = {name: self._identify_sample(name) for name in changes}
        self._ensure_located()
        with self._lock_store():
            records = CorrectionRecords()
            if self.path.exists():
                records = read_records(self.path)
                bind_verdicts(records, self.dataset, self.path.stat().st_mtime)
            previous = {name: records.verdicts.pop(sample_id, None) for name, sample_id in sample_ids.items()}
            records.verdicts |= {sample_ids[name]: verdict for name, verdict in changes.items() if verdict}
            self._write_records(records)
        return previous

    def read_part_edit(self, name: str) -> PartEdit | None:
        """Return the part edit of the sample `name`, if it has one for its file's current content."""
        if not self._ensure_located():
            return None
        record = read_edit_file(get_edit_path(self.path, self._identify_sample(name)))
        return None if record is None else record[1]

    def save_part_edit(self, name: str, edit: PartEdit | None) -> None:
        """Replace the part edit of the sample `name` atomically; None restores the labels of its files."""
        sample_id = self._identify_sample(name)
        if not self._ensure_located():
            self.save_verdicts({})  # creates `self.path`, through which the edits are found
        if edit is None:
            get_edit_path(self.path, sample_id).unlink(missing_ok=True)
        else:
            write_edit_file(self.path, sample_id, edit)

    def import_file(self, path: Path) -> Corrections:
        """Merge a verdicts file into the store and return what it held. A foreign file raises InputError."""
        corrections = read_corrections(path, self.dataset)
        self.save_verdicts(corrections.verdicts)
        for name, edit in corrections.part_edits.items():
            self.save_part_edit(name, edit)
        return corrections

    @cached_property
    def _index(self) -> SampleIndex:
        return SampleIndex(self.dataset)

    def _read_matching(self) -> Corrections:
        records = read_records(self.path)
        if bind_verdicts(records, self.dataset, self.path.stat().st_mtime):
            with suppress(OSError):  # a read-only store is migrated in memory on each read
                self.save_verdicts({})
        records.part_edits = read_edit_files(self.path)
        return match_records(records, self._index)

    def _identify_sample(self, name: str) -> SampleId:
        if name not in self.dataset.by_name:
            raise InputError(f"{self.dataset.root}: no sample is named {name!r}")
        return identify_sample(self.dataset, self.dataset.by_name[name])

    def _write_records(self, records: CorrectionRecords) -> None:
        records.root = str(self.dataset.root.resolve())
        write_records(self.path, records)

    @contextmanager
    def _lock_store(self) -> Iterator[None]:
        from filelock import FileLock  # imports asyncio, which start-up does not need

        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.parent / ".lock", timeout=LOCK_TIMEOUT_SECONDS):
            yield

    def _ensure_located(self) -> bool:
        """Return whether `self.path` exists, after transferring the store of a moved or copied directory."""
        return self.path.exists() or self._transfer_previous_store()

    @cached_property
    def _previous_path(self) -> Path | None:
        """The latest store of another root, at least half of whose samples are under this one."""
        save_times = {}
        for path in set(self.path.parent.glob("[!.]*.json")) - {self.path}:
            with suppress(InputError, OSError):  # reported when its own data set is opened
                edited_ids = read_edit_files(path, _MAX_PROBED_EDITS).keys()
                if self._matches_majority(read_records(path).verdicts.keys() | edited_ids):
                    saved_paths = filter(Path.exists, (path, get_edits_directory(path)))
                    save_times[path] = max(saved_path.stat().st_mtime_ns for saved_path in saved_paths)
        return max(save_times, key=save_times.__getitem__, default=None)

    def _matches_majority(self, sample_ids: set[SampleId]) -> bool:
        # By path on disk and not by sample, because `for_file` lists one file of its directory.
        matched = set()
        for sample_id in sample_ids:
            path = self.dataset.root / sample_id.location[0]
            if self._index.find_sample(sample_id) or (
                path.is_file() and compute_file_digest(path) == sample_id.sha256
            ):
                matched.add(sample_id.location)
        return bool(matched) and 2 * len(matched) >= len({sample_id.location for sample_id in sample_ids})

    def _transfer_previous_store(self) -> bool:
        """Merge the previous store into this one, whose records win; return whether there was one."""
        if (source_path := self._previous_path) is None:
            return False
        with self._lock_store():
            if not source_path.exists():  # another process has transferred it
                return self.path.exists()
            source = read_records(source_path)
            for sample_id, edit in read_edit_files(source_path).items():
                if not get_edit_path(self.path, sample_id).exists():
                    write_edit_file(self.path, sample_id, edit)
            records = read_records(self.path) if self.path.exists() else CorrectionRecords()
            records.verdicts = source.verdicts | records.verdicts
            records.unbound_verdicts = source.unbound_verdicts | records.unbound_verdicts
            self._write_records(records)
            # A stale store at the old root would be used if the directory were moved back.
            if source.root is not None and not Path(source.root).exists():
                source_path.unlink()
                shutil.rmtree(get_edits_directory(source_path), ignore_errors=True)
        return True
