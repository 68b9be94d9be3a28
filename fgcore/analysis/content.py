"""Hashing a sample's content, and reading many samples on threads."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from fgcore.analysis.results import Failure
from fgcore.datasets import Dataset, Sample
from fgcore.datasets.description import DESCRIPTION_FILE
from fgcore.errors import InputError

DEFAULT_READER_COUNT = min(os.cpu_count() or 1, 8)
_READ_AHEAD = 64


def compute_content_key(dataset: Dataset, sample: Sample) -> str:
    """A hash that changes whenever the sample's shape or part labels do. Names and dates do not count."""
    digest = hashlib.sha256(ascii((dataset.kind, sample.path.suffix.lower())).encode())
    digest.update(dataset.get_edit_digest(sample))
    if sample.row is not None or sample.path.suffix.lower() == ".gltf" or sample.path.is_dir():
        # The file holds other shapes too, or the shape is stored in several files.
        shape = dataset.load(sample)
        for array in (shape.points, shape.faces, shape.labels, shape.normals):
            digest.update(hashlib.sha256(b"" if array is None else np.ascontiguousarray(array).data).digest())
        return digest.hexdigest()
    for path in filter(None, (sample.path, dataset.get_label_path(sample))):
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def read_description_bytes(dataset: Dataset) -> bytes:
    """The content of the file that maps label values to parts; empty if the data set has none."""
    path = dataset.root / DESCRIPTION_FILE
    return path.read_bytes() if path.is_file() else b""


def read_each[Value](
    samples: Iterable[Sample], read: Callable[[Sample], Value], readers: int = DEFAULT_READER_COUNT
) -> Generator[Value | Failure]:
    """Yield `read(sample)`, or a Failure if it raises, for each sample in order. Threads read ahead."""

    def try_read(sample: Sample) -> Value | Failure:
        try:
            return read(sample)
        except InputError as error:
            return Failure(sample, str(error))
        except OSError as error:
            return Failure(sample, f"{sample.path}: {error.strerror or error}")
        except Exception as error:  # one file must not end the batch
            return Failure(sample, f"{sample.path}: {type(error).__name__}: {error}")

    pool = ThreadPoolExecutor(readers, "fgcore reader")
    pending: deque[Future[Value | Failure]] = deque()
    try:
        for sample in samples:
            pending.append(pool.submit(try_read, sample))
            if len(pending) > _READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
