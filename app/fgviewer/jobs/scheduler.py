"""Keeping the panes' results up to date with the state: loading, computing, prefetching and rolling back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from fgcore.errors import AmbiguousColumnsError
from fgcore.inference.errors import ModelError
from fgviewer.jobs.color_modes import BUILT_IN_COLOR_MODES
from fgviewer.jobs.compilation_monitor import CompilationMonitor
from fgviewer.jobs.dataset_context import DatasetContext
from fgviewer.jobs.latest_request_worker import LatestRequestWorker
from fgviewer.jobs.pipeline import Pipeline
from fgviewer.jobs.playlist import PlaylistCursor
from fgviewer.jobs.preview import build_preview
from fgviewer.jobs.resource_cache import CACHED_POINTS, LoadedShape, ResourceCache
from fgviewer.jobs.result import PaneResult
from fgviewer.jobs.runner import Job, JobRunner, describe_error
from fgviewer.state.models import get_model_title, is_custom_model, is_live_model
from fgviewer.state.store import Store
from fgviewer.state.view import Pane, Source, ViewState

if TYPE_CHECKING:
    pass

OPEN_SHAPE_JOB = "open"
SHUTDOWN_TIMEOUT_SECONDS = 3.0  # for work that cannot be interrupted, such as reading a file
FRAME_TIMEOUT_SECONDS = 0.03
STALE_AFTER_MS = 250
MODEL_POLL_INTERVAL_MS = 1000
PREFETCH_DELAY_MS = 60  # lets the requested frame be drawn first
MAX_PREFETCH_BYTES = 30_000_000
COMPILING_MESSAGE = "Compiling kernels (first start only)…"


@dataclass(frozen=True, eq=False)
class Request:
    state: ViewState
    shapes: tuple[LoadedShape, ...]
    reusable_results: tuple[PaneResult, ...]
    needs_preview: bool
    return_features: bool


class ResultScheduler(QObject):
    result_changed = Signal(object)  # the active pane's PaneResult, or None
    busy_changed = Signal(bool)
    stale_changed = Signal(bool)  # busy for long enough that the displayed result should be marked
    failed = Signal(str)
    model_recovered = Signal()  # the model whose error `failed` reported now gives a result
    columns_needed = Signal(object, object)  # Source, AmbiguousColumnsError; follows `failed`

    def __init__(self, state: ViewState, device: str = "auto", parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.device = device
        self.store = Store(state)
        self.jobs = JobRunner(self)
        self.dataset_context = DatasetContext(self)
        self.resources = ResourceCache(device)
        self.color_modes = dict(BUILT_IN_COLOR_MODES)
        self.pipeline = Pipeline(self.resources, self.color_modes)
        self.results: tuple[PaneResult, ...] = ()
        self.busy = self.stale = False
        self._is_compiling = self._has_waited = self._return_features = False
        self._last_valid_state = state
        self._request: Request | None = None
        self._reusable_results: tuple[PaneResult, ...] = ()  # the newest ones, and a prefetched one
        self._shapes: tuple[LoadedShape, ...] = ()  # the cache has only weak references to large shapes
        self._opening_sources: list[Source] = []
        self._model_stamps: dict[str, int] = {}
        self._playlist = PlaylistCursor()
        self._prefetched_from: Source | None = None
        self._worker = LatestRequestWorker(self._compute_results, self)
        self._worker.responded.connect(self._on_results_ready)
        self._worker.failed.connect(self._on_request_failed)
        self._compilation_monitor = CompilationMonitor(self)
        self._compilation_monitor.compilation_started.connect(self._on_compilation_started)
        self._prefetch_timer = QTimer(self, singleShot=True, interval=PREFETCH_DELAY_MS)
        self._prefetch_timer.timeout.connect(self._prefetch_next_shape)
        self._stale_timer = QTimer(self, singleShot=True, interval=STALE_AFTER_MS)
        self._stale_timer.timeout.connect(lambda: self._set_stale(True))
        self._model_timer = QTimer(self, interval=MODEL_POLL_INTERVAL_MS)
        self._model_timer.timeout.connect(self._poll_models)
        self._model_timer.start()
        self.jobs.failed.connect(self.failed)
        self.dataset_context.corrections_changed.connect(self._on_corrections_changed)
        self.store.subscribe(self._on_state_changed)

    @property
    def result(self) -> PaneResult | None:
        return self.results[min(self.store.state.active, len(self.results) - 1)] if self.results else None

    @property
    def loading_message(self) -> str:
        """What the active pane is waiting for while it has no prediction; empty otherwise."""
        result = self.result
        if not self.busy or (result is not None and result.prediction is not None):
            return ""
        if self._is_compiling:
            return COMPILING_MESSAGE
        return "Opening…" if result is None else f"Loading {get_model_title(result.pane.model)}…"

    def is_idle(self) -> bool:
        return not (self.busy or self.jobs.running or self._prefetch_timer.isActive())

    def wait_for_result(self) -> None:
        """Wait briefly, once for each request, so that one frame shows both a change and its result."""
        if self.busy and self._request is not None and not self._has_waited:
            self._has_waited = True
            self._worker.wait_for_responses(FRAME_TIMEOUT_SECONDS)

    def set_return_features(self, enabled: bool) -> None:
        """Choose whether every prediction of a built-in model includes its stages' activations."""
        if enabled != self._return_features:
            self._return_features = enabled
            if enabled and self.store.state.pane.source is not None:
                self.refresh()

    def refresh(self) -> None:
        """Recompute the panes after a change outside the state."""
        self._reusable_results = ()
        self._request_results()

    def close(self) -> None:
        self._prefetch_timer.stop()
        self._model_timer.stop()
        self._compilation_monitor.stop()
        self.jobs.close(SHUTDOWN_TIMEOUT_SECONDS)
        self._worker.close(SHUTDOWN_TIMEOUT_SECONDS)

    def _read_model_stamps(self) -> dict[str, int]:
        names = {name for pane in self.store.state.panes for name in (pane.model, pane.parts_model)}
        return {name: self.resources.get_model_stamp(name) for name in names}

    def _poll_models(self) -> None:
        if not any(map(is_live_model, self._model_stamps)):
            self._refresh_if_models_changed()
        elif not self.jobs.is_job_running("model poll"):
            self.jobs.start(
                None,
                lambda job: self.resources.read_live_fingerprints(),
                lambda _: self._refresh_if_models_changed(),
                on_error=lambda error: None,  # a prediction reports it
                key="model poll",
            )

    def _refresh_if_models_changed(self) -> None:
        if self.results and self._request is not None and self._read_model_stamps() != self._model_stamps:
            self.refresh()

    def _on_corrections_changed(self) -> None:
        self.resources.clear_part_edits()
        self._reusable_results = tuple(result for result in self._reusable_results if result.scores is None)
        if any(result.scores is not None for result in self.results) and any(
            pane.part_edit is None for pane in self.store.state.panes
        ):
            self._request_results()

    def _on_state_changed(self, state: ViewState, old_state: ViewState) -> None:
        if state.panes != old_state.panes:
            self._request_results()
            return
        if state.panes == self._last_valid_state.panes:
            self._last_valid_state = state
        if state.active != old_state.active and self.result is not None:
            self.result_changed.emit(self.result)

    def _request_results(self) -> None:
        state, self._request = self.store.state, None
        self._prefetch_timer.stop()
        sources = [pane.source for pane in state.panes if pane.source is not None]
        if len(sources) < len(state.panes):
            self.jobs.discard(OPEN_SHAPE_JOB)
            self.results, self._last_valid_state = (), state
            self._set_busy(False)
            self.result_changed.emit(None)
            return
        self._set_busy(True)
        shapes = tuple(filter(None, map(self.resources.get_cached_shape, sources)))
        if len(shapes) == len(sources):
            self.jobs.discard(OPEN_SHAPE_JOB)
            self._submit_request(shapes)
        elif not self.jobs.is_job_running(OPEN_SHAPE_JOB) or sources != self._opening_sources:
            self._start_loading(sources)

    def _start_loading(self, sources: list[Source]) -> None:
        """Read on a separate thread, so that a large file never delays the next request."""
        self._opening_sources = sources
        pending = list(sources)

        def load_shapes(job: Job) -> tuple[LoadedShape, ...]:
            self._compilation_monitor.start()
            shapes = []
            while pending:
                shapes.append(self.resources.load_shape(pending[0]))
                del pending[0]
            return tuple(shapes)

        def on_error(error: Exception) -> None:
            self._handle_failure(error)
            if isinstance(error, AmbiguousColumnsError):
                self.columns_needed.emit(pending[0], error)

        title = f"Opening {sources[self.store.state.active].title}"
        self.jobs.start(
            title, load_shapes, self._submit_request, None, on_error, OPEN_SHAPE_JOB, self._roll_back_state
        )

    def _submit_request(self, shapes: tuple[LoadedShape, ...]) -> None:
        state, self._shapes = self.store.state, shapes
        self._release_large_results(state)
        if (stamps := self._read_model_stamps()) != self._model_stamps:
            self._model_stamps, self._reusable_results = stamps, ()
        # A request outlives its response, and must not keep an earlier scan in memory.
        reusable = tuple(result for result in self._reusable_results if result.pane in state.panes)
        self._request = Request(state, shapes, reusable, not self.results, self._return_features)
        self._has_waited = False
        self._worker.submit(self._request)

    def _release_large_results(self, state: ViewState) -> None:
        """Release masked results with more than `CACHED_POINTS` points before a new mask is applied."""
        masks = {pane.mask for pane in state.panes} - {None}
        outdated = [result for result in self.results if result.pane.mask not in {*masks, None}]
        if masks and any(len(result.shape.points) > CACHED_POINTS for result in outdated):
            self.results = self._reusable_results = ()
            self.result_changed.emit(None)

    def _compute_results(self, request: Request) -> Iterator[tuple[PaneResult, ...]]:
        inputs = list(zip(request.state.panes, request.shapes, strict=True))
        if request.needs_preview and self.resources.get_cached_model(request.state.pane.model) is None:
            previews = tuple(build_preview(*item, self.resources, with_grid=True) for item in inputs)
            # With compiled kernels, a built-in model is ready sooner than a preview frame is drawn.
            if self._compilation_monitor.has_compiled or is_custom_model(request.state.pane.model):
                yield previews
        reusable = {result.pane: result for result in request.reusable_results}
        yield tuple(
            reusable.get(pane) or self._compute_result(pane, loaded, request.return_features)
            for pane, loaded in inputs
        )

    def _compute_result(self, pane: Pane, loaded: LoadedShape, return_features: bool) -> PaneResult:
        """An error in the user's model leaves the pane on that model, to be run again once it is fixed."""
        try:
            return self.pipeline.compute(pane, loaded, return_features)
        except ModelError as error:
            return replace(
                build_preview(pane, loaded, self.resources, with_grid=False), model_error=str(error)
            )

    def _on_compilation_started(self) -> None:
        """Say so, and show the shape without its grid if nothing is displayed yet."""
        if not self._is_compiling and self.loading_message:
            self._is_compiling = True
            self.result_changed.emit(self.result)
        if self.results or (request := self._request) is None or self.jobs.is_job_running("preview"):
            return
        inputs = list(zip(request.state.panes, request.shapes, strict=True))
        self.jobs.start(
            None,
            lambda job: tuple(build_preview(*item, self.resources, with_grid=False) for item in inputs),
            lambda previews: None if self.results else self._on_results_ready(request, previews),
            on_error=lambda error: None,  # the request itself reports it
            key="preview",
        )

    def _on_results_ready(self, request: Request, results: tuple[PaneResult, ...]) -> None:
        """A superseded response is still shown during a drag, but not once the shape has changed."""
        expected = [(pane.source, pane.mask) for pane in self.store.state.panes]
        if expected != [(result.pane.source, result.pane.mask) for result in results]:
            return
        reported_errors = {result.model_error for result in self.results} - {""}
        self.results = results
        self._playlist.failed_sources -= {result.pane.source for result in results}
        if all(result.model is not None or result.model_error for result in results):
            self._last_valid_state, self._is_compiling = request.state, False
            if request is self._request:
                self._last_valid_state, self._reusable_results = self.store.state, results
                self._set_busy(False)
                self._prefetch_timer.start()
            elif self.busy:  # responses are keeping up with a drag
                self._set_stale(False)
                self._stale_timer.start()
        self.result_changed.emit(self.result)
        model_errors = {result.model_error for result in results} - {""}
        for message in model_errors - reported_errors:
            self.failed.emit(message)
        if reported_errors and not model_errors:
            self.model_recovered.emit()

    def _on_request_failed(self, request: Request, error: Exception) -> None:
        if request is self._request:
            self._handle_failure(error)

    def _handle_failure(self, error: Exception) -> None:
        self._playlist.failed_sources |= {pane.source for pane in self.store.state.panes}
        self._roll_back_state()
        self.failed.emit(describe_error(error))

    def _roll_back_state(self) -> None:
        if self.store.state.panes == self._last_valid_state.panes:
            self._set_busy(False)
        else:
            self.store.roll_back(self._last_valid_state)

    def _set_busy(self, busy: bool) -> None:
        if busy != self.busy:
            self.busy = busy
            self.busy_changed.emit(busy)
            if busy and self.results:
                self._stale_timer.start()
            else:
                self._stale_timer.stop()
                self._set_stale(False)

    def _set_stale(self, stale: bool) -> None:
        if stale != self.stale:
            self.stale = stale
            self.stale_changed.emit(stale)

    def _prefetch_next_shape(self) -> None:
        pane, results, return_features = self.store.state.pane, self.results, self._return_features
        if (source := self._playlist.find_next(pane.source)) is None:
            return
        # Prefetch a result only directly after a step: after a slider change it would be outdated at once.
        has_stepped, self._prefetched_from = pane.source != self._prefetched_from, pane.source
        if not has_stepped and self.resources.get_cached_shape(source) is not None:
            return

        def compute_next(job: Job) -> tuple[PaneResult, ...]:
            if source.path.stat().st_size > MAX_PREFETCH_BYTES:
                return ()
            loaded = self.resources.load_shape(source)
            return (self.pipeline.compute(pane.with_source(source), loaded, return_features),)

        def store_results(prefetched: tuple[PaneResult, ...]) -> None:
            if self._reusable_results is results:
                self._reusable_results = results + prefetched

        # An unreadable file is reported if the user steps onto it, not before.
        self.jobs.start(None, compute_next, store_results, on_error=lambda error: None, key="prefetch")
