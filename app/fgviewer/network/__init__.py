"""The Network panel: the fused-feature network's stages as they ran for the displayed shape."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from fgviewer.network.color_mode import FeatureColorMode
from fgviewer.network.controller import NetworkController
from fgviewer.network.selection import FEATURES_COLOR

if TYPE_CHECKING:
    from fgviewer.window.main_window import MainWindow

MENU = "Model/Network"


def install(window: MainWindow) -> None:
    controller = NetworkController(window.session, window, window)
    window.session.add_color_mode(FEATURES_COLOR, "Network activations", FeatureColorMode(), features=True)
    window.add_panel(
        "network", "Network", {"inspect": "bottom"}, partial(_build_panel, controller), visible=False
    )

    def show_network() -> None:
        window.show_panel("network")

    def run_with_panel(command: partial[None]) -> None:
        show_network()
        command()

    window.add_action(MENU, "Show the network", show_network, "N")
    window.add_welcome_action(
        "Look inside the network", partial(run_with_panel, partial(controller.step_block, 1))
    )
    for text, command, shortcut in (
        ("Next block", partial(controller.step_block, 1), "."),
        ("Previous block", partial(controller.step_block, -1), ","),
        ("Colour by strength", partial(controller.set_view, "strength"), None),
        ("Colour by principal components", partial(controller.set_view, "pca"), None),
        ("Colour by one channel", partial(controller.set_view, "channel"), None),
        ("Encoder beside DGFE", partial(controller.toggle_side_by_side), None),
        ("Switch the branch off or on", partial(controller.toggle_branch), "Shift+N"),
        ("List shapes that excite the channel", partial(controller.list_top_shapes), None),
    ):
        window.add_action(MENU, text, partial(run_with_panel, command), shortcut)


def _build_panel(controller: NetworkController) -> QWidget:
    from fgviewer.network.panel import NetworkPanel

    return NetworkPanel(controller)
