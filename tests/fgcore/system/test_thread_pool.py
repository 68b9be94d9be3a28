import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgcore.system.thread_pool import get_thread_count, map_in_chunks


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 3)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@given(st.integers(0, 200), st.integers(4, 20))
def test_chunks_cover_every_item_in_order_and_respect_their_limit(count, max_chunk_size):
    chunks = map_in_chunks(lambda chunk: [range(count)[chunk]], count, max_chunk_size)
    assert [index for chunk in chunks for index in chunk] == list(range(count))
    assert max(map(len, chunks)) <= max_chunk_size


def test_a_nested_call_runs_on_its_thread_instead_of_waiting_for_the_pool():
    def count_threads(chunk):
        return map_in_chunks(lambda inner_chunk: [get_thread_count()], 40)

    assert set(map_in_chunks(count_threads, 100)) == {1}


@pytest.mark.parametrize(("limit", "expected"), [("2", 2), ("64", 3), ("0", 1), ("", 3), ("many", 3)])
def test_omp_num_threads_limits_the_thread_count(monkeypatch, limit, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert get_thread_count() == expected
