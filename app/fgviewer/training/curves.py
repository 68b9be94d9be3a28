"""The loss and the scores of a run over its epochs. Importing this module loads pyqtgraph."""

from collections.abc import Mapping, Sequence

from fgviewer.colors import get_category_color
from fgviewer.training.request import EpochRecord
from fgviewer.widgets.line_plot import LinePlot, Series

LOSS_NAMES = {"loss": "training"}
SCORE_NAMES = {"train_accuracy": "training", "val_accuracy": "validation", "val_miou": "validation mIoU"}
_MAX_MARKED_EPOCHS = 20


class EpochPlot(LinePlot):
    """`series_names` maps keys of an epoch's record to their names in the legend."""

    def __init__(self, title: str, series_names: Mapping[str, str], percent_y: bool) -> None:
        super().__init__(title, "epoch", percent_y=percent_y, integer_x=True)
        self._series_names = series_names
        self.history: Sequence[EpochRecord] = ()

    def set_history(self, history: Sequence[EpochRecord]) -> None:
        if history == self.history:
            return
        self.history, series = history, []
        for index, (key, name) in enumerate(self._series_names.items()):
            if records := [record for record in history if key in record]:
                epochs, values = [record["epoch"] for record in records], [record[key] for record in records]
                has_markers = len(records) <= _MAX_MARKED_EPOCHS  # one epoch alone makes no line
                series.append(Series(name, epochs, values, get_category_color(index), markers=has_markers))
        self.set_series(series)
        self.set_ranges(x=(0.5, history[-1]["epochs"] + 0.5) if history else None)
