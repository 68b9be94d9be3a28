"""Box layouts built from a list of items."""

from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLayout, QVBoxLayout, QWidget

# A pair gives an item its stretch factor, and None is an expanding spacer.
type LayoutItem = QWidget | QLayout | tuple[QWidget | QLayout, int] | None


def make_row(*items: LayoutItem, spacing: int = 6) -> QHBoxLayout:
    """Arrange `items` from left to right, without margins."""
    return _add_items(QHBoxLayout(), items, spacing)


def make_column(*items: LayoutItem, spacing: int = 4) -> QVBoxLayout:
    """Arrange `items` from top to bottom, without margins."""
    return _add_items(QVBoxLayout(), items, spacing)


def set_panel_layout(parent: QWidget, *items: LayoutItem, spacing: int = 6) -> QVBoxLayout:
    """Give `parent` a column of `items` with the margins of a panel."""
    layout = make_column(*items, spacing=spacing)
    layout.setContentsMargins(12, 8, 12, 8)
    parent.setLayout(layout)
    return layout


def _add_items[Layout: QBoxLayout](layout: Layout, items: tuple[LayoutItem, ...], spacing: int) -> Layout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(0, 0, 0, 0)
    for item in items:
        child, stretch = item if isinstance(item, tuple) else (item, 0)
        if child is None:
            layout.addStretch(1)
        elif isinstance(child, QLayout):
            layout.addLayout(child, stretch)
        else:
            layout.addWidget(child, stretch)
    return layout
