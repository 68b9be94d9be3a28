"""The light and dark themes."""

from dataclasses import asdict, dataclass
from importlib.resources import files
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QPalette
from PySide6.QtWidgets import QApplication

CHOICES = ("system", "light", "dark")


@dataclass(frozen=True)
class Theme:
    dark: bool
    window: str
    panel: str
    raised: str
    border: str
    text: str
    muted: str
    accent: str
    selected: str
    good: str
    bad: str
    warning: str
    error_background: str
    view: str
    surface: str  # the shape in the 3D view
    lattice: str  # the outlines of its cells


LIGHT = Theme(
    dark=False,
    window="#e9ecf1",
    panel="#ffffff",
    raised="#eef1f5",
    border="#d5dae2",
    text="#1b2230",
    muted="#626c7c",
    accent="#1f6fe0",
    selected="#dce9fc",
    good="#087f5b",
    bad="#c92a3a",
    warning="#a15c00",
    error_background="#fde8ea",
    view="#f6f8fb",
    surface="#e4e2de",
    lattice="#22406e",
)
DARK = Theme(
    dark=True,
    window="#101216",
    panel="#1d2027",
    raised="#2a2e38",
    border="#373c48",
    text="#e6e9ef",
    muted="#98a1b1",
    accent="#4d9bff",
    selected="#22395c",
    good="#3ecf9b",
    bad="#ff7480",
    warning="#f0b24a",
    error_background="#44232a",
    view="#15171c",
    surface="#cfd2d9",
    lattice="#5d7cb4",
)

_current = LIGHT
_is_applied = False


def get_theme() -> Theme:
    return _current


def get_icon(name: str, color: str | None = None) -> QIcon:
    import qtawesome

    return qtawesome.icon(name, color=color or _current.muted, color_on=color or _current.accent)


def apply_theme(choice: str) -> None:
    """Apply to the whole application the "light" or "dark" theme, or follow the "system"."""
    global _current, _is_applied
    system_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    theme = DARK if choice == "dark" or (choice != "light" and system_dark) else LIGHT
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    if _is_applied and theme is _current:
        return
    if not _is_applied:
        app.setStyle("Fusion")
    _current, _is_applied = theme, True
    app.setPalette(_build_palette(theme))
    directory = files("fgassets") / "style"
    sheet = Template((directory / "style.qss").read_text(encoding="utf-8"))
    app.setStyleSheet(sheet.substitute(asdict(theme), directory=str(directory).replace("\\", "/")))


def _build_palette(theme: Theme) -> QPalette:
    role, palette = QPalette.ColorRole, QPalette(QColor(theme.raised), QColor(theme.panel))
    text_roles = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)
    for color, roles in (
        (theme.panel, (role.Window, role.Base, role.ToolTipBase)),
        (theme.raised, (role.Button, role.AlternateBase)),
        (theme.text, text_roles),
        (theme.muted, (role.PlaceholderText,)),
        (theme.accent, (role.Highlight, role.Link, role.Accent)),
        ("#ffffff", (role.HighlightedText,)),
    ):
        for color_role in roles:
            palette.setColor(color_role, QColor(color))
    for color_role in text_roles:
        palette.setColor(QPalette.ColorGroup.Disabled, color_role, QColor(theme.muted))
    return palette
