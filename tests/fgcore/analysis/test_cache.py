import sqlite3
from contextlib import closing

import numpy as np

from fgcore.analysis.cache import DiskCache, get_cache_directory, make_cache_key

KEY = make_cache_key("test")


def test_arrays_are_read_by_another_instance(cache):
    table = np.arange(6.0).reshape(2, 3).T
    cache.put(KEY, {"table": table, "one": np.array(7)})
    with closing(DiskCache()) as other:
        stored = other.get(KEY)
        assert other.get(make_cache_key("other")) is None
    np.testing.assert_array_equal(stored["table"], table)
    assert int(stored["one"]) == 7


def test_the_oldest_entries_are_evicted():
    limit = 400_000
    with closing(DiskCache(limit=limit)) as cache:
        for number in range(200):
            cache.put(make_cache_key(number), {"block": np.zeros(10_000, np.uint8)})
        assert cache.get(make_cache_key(0)) is None
        assert cache.get(make_cache_key(199)) is not None
    assert cache.path.stat().st_size < 1.1 * limit


def test_a_damaged_entry_is_a_miss(cache):
    cache.put(KEY, {"value": np.zeros(4)})
    with closing(sqlite3.connect(cache.path)) as database, database:
        (value,) = database.execute("SELECT value FROM entries").fetchone()
        database.execute("UPDATE entries SET value = ?", (value[:-1] + b"\x01",))
    assert cache.get(KEY) is None


def test_a_corrupt_file_is_recreated(cache):
    cache.path.parent.mkdir(parents=True)
    cache.path.write_bytes(b"not a database" * 100)
    assert cache.get(KEY) is None
    cache.put(KEY, {"value": np.ones(1)})
    assert cache.get(KEY)["value"] == 1


def test_an_unwritable_directory_disables_the_cache(cache):
    get_cache_directory().write_text("a file where the directory should be")
    assert cache.get_or_compute(KEY, lambda: {"value": np.ones(1)})["value"] == 1
    assert cache.get(KEY) is None
