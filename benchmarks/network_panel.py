"""A slider step with the Network panel open, against one without: python -m benchmarks.network_panel"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from os import environ
from pathlib import Path

import typer
from PySide6.QtWidgets import QWidget

from benchmarks.harness import COLUMNS, Options, Row, Timing, format_table_line
from benchmarks.window_frames import WindowDriver
from fgviewer.__main__ import tune_process
from fgviewer.application import start_application
from fgviewer.network.selection import FeatureSelection

MAX_RATIO = 1.5
CASES = (("modelnet10", 8), ("modelnet10", 32), ("modelnet10", 64), ("shapenetpart", 64))


def measure_slider_steps(driver: WindowDriver, model: str, grid_size: int) -> Iterator[Row]:
    window, store = driver.window, driver.store
    window.session.set_model(model)
    pane = store.state.pane
    variants = {
        "closed": ("blank", pane),
        "open": ("network", pane),
        "open, with a block in 3D": ("network", FeatureSelection(view="pca").apply_to(pane)),
    }
    seconds: dict[str, list[float]] = {name: [] for name in variants}
    for _ in range(driver.options.rounds):
        for name, (panel_key, variant) in variants.items():
            window.show_panel(panel_key)
            store.change(None, panes=(replace(variant, settings=store.state.pane.settings),))
            driver.wait_until_idle()
            seconds[name].append(driver.measure_median(partial(driver.time_slider_step, grid_size)))
    store.change(None, panes=(pane,))
    closed = Timing("closed", seconds.pop("closed"))
    for name, times in seconds.items():
        work = f"a slider step, {model}, G = {grid_size}, Network panel {name}"
        yield Row(work, Timing("ours", times), closed, max_time_ratio=MAX_RATIO)


def main(rounds: int = 5, quick: bool = False, device: str = "cpu") -> None:
    tune_process()
    with tempfile.TemporaryDirectory() as directory:
        environ["FGVIEWER_CONFIG_DIR"] = directory
        start_application()
        driver = WindowDriver(Options(Path(directory), device=device, rounds=rounds, quick=quick))
        # An empty tab in the same area, so that the 3D view has one size in all variants.
        driver.window.add_panel("blank", "Blank", {"inspect": "bottom"}, QWidget)
        print(format_table_line(COLUMNS), format_table_line(["---"] * len(COLUMNS)), sep="\n")
        for model, grid_size in CASES:
            for row in measure_slider_steps(driver, model, grid_size):
                print(format_table_line(row.format_cells()), flush=True)
        driver.window.close()


if __name__ == "__main__":
    typer.run(main)
