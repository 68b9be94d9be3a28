"""The window's time and peak memory through every step on a scan: python -m benchmarks.window_scan FILE

Needs a display, and a room such as `python -m tools.room` writes. Linux only.
"""

import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Options
from benchmarks.window_frames import WindowDriver
from fgviewer.__main__ import tune_process
from fgviewer.application import start_application
from fgviewer.scans.editor import ScanEditor


def list_steps(driver: WindowDriver, scan: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    window, store = driver.window, driver.store
    editor = window.findChild(ScanEditor)
    assert editor is not None
    vars(window)["prompt_for_save_path"] = lambda title, name, file_filter: (
        driver.options.temporary_directory / name
    )
    yield "open", lambda: window.open_paths([scan])
    yield "remove the floor", editor.remove_floor
    yield "split into objects", editor.split_scan
    yield "export the objects", window.action("Scan with its objects (PLY, LAS, CSV)").trigger
    yield "pick one", lambda: editor.pick_object(0)
    yield "export its parts", window.action("Labelled points (PLY, LAS, CSV)").trigger
    yield "undo", store.undo
    yield "restore the scan", editor.restore_scan
    yield "grid every point", lambda: store.change_settings(None, points=len(driver.result.shape.points))
    yield "change G", lambda: store.change_settings(None, grid=32)
    yield "change K", lambda: store.change_settings(None, k=4)


def pop_peak_megabytes() -> float:
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    Path("/proc/self/clear_refs").write_text("5")
    return int(peak) * 1024 / 1e6


if __name__ == "__main__":
    tune_process()
    application = start_application()
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["FGVIEWER_CONFIG_DIR"] = temporary_directory
        driver = WindowDriver(Options(Path(temporary_directory)))
        print(f"| step | seconds | peak MB |\n|---|---|---|\n| start | | {pop_peak_megabytes():,.0f} |")
        for name, step in list_steps(driver, Path(sys.argv[1])):
            start = time.perf_counter()
            step()
            driver.wait_until_idle()
            assert not driver.window.errors, driver.window.errors
            print(
                f"| {name} | {time.perf_counter() - start:.1f} | {pop_peak_megabytes():,.0f} |",
                flush=True,
            )
        driver.window.close()
