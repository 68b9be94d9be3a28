"""The modules that extend the window. Each has `install(window)`, which runs before the first paint."""

FEATURES: tuple[str, ...] = (
    "fgviewer.workbench",
    "fgviewer.network",
    "fgviewer.training",
    "fgviewer.export",
    "fgviewer.scans",
    "fgviewer.labeling",
    "fgviewer.robustness",
)
