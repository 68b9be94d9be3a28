"""A run in a terminal: a progress bar, one line per epoch, and a checkpoint on SIGINT or SIGTERM."""

import json
import math
import signal
import time
from datetime import timedelta
from threading import Event

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from fgcore.system.allocator import retain_freed_memory
from fgcore.system.terminal import escape_control_characters
from fgcore.training.config import TrainingConfig
from fgcore.training.trainer import Reporter, train

_STEP_LINE_INTERVAL_SECONDS = 0.3


class _TerminalReporter(Reporter):
    def __init__(self, progress_bar: Progress, as_json: bool, print_steps: bool) -> None:
        self.progress_bar, self.as_json, self.print_steps = progress_bar, as_json, print_steps
        self.task = progress_bar.add_task("reading shapes", total=None)
        self._step_line_time = -math.inf

    def report_notice(self, text: str) -> None:
        self.progress_bar.console.out(escape_control_characters(text), highlight=False)

    def report_step(self, step: int, step_count: int, seconds_left: float | None) -> None:
        description = "starting" if seconds_left is None else _format_time_left(seconds_left)
        self.progress_bar.update(self.task, completed=step, total=step_count, description=description)
        if self.print_steps and time.monotonic() - self._step_line_time > _STEP_LINE_INTERVAL_SECONDS:
            self._step_line_time = time.monotonic()
            print(json.dumps({"step": step, "steps": step_count, "seconds_left": seconds_left}), flush=True)

    def report_epoch(self, record: dict[str, float]) -> None:
        if self.as_json:
            print(json.dumps(record), flush=True)
            return
        scores = [
            f"{name} {value:.1%}" for name, value in record.items() if name.endswith(("accuracy", "miou"))
        ]
        heading = f"epoch {record['epoch']}/{record['epochs']}  loss {record['loss']:.3f}"
        self.report_notice("  ".join([heading, *scores, _format_time_left(record["seconds_left"])]))


def _format_time_left(seconds: float) -> str:
    return f"{timedelta(seconds=round(seconds))} left"


def train_in_terminal(
    config: TrainingConfig, device: str, overwrite: bool, as_json: bool, print_steps: bool
) -> bool:
    """Run `config`. Returns False if a signal stopped it."""
    retain_freed_memory()
    stop = Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop.set())
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as progress_bar:
        return train(config, device, _TerminalReporter(progress_bar, as_json, print_steps), stop, overwrite)
