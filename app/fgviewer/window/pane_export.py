"""Exporting a pane to a file that the user names. The result is computed and written on a job thread."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fgviewer.jobs.result import PaneResult
from fgviewer.jobs.runner import Job
from fgviewer.state.view import Pane
from fgviewer.window.main_window import MainWindow

POINT_FILE_FILTER = "PLY (*.ply);;LAS (*.las);;Compressed LAS (*.laz);;CSV (*.csv)"


class ExportTarget(NamedTuple):
    path: Path
    overwrite: bool
    job: Job

    def bind_point_writer(self) -> Callable[..., None]:
        """`write_labelled` from its `shape` parameter on, with progress and cancellation."""
        from fgcore.export import write_labelled

        return partial(write_labelled, self.path, overwrite=self.overwrite, progress=self._report_progress)

    def _report_progress(self, done: int, total: int) -> None:
        self.job.raise_if_cancelled()
        self.job.report_progress(done, total)


# Returns a notice for the user, if there is one.
type PaneWriter = Callable[[PaneResult, ExportTarget], str | None]


def export_pane(
    window: MainWindow, pane: Pane, title: str, ending: str, file_filter: str, write: PaneWriter
) -> None:
    """Prompt for a path, by default the source's stem plus `ending`, and `write` the pane's result to it."""
    session, source = window.session, pane.source
    if source is None:
        return
    if (path := window.prompt_for_save_path(title, Path(source.title).stem + ending, file_filter)) is None:
        return
    if path.exists() and source.path.exists() and path.samefile(source.path):
        window.show_error(f"{path}: this is the source file, which is never changed; choose another name")
        return
    overwrite = path.exists()  # confirmed in the dialog

    def run_export(job: Job) -> str | None:
        # The displayed result may lag behind the sliders; if it does not, this one comes from the cache.
        result = session.pipeline.compute(pane, session.resources.load_shape(source))
        return write(result, ExportTarget(path, overwrite, job))

    def on_saved(notice: str | None) -> None:
        window.show_status(f"Saved {path}")
        if notice:
            window.show_notice(notice)

    window.jobs.start(f"Writing {path.name}", run_export, on_saved, saves=True)
