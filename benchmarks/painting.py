"""A brush stroke against an orbit frame of the same view: python -m benchmarks.painting"""

import tempfile
from collections.abc import Iterator
from functools import partial
from os import environ
from pathlib import Path

import numpy as np
import typer
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from benchmarks import inputs
from benchmarks.harness import COLUMNS, Options, Row, Timing, format_table_line
from benchmarks.window_frames import WindowDriver
from fgviewer.__main__ import tune_process
from fgviewer.application import start_application
from fgviewer.labeling.actions import LabelActions

MAX_RATIO = 1.5
POINT_COUNTS = (3_000, 100_000, 1_000_000)
QUICK_POINT_COUNT = 100_000
LEFT_BUTTON, NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def measure_stroke(driver: WindowDriver, actions: LabelActions) -> tuple[list[float], float]:
    """Return the seconds of each frame of a stroke down the shape, and those from release to final result."""
    canvas, commands = driver.canvas, actions.commands
    projection = driver.window.view.project_shape(1)
    pixels = projection.pixels[projection.visible] + (canvas.pane_size[0], 0)
    top, bottom = pixels[pixels[:, 1].argmin()], pixels[pixels[:, 1].argmax()]
    start, *path = (QPoint(round(x), round(y)) for x, y in np.linspace(top, bottom, driver.steps).tolist())
    commands.add_part(f"part {len(commands.part_names)}")  # so that every point under the brush changes
    QTest.mouseMove(canvas, start)
    driver.wait_until_idle()

    def send_event(position: QPoint) -> None:
        if position is start:
            QTest.mousePress(canvas, LEFT_BUTTON, NO_MODIFIER, position)
        else:
            QTest.mouseMove(canvas, position)
        canvas.update()  # a frame is drawn and timed also where the brush crosses a gap

    frame_seconds = [driver.time_change(partial(send_event, position)) for position in (start, *path)]
    release_seconds = driver.time_change(
        partial(QTest.mouseRelease, canvas, LEFT_BUTTON, NO_MODIFIER, path[-1])
    )
    driver.wait_until_idle()
    assert commands.editor.editable is not None and commands.editor.editable.part_labels.count_points()[-2]
    return frame_seconds, release_seconds


def measure_painting(driver: WindowDriver, path: Path, point_count: int) -> Iterator[Row]:
    np.save(path, inputs.sample_chair_points(point_count))
    driver.window.open_paths([path])
    driver.wait_until_idle()
    actions = driver.window.findChild(LabelActions)
    assert actions is not None
    actions.activate_tool(actions.tools[0])
    driver.wait_until_idle()
    measure_stroke(driver, actions)
    orbits, frames, releases = [], [], []
    for _ in range(driver.options.rounds):
        orbits.append(float(np.mean([driver.time_orbit_frame() for _ in range(driver.steps)])))
        frame_seconds, release_seconds = measure_stroke(driver, actions)
        frames.append(float(np.mean(frame_seconds)))
        releases.append(release_seconds)
    yield Row(
        f"a frame of a brush stroke, {point_count:,} points",
        Timing("ours", frames),
        Timing("an orbit frame", orbits),
        max_time_ratio=MAX_RATIO,
    )
    yield Row(f"from release to the updated IoU, {point_count:,} points", Timing("ours", releases))


def main(rounds: int = 5, quick: bool = False, device: str = "cpu") -> None:
    tune_process()
    with tempfile.TemporaryDirectory() as directory:
        environ["FGVIEWER_CONFIG_DIR"] = environ["FGVIEWER_DATA_DIR"] = directory
        start_application()
        driver = WindowDriver(Options(Path(directory), device=device, rounds=rounds, quick=quick))
        print(format_table_line(COLUMNS), format_table_line(["---"] * len(COLUMNS)), sep="\n")
        for point_count in (QUICK_POINT_COUNT,) if quick else POINT_COUNTS:
            for row in measure_painting(driver, Path(directory, f"{point_count}.npy"), point_count):
                print(format_table_line(row.format_cells()), flush=True)
        driver.window.close()


if __name__ == "__main__":
    typer.run(main)
