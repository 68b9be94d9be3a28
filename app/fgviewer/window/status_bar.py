"""The status bar: device, latency, and the newest job's progress with a Cancel button."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QProgressBar, QStatusBar

from fgviewer.jobs.runner import Job
from fgviewer.session import Session
from fgviewer.widgets.controls import make_plain_label, make_tool_button

JOB_DISPLAY_DELAY_MS = 200  # shorter jobs are never shown, so stepping through samples does not flicker
MAX_DISPLAYED_TOTAL = 1_000_000  # larger totals count bytes or points, not items


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setSizeGripEnabled(False)
        self.setFixedHeight(24)
        self.latency, self.job_title = make_plain_label(role="muted"), make_plain_label()
        self.latency.setIndent(8)
        self.latency.setFixedWidth(340)
        self.latency.setToolTip("The time for this prediction: sampling, voxelization and the network")
        self.progress = QProgressBar(textVisible=False)
        self.progress.setFixedSize(140, 6)
        self.cancel = make_tool_button("Cancel", self._cancel_newest_job)
        self.addWidget(self.latency)
        for widget in (self.job_title, self.progress, self.cancel):
            self.addPermanentWidget(widget)
            widget.hide()
        self._delay_timer = QTimer(self, singleShot=True, interval=JOB_DISPLAY_DELAY_MS)
        self._delay_timer.timeout.connect(self._show_jobs)
        session.jobs.changed.connect(self._on_jobs_changed)
        session.result_changed.connect(self._show_latency)

    def _list_titled_jobs(self) -> list[Job]:
        return [job for job in self._session.jobs.running if job.title]

    def _on_jobs_changed(self) -> None:
        if self.cancel.isVisible():
            self._show_jobs()
        elif not self._list_titled_jobs():
            self._delay_timer.stop()
        elif not self._delay_timer.isActive():
            self._delay_timer.start()

    def _show_jobs(self) -> None:
        jobs = self._list_titled_jobs()
        for widget in (self.job_title, self.progress, self.cancel):
            widget.setVisible(bool(jobs))
        if jobs:
            job = jobs[-1]
            title = self.fontMetrics().elidedText(job.title or "", Qt.TextElideMode.ElideMiddle, 360)
            count = f"  {job.done:,} of {job.total:,}" if 1 < job.total < MAX_DISPLAYED_TOTAL else ""
            self.job_title.setText(title + count + (f"  (+{len(jobs) - 1} more)" if len(jobs) > 1 else ""))
            # An indeterminate bar is animated, which repaints the window many times a second.
            self.progress.setVisible(job.total > 0)
            self.progress.setValue(100 * job.done // max(job.total, 1))

    def _cancel_newest_job(self) -> None:
        for job in self._list_titled_jobs()[-1:]:
            job.cancel()

    def _show_latency(self) -> None:
        result = self._session.result
        if result is None or result.model_error:
            self.latency.clear()
        elif result.prediction is None:
            self.latency.setText(self._session.loading_message)
        else:
            self.latency.setText(
                " · ".join(filter(None, (result.device_name, f"{1000 * result.seconds:.1f} ms")))
            )
