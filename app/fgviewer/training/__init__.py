"""Downloading a data set and training on it, from the window."""

from functools import partial

from fgviewer.training.dialog import prompt_and_train
from fgviewer.training.download import DownloadDialog
from fgviewer.training.panel import TrainingPanel
from fgviewer.training.process import TrainingProcess
from fgviewer.window.main_window import MainWindow

PANEL_AREAS = {"inspect": "bottom", "errors": "center", "labels": "bottom"}


def install(window: MainWindow) -> None:
    process = TrainingProcess(window.session.device, window.preferences, window)
    open_dialog = partial(prompt_and_train, window, process)

    def on_finished() -> None:
        window.show_panel("training")
        window.show_status("Training has finished. Choose under Training whether to use the new model.")

    process.finished.connect(on_finished)
    process.failed.connect(window.show_error)
    window.closing.connect(process.close)
    create_panel = partial(TrainingPanel, window.session, process, open_dialog)
    window.add_panel("training", "Training", PANEL_AREAS, create_panel, visible=False)
    window.add_action("Model", "Train on a folder…", open_dialog)
    window.add_action("Data set", "Download…", lambda: DownloadDialog(window).open())
