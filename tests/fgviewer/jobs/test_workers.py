import threading

import numpy as np
import pytest

from fgcore import InputError
from fgcore.shape import Shape
from fgviewer.jobs.cache import LruCache, WeakLruCache
from fgviewer.jobs.latest_request_worker import LatestRequestWorker
from fgviewer.jobs.runner import JobRunner


@pytest.fixture
def jobs(qapp):
    jobs = JobRunner()
    yield jobs
    jobs.close(10)


def test_requests_queued_behind_a_slow_one_are_skipped(qtbot):
    started, release, responses = threading.Event(), threading.Event(), []

    def work(request):
        started.set()
        release.wait(10)
        yield request

    worker = LatestRequestWorker(work)
    worker.responded.connect(lambda request, response: responses.append(response))
    worker.submit("slow")
    started.wait(10)
    for request in ("old", "older", "newest"):
        worker.submit(request)
    release.set()
    qtbot.waitUntil(lambda: "newest" in responses)
    worker.close(10)
    assert responses == ["slow", "newest"]


def test_a_job_reports_on_the_gui_thread(qtbot, jobs):
    received = []

    def record_value(value):
        received.append((value, threading.current_thread() is threading.main_thread()))

    jobs.start("Count", lambda job: job.publish("half") or "whole", record_value, record_value)
    qtbot.waitUntil(lambda: not jobs.running)
    assert received == [("half", True), ("whole", True)]


def test_a_replaced_job_delivers_nothing_even_if_it_ends_last(qtbot, jobs):
    release, received = threading.Event(), []
    jobs.start(None, lambda job: release.wait(10) and "old", received.append, key="same")
    jobs.start(None, lambda job: "new", received.append, key="same")
    qtbot.waitUntil(lambda: not jobs.running)
    release.set()
    jobs.close(10)
    qtbot.wait(10)
    assert received == ["new"]


def test_bad_input_in_a_job_is_reported_verbatim(qtbot, jobs):
    def work(job):
        raise InputError("a.off: no faces")

    with qtbot.waitSignal(jobs.failed) as failure:
        jobs.start("Read", work)
    assert failure.args == ["a.off: no faces"]


def test_the_cache_is_bounded_by_entries_and_by_points():
    cache = LruCache(3, 100, lambda points: points)
    for points in (1, 2, 3, 1, 4):
        cache.get(points, lambda points=points: points)
    assert cache.values() == [3, 1, 4]
    cache.get(500, lambda: 500)
    assert cache.values() == [4, 500]


def test_a_value_beyond_the_point_limit_is_found_only_while_it_is_in_use():
    cache = WeakLruCache(3, 100, lambda shape: len(shape.points))
    cache.get("small", lambda: Shape(np.zeros((10, 3))))
    assert len(cache.peek("small").points) == 10
    large = cache.get("large", lambda: Shape(np.zeros((500, 3))))
    assert cache.peek("large") is large
    del large
    assert cache.peek("large") is None
