"""The window's rows. Each measurement runs in a process of its own, on a virtual display if there is none."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict

from benchmarks.harness import Options, Row, Timing, UnavailableError


def rows(options: Options) -> Iterator[Row]:
    yield from _measure_startup(options)
    for line in _run_module(options, "benchmarks.window_frames", json.dumps(asdict(options), default=str)):
        fields = json.loads(line)
        timings = {side: fields[side] and Timing(**fields[side]) for side in ("ours", "peer")}
        yield Row(**{**fields, **timings})


def _measure_startup(options: Options) -> Iterator[Row]:
    def time_start(program: str, **environment: str) -> list[float]:
        # Both programs start from cached bytecode, as installed packages do.
        environment["PYTHONDONTWRITEBYTECODE"] = ""
        return [
            float(line) for line in _run_module(options, "benchmarks.window_start", program, **environment)
        ]

    time_start("fgviewer")
    _, cold_seconds = time_start("fgviewer", NUMBA_CACHE_DIR=str(options.temporary_directory / "numba"))
    times = [time_start("bare") + time_start("fgviewer") for _ in range(options.rounds)]
    bare_seconds, paint_seconds, prediction_seconds = zip(*times, strict=True)
    bare = Timing("a bare pyvistaqt window", bare_seconds)
    yield Row("start to the first painted window", Timing("ours", paint_seconds), bare, max_time_ratio=1.3)
    yield Row("start to the first prediction", Timing("ours", prediction_seconds), bare, max_time_ratio=1.3)
    cold = Timing("ours", [cold_seconds])
    yield Row("the very first start, to the first prediction", cold, note="compiles the kernels")


def _run_module(options: Options, module: str, argument: str, **environment: str) -> list[str]:
    command = [sys.executable, "-m", module, argument]
    if module.endswith("start"):  # a launcher inside xvfb-run reads the clock, to exclude Xvfb's start
        command = [sys.executable, "-m", "benchmarks.window", *command]
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        if shutil.which("xvfb-run") is None:
            raise UnavailableError("there is no display, and no xvfb-run")
        command = ["xvfb-run", "-a", "-s", "-screen 0 1366x768x24", *command]
    environment = {
        **os.environ,
        **environment,
        "FGVIEWER_CONFIG_DIR": str(options.temporary_directory / "config"),
    }
    shutil.rmtree(environment["FGVIEWER_CONFIG_DIR"], ignore_errors=True)
    return subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.splitlines()


if __name__ == "__main__":
    sys.exit(subprocess.run([*sys.argv[1:], repr(time.time())]).returncode)
