"""Decides which layers are drawn, from the user's choice and the needs of the color mode."""

from fgviewer.jobs.render_data import SAMPLING_LAYERS, RenderData


def resolve_layers(render_data: RenderData, layers: frozenset[str], pinned: frozenset[str]) -> frozenset[str]:
    """Return the layers to draw.

    `layers` is the user's choice. The color mode and the solid cubes hide or show others, except for those
    in `pinned`, which the user has toggled since choosing the mode.
    """
    drawn = layers | (render_data.shown_layers - pinned)
    if drawn & {"shape", "solid"}:  # otherwise only the hidden layers could show the colors
        drawn -= render_data.hidden_layers - pinned
    if "solid" in drawn:
        drawn -= SAMPLING_LAYERS - pinned
    return drawn
