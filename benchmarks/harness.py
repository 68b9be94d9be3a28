"""Interleaved timing of competing implementations, and the table rows that report it."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

Work = Callable[[], object]
MIN_ROUND_SECONDS = 0.3  # short work is repeated for about this long, to average out timer noise
SLOW_BATCH_SECONDS = 1.0  # a call this long has no overhead left to amortize over more shapes


class UnavailableError(Exception):
    """A row lacks a peer, a model or data. The message says which."""


@dataclass(frozen=True)
class Options:
    temporary_directory: Path
    pointnet: Path | None = None
    dgcnn: Path | None = None
    modelnet10: Path | None = None
    device: str = "cpu"
    rounds: int = 5
    quick: bool = False  # small inputs, to check that everything runs


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: Sequence[float]  # for one item, in each round

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


@dataclass(frozen=True)
class Row:
    work: str
    ours: Timing
    peer: Timing | None = None
    min_speedup: float | None = None  # bar on the peer's time over ours
    max_time_ratio: float | None = None  # bar on our time over the peer's
    note: str = ""

    def compute_ratios(self) -> list[float]:
        """One for each round, so that changes in the machine's speed cancel out."""
        pairs = zip(self.ours.seconds, self.peer.seconds, strict=True) if self.peer else ()
        return [ours / peer if self.max_time_ratio else peer / ours for ours, peer in pairs]

    def format_cells(self) -> list[str]:
        if self.peer is None:
            time_range = (
                f"{format_duration(min(self.ours.seconds))} to {format_duration(max(self.ours.seconds))}"
            )
            return [self.work, format_duration(self.ours.median), "", "", time_range, "", self.note]
        ratios = self.compute_ratios()
        ratio = statistics.median(ratios)
        bar = ""
        if self.max_time_ratio:
            bar = (
                f"at most {self.max_time_ratio:g}×: {'met' if ratio <= self.max_time_ratio else '**missed**'}"
            )
        elif self.min_speedup:
            bar = f"{self.min_speedup:g}×: {'met' if ratio >= self.min_speedup else '**missed**'}"
        return [
            self.work,
            format_duration(self.ours.median),
            f"{self.peer.name} {format_duration(self.peer.median)}",
            f"{ratio:.2f}× {'its time' if self.max_time_ratio else 'as fast'}",
            f"{min(ratios):.2f} to {max(ratios):.2f}",
            bar,
            self.note,
        ]


@dataclass(frozen=True)
class LimitRow:
    """A count or a size, with its upper limit."""

    work: str
    value: float
    unit: str
    limit: float

    def format_cells(self) -> list[str]:
        bar = f"at most {self.limit:g}: {'met' if self.value <= self.limit else '**missed**'}"
        return [self.work, f"{self.value:.0f} {self.unit}", "", "", "", bar, ""]


COLUMNS = ("work", "fgviewer", "peer", "median ratio", "range", "bar", "note")


def format_table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def measure_duration(work: Work, repeats: int = 1) -> float:
    """Seconds per call. Work on a GPU must end by fetching its result, which waits for it."""
    start = perf_counter()
    for _ in range(repeats):
        work()
    return (perf_counter() - start) / repeats


def time_interleaved(
    contenders: Mapping[str, Work], rounds: int, items: int | Mapping[str, int] = 1, warm_up: bool = True
) -> dict[str, Timing]:
    """Time each contender once per round. `items` is the number of shapes that one call handles."""
    repeats = dict.fromkeys(contenders, 1)
    for name, work in contenders.items() if warm_up else ():
        work()
        repeats[name] = math.ceil(MIN_ROUND_SECONDS / measure_duration(work))
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            count = items if isinstance(items, int) else items[name]
            seconds[name].append(measure_duration(work, repeats[name]) / count)
    return {name: Timing(name, times) for name, times in seconds.items()}


def time_single(work_name: str, work: Work, rounds: int, items: int = 1, note: str = "") -> Row:
    """A row with no peer."""
    return Row(work_name, time_interleaved({"ours": work}, rounds, items)["ours"], note=note)


def get_fastest(timings: Iterable[Timing]) -> Timing:
    return min(timings, key=lambda timing: timing.median)


def find_best_batch_size(make_work: Callable[[int], Work], sizes: Sequence[int]) -> int:
    """The batch size with the least time per shape. Stops once batches are worse, slow or too large."""
    seconds_per_shape: dict[int, float] = {}
    for size in sizes:
        work = make_work(size)
        try:
            first_seconds = measure_duration(work)
        except RuntimeError as error:
            if not seconds_per_shape or "out of memory" not in str(error):
                raise
            break
        # A mean over equal times: the minimum of a few calls would favor small batches on a noisy machine.
        seconds = measure_duration(work, math.ceil(MIN_ROUND_SECONDS / first_seconds))
        seconds_per_shape[size] = seconds / size
        latest = list(seconds_per_shape.values())[-2:]  # one slower size may be noise
        if min(latest) > 1.25 * min(seconds_per_shape.values()) or seconds > SLOW_BATCH_SECONDS:
            break
    return min(seconds_per_shape, key=seconds_per_shape.__getitem__)
