"""Colors with one meaning in every view, export and theme."""

import numpy as np

# Okabe and Ito's palette, then Paul Tol's muted and light ones.
CATEGORIES = (
    *("#3a8fd9", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56ccf2", "#e3d534", "#7a68d8"),
    *("#999933", "#aa4499", "#44bb99", "#ffaabb", "#882255", "#bbcc33", "#117733", "#ee8866"),
)
NO_VALUE = "#9aa0aa"
NEUTRAL = "#71829e"  # a quantity that implies no judgment

# Sampling.
KEPT = "#2b83f6"
DROPPED = "#f5a033"
CELL = "#7fb2ee"

# Correctness. The two differ in lightness too, for red-green color blindness.
RIGHT = "#2db583"
RIGHT_MUTED = "#b4dfcb"  # large correct regions beside WRONG
WRONG = "#d92f3f"

# Evidence for one class against another.
TRUE_CLASS = "#1f9e58"
RIVAL_CLASS = "#8a3fd1"


def get_category_color(index: int) -> str:
    """Return the fixed color of a class or part. The palette repeats lighter, and then darker."""
    cycle, offset = divmod(index, len(CATEGORIES))
    rgb = to_rgb(CATEGORIES[offset]).astype(float)
    red, green, blue = (rgb, 0.6 * rgb + 0.4 * 230, 0.75 * rgb)[cycle % 3].astype(int)
    return f"#{red:02x}{green:02x}{blue:02x}"


def to_rgb(color: str) -> np.ndarray:
    """Convert "#rrggbb" to a read-only (3,) uint8 array."""
    return np.frombuffer(bytes.fromhex(color[1:]), np.uint8)


def _build_color_table(*stops: str) -> np.ndarray:
    positions = np.linspace(0, 255, len(stops))
    channels = np.array([to_rgb(stop) for stop in stops]).T
    table = np.stack([np.interp(np.arange(256), positions, channel) for channel in channels], axis=1)
    return table.round().astype(np.uint8)


# (256, 3) uint8. SEQUENTIAL is viridis without its darkest end, which is invisible on a dark background.
SEQUENTIAL = _build_color_table("#53308f", "#3b5c9b", "#26828e", "#22a884", "#7ad151", "#fde725")
DIVERGING = _build_color_table(TRUE_CLASS, "#8fd19e", "#e2e2e2", "#bf9be0", RIVAL_CLASS)
