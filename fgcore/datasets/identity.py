"""The identity of a sample in stored work: its relative path and the digest of its file."""

import hashlib
import os
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fgcore.datasets.dataset import Dataset, Sample

type Location = tuple[str, int | None]  # POSIX path relative to the data set's root, and `Sample.row`


@dataclass(frozen=True, slots=True)
class SampleId:
    location: Location
    sha256: str  # of the whole file


def get_location(dataset: Dataset, sample: Sample) -> Location:
    """Return the sample's location, in NFC because file systems differ in how they store accents."""
    path = str(sample.path).removeprefix(os.path.join(dataset.root, ""))  # noqa: PTH118  # adds the separator
    return unicodedata.normalize("NFC", path.replace(os.sep, "/")), sample.row


def identify_sample(dataset: Dataset, sample: Sample) -> SampleId:
    """Return the sample's identity, or raise OSError if its file cannot be read."""
    return SampleId(get_location(dataset, sample), compute_file_digest(sample.path))


def compute_file_digest(path: Path) -> str:
    """Return the file's SHA-256. It is read again only if its size or timestamps have changed."""
    status = path.stat()
    return _hash_file(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=1 << 16)
def _hash_file(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class SampleIndex:
    """Finds the samples of a data set by stored identity."""

    def __init__(self, dataset: Dataset) -> None:
        self.by_location = {get_location(dataset, sample): sample for sample in dataset.samples}

    def find_sample(self, sample_id: SampleId) -> Sample | None:
        """Return the sample at `sample_id.location` if its file still has the stored digest."""
        sample = self.by_location.get(sample_id.location)
        try:
            return sample if sample and compute_file_digest(sample.path) == sample_id.sha256 else None
        except OSError:
            return None
