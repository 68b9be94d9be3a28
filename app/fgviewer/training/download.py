"""The dialog that downloads a public data set and opens it."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QDir, Qt
from PySide6.QtWidgets import QFileDialog

from fgviewer.jobs.runner import Job
from fgviewer.widgets.controls import ValueComboBox, make_plain_label
from fgviewer.widgets.form_dialog import FormDialog, PathField
from fgviewer.window.main_window import MainWindow

if TYPE_CHECKING:
    from fgcore.datasets.download import Archive

MEGABYTE = 1_000_000


class DownloadDialog(FormDialog):
    def __init__(self, window: MainWindow) -> None:
        from fgcore.datasets.download import ARCHIVES, get_default_directory

        super().__init__(window, "Download a data set", "Download")
        self._window = window
        self.archive_box = ValueComboBox("Data set", lambda _: self._update_description())
        archives = list(ARCHIVES.values())
        self.archive_box.set_items(
            [(archive, f"{archive.title}  ({archive.size / 1e9:.1f} GB)") for archive in archives],
            archives[0],
        )
        self.terms_label = make_plain_label(role="muted", wrap=True)
        self.terms_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.terms_label.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 4)
        self.directory_field = PathField(
            "Folder", str(window.preferences.value("downloads", get_default_directory()))
        )
        self.directory_field.textChanged.connect(self._update_description)
        prompt_for_directory = partial(QFileDialog.getExistingDirectory, self, "Where to put it")
        self.form.addRow("Data set", self.archive_box)
        self.form.addRow("", self.terms_label)
        self.form.addRow("Put it in", self.directory_field.make_row_with_button(prompt_for_directory))
        self.end_form()
        self._update_description()

    @property
    def archive(self) -> Archive:
        return self.archive_box.values[self.archive_box.currentIndex()]

    def _update_description(self) -> None:
        self.terms_label.setText(self.archive.terms)
        self.accept_button.setText(
            "Open" if QDir(str(self.directory_field.path)).exists(self.archive.title) else "Download"
        )

    def accept(self) -> None:
        window, archive, directory = self._window, self.archive, self.directory_field.path
        key = f"download {archive.title}"
        if not self.directory_field.text().strip():
            self.show_validation_error("Choose a folder to put it in.")
        elif window.jobs.is_job_running(key):
            self.show_validation_error(
                f"{archive.title} is downloading already; the status bar shows its progress."
            )
        else:
            window.preferences.setValue("downloads", str(directory))
            window.jobs.start(
                f"Downloading {archive.title}",
                partial(download_archive, archive, directory),
                lambda path: window.open_paths([path]),
                on_cancel=lambda: window.show_status("Stopped. Downloading it again resumes from here."),
                key=key,
            )
            super().accept()


def download_archive(archive: Archive, directory: Path, job: Job) -> Path:
    from fgcore.datasets.download import download

    def report_progress(step: str, done: int, total: int) -> None:
        job.raise_if_cancelled()
        job.title = f"{step} {archive.title}, MB:"
        job.report_progress(done // MEGABYTE, total // MEGABYTE)

    return download(archive, directory, report_progress)
