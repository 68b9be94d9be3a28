import os

import numpy as np
import pytest

from fgcore import InputError, load


@pytest.fixture
def cloud():
    return np.random.default_rng(0).uniform(-20, 20, (40, 3)).round(4)


@pytest.fixture
def load_content(tmp_path):
    def write_and_load(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load(path)

    return write_and_load


@pytest.fixture
def assert_rejected(load_content):
    def check_rejection(name, content, cause):
        with pytest.raises(InputError, match=cause) as error:
            load_content(name, content)
        assert name in str(error.value)

    return check_rejection


INSERTIONS = [
    b"-1",
    b"0",
    b"9" * 10,
    b"9" * 30,
    b"nan",
    b"1e999",
    b"\xff" * 4,
    b"\0",
    *b'\n " # , ; / . \\'.split(b" "),
]


def mutate_bytes(content, rng):
    data = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        offset = rng.integers(len(data) + 1)
        match rng.integers(5):
            case 0:
                del data[offset:]
            case 1:
                del data[offset : offset + rng.integers(1, 12)]
            case 2:
                data[offset : offset + 1] = rng.bytes(1)
            case kind:
                insertion = INSERTIONS[rng.integers(len(INSERTIONS))]
                data[offset : offset + (len(insertion) if kind == 3 else 0)] = insertion
    return bytes(data)


@pytest.fixture
def run_fuzzer(load_content):
    """Mutated copies of a file must raise InputError or yield a valid shape. FUZZ_RUNS sets their count."""

    def check_mutations(name, content, run_count=300):
        content = content.encode() if isinstance(content, str) else content
        rng, rejection_count = np.random.default_rng(0), 0
        for _ in range(int(os.environ.get("FUZZ_RUNS", run_count))):
            try:
                shape = load_content(name, mutate_bytes(content, rng))
            except InputError:
                rejection_count += 1
                continue
            assert len(shape.points) > 1 and np.isfinite(shape.points).all()
            assert shape.faces is None or 0 <= shape.faces.min() <= shape.faces.max() < len(shape.points)
            for values in (shape.colors, shape.normals, shape.labels):
                assert values is None or len(values) == len(shape.points)
        assert rejection_count

    return check_mutations
