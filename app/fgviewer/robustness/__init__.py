"""Robustness: corrupting the displayed shape, and a data set's accuracy against corruption severity."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from fgcore.analysis.corruptions import CORRUPTIONS
from fgviewer.robustness.corruption_card import CorruptionCard

if TYPE_CHECKING:
    from fgviewer.window.main_window import MainWindow

PANEL = "robustness"
MENU = "Model/Robustness"


def install(window: MainWindow) -> None:
    card = CorruptionCard(window.view, window.store)
    window.add_panel(
        PANEL, "Robustness", {"errors": "center"}, partial(_build_panel, window, card), visible=False
    )
    # Otherwise the view would contradict the new data set's evaluation, which is of clean shapes.
    window.documents.directory_requested.connect(lambda directory: card.restore_shapes())

    def call_panel(method_name: str) -> None:
        window.show_panel(PANEL)
        getattr(window.panel(PANEL), method_name)()

    add_action = window.add_action
    add_action(MENU, "Corrupt or restore the shape", card.toggle_corruption, "Shift+R")
    for name, title in CORRUPTIONS.items():
        add_action(f"{MENU}/Corruption", title, partial(card.set_corruption_name, name))
    add_action(MENU, "Raise the severity", partial(card.step_severity, 1), "}")
    add_action(MENU, "Lower the severity", partial(card.step_severity, -1), "{")
    add_action(MENU, "Compare with the clean shape", card.toggle_clean_pane)
    window.menus.add_separator(MENU)
    add_action(MENU, "Measure the data set's robustness", partial(call_panel, "start_measurement"))
    add_action("File/Export/Plot as SVG or PDF", "Robustness curves…", partial(call_panel, "export_plot"))
    window.add_welcome_action("Corrupt the shape", card.corrupt_shape)


def _build_panel(window: MainWindow, card: CorruptionCard) -> QWidget:
    from fgviewer.robustness.panel import RobustnessPanel

    return RobustnessPanel(window, card.corrupt_shape)
