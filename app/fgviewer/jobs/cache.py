"""Thread-safe least-recently-used caches, bounded by entry count and by point count."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from weakref import WeakValueDictionary


class LruCache[Value]:
    """Holds up to `max_entries` values with `max_points` points in total, and always the newest two."""

    min_entries = 2

    def __init__(self, max_entries: int, max_points: int, count_points: Callable[[Value], int]) -> None:
        self._max_entries, self._max_points, self._count_points = max_entries, max_points, count_points
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._lock = threading.Lock()

    def peek(self, key: Hashable) -> Value | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def get(self, key: Hashable, create_value: Callable[[], Value]) -> Value:
        value = self.peek(key)
        if value is None:
            value = create_value()
            with self._lock:
                self._values[key] = value
                while len(self._values) > self.min_entries and self._exceeds_limits():
                    self._values.popitem(last=False)
        return value

    def clear(self) -> None:
        with self._lock:
            self._values.clear()

    def values(self) -> list[Value]:
        with self._lock:
            return list(self._values.values())

    def _exceeds_limits(self) -> bool:
        point_count = sum(map(self._count_points, self._values.values()))
        return len(self._values) > self._max_entries or point_count > self._max_points


class WeakLruCache[Value](LruCache[Value]):
    """For values as large as a scan: beyond the limits, only weak references to them are kept."""

    min_entries = 0

    def __init__(self, max_entries: int, max_points: int, count_points: Callable[[Value], int]) -> None:
        super().__init__(max_entries, max_points, count_points)
        self._in_use: WeakValueDictionary[Hashable, Value] = WeakValueDictionary()

    def peek(self, key: Hashable) -> Value | None:
        return super().peek(key) or self._in_use.get(key)

    def get(self, key: Hashable, create_value: Callable[[], Value]) -> Value:
        value = self._in_use[key] = super().get(key, create_value)
        return value
