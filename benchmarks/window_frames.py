"""Times the real window from an input to the frame that shows its result, and prints rows as JSON."""

import gc
import json
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import count, cycle
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import psutil
from PySide6.QtCore import QEventLoop, QTimer

from benchmarks import inputs
from benchmarks.harness import Options, Row, Timing, UnavailableError, measure_duration
from fgviewer.__main__ import tune_process
from fgviewer.application import open_preferences, start_application
from fgviewer.jobs.result import PaneResult
from fgviewer.session import Session
from fgviewer.state.view import Source, ViewState
from fgviewer.window.main_window import MainWindow

if TYPE_CHECKING:
    from benchmarks.window_baseline import BaselineViewer

ORBIT_FRAME = "an orbit frame"
GRIDS = (8, 32, 64)
MODES = ("count", "height", "parts", "confidence", "plain")
PAUSE_MS = 150  # between two samples; shorter than a user takes to judge a shape


def run_event_loop(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


class WindowDriver:
    def __init__(self, options: Options) -> None:
        self.options, self.steps = options, 4 if options.quick else 20
        self.window = MainWindow(Session(ViewState(), options.device), open_preferences())
        self.session, self.store, self.canvas = (
            self.window.session,
            self.window.store,
            self.window.view.canvas,
        )
        self._loop, self._is_result_drawn = QEventLoop(), False
        self.canvas.drawn.connect(self._on_drawn)
        self.canvas.frameSwapped.connect(self._on_frame_swapped)
        self.window.resize(1366, 768)
        self.window.show()
        self.wait_until_idle()
        self.store.change_settings(None, grid=None, k=None, points=None)
        self.wait_until_idle()

    @property
    def result(self) -> PaneResult:
        assert self.session.result is not None and not self.window.errors, self.window.errors
        return self.session.result

    def wait_until_idle(self) -> None:
        run_event_loop(20)
        while not self.window.is_idle():
            run_event_loop(20)

    def time_change(self, change: Callable[[], object]) -> float:
        """Seconds until VTK has drawn the result of `change` and the window has put that frame on screen."""
        self._is_result_drawn, start = False, time.perf_counter()
        change()
        self._loop.exec()
        return time.perf_counter() - start

    def time_orbit_frame(self) -> float:
        return self.time_change(lambda: self.canvas.set_camera(self.canvas.camera.apply_orbit(2, 0)))

    def time_slider_step(self, grid: int) -> float:
        """One step of the G slider to or from `grid`, with the prediction cache cleared."""
        control = self.window.panel("grid").sliders["grid"]
        target_size = grid if self.result.grid.size != grid else grid + 1 if grid < 64 else 63
        self.session.pipeline.predictions.clear()
        seconds = self.time_change(partial(control.slider.setValue, control.steps.index(target_size)))
        assert self.result.grid.size == target_size
        return seconds

    def time_prediction(self) -> float:
        result = self.result
        assert result.model is not None
        return measure_duration(partial(result.model.predict, result.shape, result.pane.effective_settings))

    def measure_median(self, measure: Callable[[], float]) -> float:
        measure()
        return float(np.median([measure() for _ in range(self.steps)]))

    def _on_drawn(self) -> None:
        self._is_result_drawn = not self.session.busy

    def _on_frame_swapped(self) -> None:
        if self._is_result_drawn:
            self._loop.quit()


def measure_slider_steps(
    driver: WindowDriver, shape: str, grids: tuple[int, ...], baseline: BaselineViewer | None
) -> Iterator[Row]:
    for grid in grids:
        medians, percentiles, reference_medians, reference_tail_ratios, baseline_times = [], [], [], [], []
        for _ in range(driver.options.rounds):
            driver.time_slider_step(grid)
            steps = [driver.time_slider_step(grid) for _ in range(2 * driver.steps)]
            medians.append(float(np.median(steps)))
            percentiles.append(float(np.percentile(steps, 95)))
            orbits, prediction_seconds = (
                [driver.time_orbit_frame() for _ in steps],
                driver.measure_median(driver.time_prediction),
            )
            reference_medians.append(float(np.median(orbits)) + prediction_seconds)
            reference_tail_ratios.append(
                (np.percentile(orbits, 95) + prediction_seconds) / reference_medians[-1]
            )
            if baseline is not None:
                baseline.window.show()
                step = partial(baseline.run_step, driver.result.prepared.points, grid)
                baseline_times.append(driver.measure_median(partial(measure_duration, step)))
                baseline.window.hide()
                driver.wait_until_idle()
        work = f"a slider step, {shape}, G = {grid}"
        if baseline is not None:
            yield Row(
                work, Timing("ours", medians), Timing("the baseline script", baseline_times), min_speedup=2
            )
        reference = Timing(f"{ORBIT_FRAME} plus `predict`", reference_medians)
        note = f"the reference's 95th percentile is {np.median(reference_tail_ratios):.2f}× its median"
        yield Row(
            f"{work}, 95th percentile", Timing("ours", percentiles), reference, max_time_ratio=1.3, note=note
        )


def compare_with_orbit(driver: WindowDriver, work: str, change: Callable[[], object], pause: int = 0) -> Row:
    """Each change is followed by an orbit frame of the same scene."""
    ours, orbits = [], []
    for _ in range(driver.options.rounds):
        pairs = []
        for _ in range(driver.steps // 2):
            run_event_loop(pause)
            pairs.append((driver.time_change(change), driver.time_orbit_frame()))
        change_seconds, orbit_seconds = np.mean(pairs, axis=0).tolist()
        ours.append(change_seconds)
        orbits.append(orbit_seconds)
    return Row(work, Timing("ours", ours), Timing(ORBIT_FRAME, orbits), max_time_ratio=1.5)


def get_resident_megabytes() -> float:
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


def measure_memory_growth(driver: WindowDriver, open_next_sample: Callable[[], object]) -> Row:
    grids, steps = cycle(range(8, 65, 3)), 40 if driver.options.quick else 1000
    sizes, seconds = [], []
    for step in range(steps + steps // 5):
        if step == steps // 5:  # the caches are full by now
            sizes.append(get_resident_megabytes())
        seconds.append(
            driver.time_change(open_next_sample) if step % 2 else driver.time_slider_step(next(grids))
        )
    note = f"memory {sizes[0]:.0f} MB before and {get_resident_megabytes():.0f} MB after"
    return Row(
        f"{steps:,} slider steps and samples, each", Timing("ours", [float(np.mean(seconds))]), note=note
    )


def measure_idle_cpu(driver: WindowDriver) -> Row:
    driver.wait_until_idle()
    run_event_loop(1500)
    frames, start = driver.canvas.frame_count, time.process_time()
    run_event_loop(2000)
    cpu_time = Timing("ours", [(time.process_time() - start) / 2])
    return Row(
        "CPU time of an idle window, each second",
        cpu_time,
        note=f"{driver.canvas.frame_count - frames} frames drawn",
    )


def measure_frames(options: Options) -> Iterator[Row]:
    from benchmarks import peers  # these import torch, which must follow `tune_process`
    from benchmarks.window_baseline import BaselineViewer

    driver = WindowDriver(options)
    session, canvas = driver.session, driver.canvas
    try:
        baseline = BaselineViewer(
            peers.load_pointnet(options),
            driver.window.size(),
            canvas.size(),
            0 if canvas.is_software_rendered else 8,
        )
    except UnavailableError as error:
        print(f"the baseline script is not measured: {error}", file=sys.stderr)
        baseline = None
    yield from measure_slider_steps(driver, "the sample chair", GRIDS, baseline)
    if baseline is not None:
        baseline.close()
    driver.time_change(partial(driver.store.change_settings, None, grid=None))
    modes = cycle(MODES)
    for mode in MODES:  # the first use of parts loads a model
        driver.time_change(partial(session.set_color, mode))
    color_row = compare_with_orbit(driver, "changing the colour mode", lambda: session.set_color(next(modes)))
    yield replace(color_row, note=f"{', '.join(MODES)}; the parts are predicted already")
    driver.store.change_pane(None, color="plain")
    samples = {sample.name: sample for sample in inputs.select_samples(options, 40)}
    sources = [Source.from_sample(inputs.load_dataset(options), sample) for sample in samples.values()]
    session.set_playlist(sources)
    indices = count()

    def open_next_sample() -> None:
        session.open(sources[next(indices) % len(sources)])

    driver.time_change(open_next_sample)
    step_row = compare_with_orbit(driver, "stepping to the next sample", open_next_sample, PAUSE_MS)
    yield replace(step_row, note=f"{PAUSE_MS} ms apart, so the next is prefetched")
    yield measure_memory_growth(driver, open_next_sample)
    session.set_playlist(())
    for size in inputs.get_cloud_sizes(options):
        np.save(path := options.temporary_directory / f"window-{size}.npy", inputs.sample_chair_points(size))
        open_seconds = driver.time_change(partial(driver.window.open_paths, [path]))
        driver.steps = max(driver.steps // 2, 4) if size > 1000 else driver.steps
        for row in measure_slider_steps(driver, f"{size:,} points", (32,), None):
            yield replace(row, note=f"opened in {open_seconds:.2f} s; {row.note}")
        path.unlink()
    yield measure_idle_cpu(driver)
    driver.window.close()


if __name__ == "__main__":
    serialized_options = json.loads(sys.argv[1])
    paths = {
        name: serialized_options[name] and Path(serialized_options[name])
        for name in ("temporary_directory", "pointnet", "dgcnn", "modelnet10")
    }
    tune_process()
    application = start_application()
    for row in measure_frames(Options(**{**serialized_options, **paths})):
        print(json.dumps(asdict(row)), flush=True)
