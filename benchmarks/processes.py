"""Whole `fgcore` processes: time, peak memory and imports."""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks.harness import LimitRow, Options, Row, Work, time_interleaved, time_single
from fgcore.datasets import get_default_sample

# A child's peak memory starts at its parent's, so a small launcher starts the measured process.
_MEMORY_LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
)
_MAXRSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


def run_python(*arguments: str) -> str:
    """Returns the standard error of a Python process with no GPU and the default allocator settings."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    environment["CUDA_VISIBLE_DEVICES"] = ""
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr


def describe_torch_import(*arguments: str) -> str:
    log = run_python("-X", "importtime", *arguments)
    modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    return "imports torch: **missed**" if "torch" in modules else "imports no torch: met"


def measure_processes(options: Options) -> Iterator[Row | LimitRow]:
    sample, rounds = str(get_default_sample()), min(options.rounds, 3)
    predict = ("-m", "fgcore", "predict", sample)
    work: dict[str, Work] = {
        "ours": partial(run_python, *predict),
        '`python -c "import torch"`': partial(run_python, "-c", "import torch"),
    }
    ours, peer = time_interleaved(work, options.rounds).values()
    yield Row(
        "a whole `fgcore predict` process",
        ours,
        peer,
        max_time_ratio=0.75,
        note=describe_torch_import(*predict),
    )
    if sys.platform != "win32":
        peak_size = int(run_python("-c", _MEMORY_LAUNCHER, sys.executable, *predict).splitlines()[-1])
        yield LimitRow("its peak memory", peak_size * _MAXRSS_UNIT_BYTES / 1e6, "MB", 400)
    for arguments in (["--help"], ["info", sample]):
        command = ("-m", "fgcore", *arguments)
        row = time_single(f"`fgcore {arguments[0]}`", partial(run_python, *command), rounds)
        yield replace(row, note=describe_torch_import(*command))
