import pytest

from benchmarks import harness
from benchmarks.harness import LimitRow, Row, Timing, find_best_batch_size, time_interleaved

OURS, PEER = Timing("ours", [0.001, 0.002, 0.004]), Timing("peer", [0.003, 0.004, 0.004])


@pytest.fixture
def make_work(monkeypatch):
    """Makes work that advances a fake clock by the given seconds."""
    current_time = [0.0]
    monkeypatch.setattr(harness, "perf_counter", lambda: current_time[0])
    return lambda seconds: lambda: current_time.__setitem__(0, current_time[0] + seconds)


def test_ratios_pair_the_rounds_and_are_held_to_their_bar():
    assert Row("w", OURS, PEER, min_speedup=2).format_cells()[1:6] == [
        "2 ms",
        "peer 4 ms",
        "2.00× as fast",
        "1.00 to 3.00",
        "2×: met",
    ]
    assert Row("w", OURS, PEER, min_speedup=2.5).format_cells()[5] == "2.5×: **missed**"
    assert Row("w", PEER, OURS, max_time_ratio=1.3).format_cells()[3:6:2] == [
        "2.00× its time",
        "at most 1.3×: **missed**",
    ]


def test_a_count_is_held_to_its_limit():
    assert [LimitRow("w", value, "MB", 400).format_cells()[5] for value in (400, 401)] == [
        "at most 400: met",
        "at most 400: **missed**",
    ]


def test_times_are_for_one_item_however_often_the_work_is_repeated(make_work):
    timings = time_interleaved({"a": make_work(0.001), "b": make_work(8)}, rounds=2, items={"a": 1, "b": 4})
    assert [*timings["a"].seconds, *timings["b"].seconds] == pytest.approx([0.001, 0.001, 2, 2])


def test_the_best_batch_minimizes_the_time_per_shape(make_work):
    seconds = {1: 0.05, 2: 0.06, 4: 0.13, 8: 0.2, 16: 0.8}
    assert find_best_batch_size(lambda size: make_work(seconds[size]), list(seconds)) == 8
