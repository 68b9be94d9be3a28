"""Opening and saving: files, directories, models, workspaces and the recent list."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QBuffer, QObject, QSettings, Signal
from PySide6.QtGui import QImage, QImageWriter
from PySide6.QtWidgets import QFileDialog, QWidget

from fgcore.errors import AmbiguousColumnsError, InputError
from fgcore.inference.model_names import is_python_model
from fgcore.settings import Settings
from fgcore.system.atomic_write import atomic_path
from fgviewer.jobs.runner import Job, describe_error
from fgviewer.jobs.workspace_checks import (
    MaskCheck,
    check_masks,
    list_disallowed_models,
    replace_with_default_models,
)
from fgviewer.panels.model_chooser import MODEL_SUFFIXES, prompt_for_function
from fgviewer.session import OPEN_DATASET_JOB, Session
from fgviewer.state.view import Pane, Source
from fgviewer.state.workspace import SUFFIX, Workspace, load_workspace, save_workspace
from fgviewer.viewport.viewport import Viewport
from fgviewer.window.columns_dialog import ColumnsDialog
from fgviewer.window.notifier import Notifier
from fgviewer.window.python_consent import confirm_running_python

MAX_RECENT_PATHS = 10
SELECTOR_FILE_ENDINGS = (".h5", ".hdf5", "_shape_names.txt")  # files that may stand for a data set
# Coarse enough that cells overflow, so that the first view shows the effect of K.
DEMO_SETTINGS: dict[str, Any] = {"grid": 16, "k": 4, "points": 4096}


class DocumentController(QObject):
    opening = Signal()
    directory_requested = Signal(object)  # Path
    files_opened = Signal(object)  # list[Source]

    def __init__(
        self,
        session: Session,
        preferences: QSettings,
        viewport: Viewport,
        notifier: Notifier,
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self._session, self._preferences, self._viewport = session, preferences, viewport
        self._notifier, self._dialog_parent = notifier, parent
        self.feature_data: dict[str, tuple[Callable[[Path], Any], Callable[[Any, Path], object]]] = {}
        self.workspace_path: Path | None = None
        self.next_columns: str | None = None  # for the next files to be opened: `fgviewer --columns`
        self._files: tuple[Source, ...] = ()
        self._settings_before_demo: Settings | None = None
        self._demo_settings: Settings | None = None
        self._pending_open: tuple[Path, Pane, bool] | None = None  # with whether Save may replace the path
        session.result_changed.connect(self._confirm_opened)
        session.columns_needed.connect(self._on_columns_needed)

    @property
    def recent(self) -> list[Path]:
        stored: Any = self._preferences.value("recent", [], list)
        return [Path(path) for path in stored]

    def clear_recent(self) -> None:
        self._preferences.remove("recent")

    def open_sample(self) -> None:
        """Show a bundled sample unless a shape is open already. The other samples become the playlist."""

        def list_samples(job: Job) -> tuple[list[Source], Source]:
            from fgcore.datasets import bundled_samples, get_default_sample, open_dataset

            dataset = open_dataset(bundled_samples())
            sources = [Source.from_sample(dataset, sample) for sample in dataset.samples]
            return sources, next(source for source in sources if source.path.samefile(get_default_sample()))

        def show_sample(listing: tuple[list[Source], Source]) -> None:
            store = self._session.store
            if store.state.pane.source is not None:
                return
            self._settings_before_demo = settings = store.state.pane.settings
            if store.state.pane.model == Pane().model:
                demo_values = {
                    name: getattr(settings, name) or value for name, value in DEMO_SETTINGS.items()
                }
                self._demo_settings = settings = replace(settings, **demo_values)
            self._session.set_playlist(listing[0])
            store.change_pane(None, source=listing[1], settings=settings)

        self._session.jobs.start(None, list_samples, show_sample)

    def open_paths(self, paths: Iterable[Path | str]) -> None:
        """Open shape files, or one directory, workspace or model."""
        absolute_paths = [Path(path).absolute() for path in paths]
        if not absolute_paths:
            return
        self.opening.emit()
        first, columns, self.next_columns = absolute_paths[0], self.next_columns, None
        standalone_paths = [path for path in absolute_paths if path.is_dir() or _is_workspace(path)]
        if len(absolute_paths) > 1 and standalone_paths:
            self._notifier.show_error(
                f"{standalone_paths[0]}: a folder or a workspace must be opened on its own"
            )
        elif first.is_dir():
            self._open_dataset(first)
        elif len(absolute_paths) == 1 and first.name.lower().endswith(SELECTOR_FILE_ENDINGS):
            self._open_dataset_or_file(Source.from_file(first, columns))
        elif _is_workspace(first):
            self.open_workspace(first)
        elif first.suffix.lower() in MODEL_SUFFIXES:
            self._open_model(first)
        else:
            self._open_files(tuple(Source.from_file(path, columns) for path in absolute_paths))

    def prompt_for_files(self) -> None:
        from fgcore.formats import SUFFIXES

        patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in sorted((*SUFFIXES, SUFFIX)))
        filters = f"Shapes and workspaces ({patterns});;All files (*)"
        options = QFileDialog.Option.HideNameFilterDetails
        paths, _ = QFileDialog.getOpenFileNames(
            self._dialog_parent, "Open", self._get_dialog_directory(), filters, "", options
        )
        self.open_paths(paths)

    def prompt_for_directory(self) -> None:
        title = "Open a folder of shapes"
        if directory := QFileDialog.getExistingDirectory(
            self._dialog_parent, title, self._get_dialog_directory()
        ):
            self.open_paths([directory])

    def prompt_for_columns(self) -> None:
        """Read the displayed file again with other columns."""
        from fgcore.formats import accepts_columns

        result = self._session.result
        source = None if result is None else result.pane.source
        if (
            result is None
            or source is None
            or source.dataset
            or source.shape
            or not accepts_columns(source.path)
        ):
            self._notifier.show_notice(
                "Columns can be chosen for a text table, array or .bin opened as a file."
            )
        else:
            columns = source.columns or result.original.columns
            self._show_columns_dialog(source, source.title, (columns,) if columns else ())

    def prompt_for_save_path(self, title: str, suggested_name: str, filters: str) -> Path | None:
        """Ask where to save. The dialog adds a missing suffix itself, so it asks before replacing a file."""
        dialog = QFileDialog(self._dialog_parent, title, self._get_dialog_directory(), filters)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(suggested_name).suffix)
        dialog.filterSelected.connect(
            lambda selected: dialog.setDefaultSuffix(selected.partition("*")[2].split()[0].rstrip(")"))
        )
        dialog.selectFile(suggested_name)
        path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
        dialog.deleteLater()
        return path

    def prompt_for_output_path(self, title: str, kind: str, suffix: str) -> Path | None:
        """Enforces `suffix`: "desk v1.2" would not reopen, and "desk.off" may be the source file."""
        source = self._session.store.state.pane.source
        name = (Path(source.title).stem if source else "untitled") + suffix
        path = self.prompt_for_save_path(title, name, f"{kind} (*{suffix})")
        if path is not None and path.suffix.lower() != suffix:
            path = path.with_name(path.name + suffix)
            if path.exists():
                self._notifier.show_error(f"{path}: already exists; choose it by its full name to replace it")
                return None
        return path

    def write_file(self, path: Path, write: Callable[[], object]) -> bool:
        """Call `write`, report the outcome, and return whether it succeeded."""
        try:
            write()
        except (InputError, OSError) as error:
            self._report_write_error(path, error)
            return False
        self._notifier.show_status(f"Saved {path}")
        return True

    def write_in_background(self, path: Path, write: Callable[[], object]) -> None:
        """Call `write` on a job thread, and report the outcome."""
        self._session.jobs.start(
            f"Writing {path.name}",
            lambda job: write(),
            lambda _: self._notifier.show_status(f"Saved {path}"),
            on_error=partial(self._report_write_error, path),
            saves=True,
        )

    def _report_write_error(self, path: Path, error: Exception) -> None:
        cause = getattr(error, "strerror", None) or describe_error(error)
        self._notifier.show_error(f"{path}: cannot be saved: {cause}")

    def open_workspace(self, path: Path) -> None:
        try:
            workspace = load_workspace(path)
            for source in (pane.source for pane in workspace.state.panes):
                if source is not None and not source.path.exists():
                    raise InputError(f"{path}: its shape {source.path} no longer exists")
        except (InputError, OSError) as error:
            self._notifier.show_error(str(error))
            return
        resources = self._session.resources

        def check_and_apply(allowed_workspace: Workspace) -> None:
            self._session.jobs.start(
                f"Opening {path.name}",
                lambda job: check_masks(allowed_workspace, path, resources),
                partial(self._apply_workspace, path, workspace),
                key=OPEN_DATASET_JOB,
            )

        def on_decision(is_allowed: bool) -> None:
            if is_allowed:
                for name in python_models:
                    resources.allow_model(name)
            check_and_apply(
                workspace if is_allowed else replace_with_default_models(workspace, python_models)
            )

        if python_models := list_disallowed_models(workspace, resources):
            confirm_running_python(
                self._dialog_parent, python_models, "Open with the built-in model", on_decision
            )
        else:
            check_and_apply(workspace)

    def leave_workspace(self) -> None:
        """Make Save ask for a name again, so that other work does not replace the last workspace."""
        self.workspace_path = self._pending_open = None

    def save_workspace(self, path: Path | None = None) -> None:
        """Save to `path`, or ask for one."""
        path = path or self.prompt_for_output_path("Save workspace", "Workspaces", SUFFIX)
        if path is None:
            return
        state, resources = self._session.store.state, self._session.resources
        workspace = Workspace(
            state,
            self._viewport.canvas.camera,
            self._files if state.pane.source in self._files else (),
            {key: save(path.parent) for key, (save, _) in self.feature_data.items()},
            {
                pane.mask: loaded.points_digest
                for pane in state.panes
                if pane.mask and pane.source and (loaded := resources.get_cached_shape(pane.source))
            },
        )
        if self.write_file(path, lambda: save_workspace(workspace, path)):
            self.workspace_path = path
            self._add_recent(path)

    def _apply_workspace(self, path: Path, stored_workspace: Workspace, check: MaskCheck) -> None:
        workspace = check.workspace
        self.workspace_path = self._demo_settings = None
        self._set_files(workspace.files)
        self._session.store.set("Open workspace", workspace.state)
        # If a mask or a model was left out, Save must not replace the file that still has it.
        self._pending_open = path, workspace.state.panes[0], workspace.state == stored_workspace.state
        self._confirm_opened()
        self._viewport.canvas.set_camera(workspace.camera)
        for key, (_, restore) in self.feature_data.items():
            try:
                if key in workspace.features:
                    restore(workspace.features[key], path.parent)
            except (ValueError, LookupError, TypeError, OSError) as error:
                self._notifier.show_error(f"{path}: its {key} data cannot be restored: {error}")
        if check.notices:
            self._notifier.show_notice(" ".join(check.notices))

    def _open_model(self, path: Path) -> None:
        name = prompt_for_function(self._dialog_parent, path) if is_python_model(path) else str(path)

        def use_model(is_allowed: bool) -> None:
            if is_allowed:
                self._session.set_model(name)
                if self._session.store.state.pane.source is None:
                    self.open_sample()

        if self._session.resources.is_model_allowed(name):
            use_model(bool(name))
        else:
            confirm_running_python(self._dialog_parent, [name], "Cancel", use_model)

    def _open_dataset(self, path: Path) -> None:
        self._session.store.change_pane(None, settings=self._get_settings_without_demo())
        self._add_recent(path)
        self.leave_workspace()
        self.directory_requested.emit(path)

    def _open_dataset_or_file(self, source: Source) -> None:
        def probe_file(job: Job) -> bool:
            from fgcore.datasets.selector_files import is_selector_file

            return is_selector_file(source.path)

        def on_probed(is_dataset: bool) -> None:
            if is_dataset:
                self._open_dataset(source.path)
            else:
                self._open_files((source,))

        self._session.jobs.start(None, probe_file, on_probed, key=OPEN_DATASET_JOB)

    def _open_files(self, sources: tuple[Source, ...], index: int = 0) -> None:
        self._session.jobs.discard(OPEN_DATASET_JOB)
        if len(sources) > 1:
            self._set_files(sources)
        settings = self._get_settings_without_demo()
        fields: dict[str, Any] = (
            {} if settings == self._session.store.state.pane.settings else {"settings": settings}
        )
        self._session.open(sources[index], **fields)
        self._pending_open = sources[index].path, self._session.store.state.pane, False
        self._confirm_opened()

    def _set_files(self, sources: tuple[Source, ...]) -> None:
        self._files = sources
        self._session.set_playlist(sources)
        if sources:
            self.files_opened.emit(list(sources))

    def _on_columns_needed(self, source: Source, error: AmbiguousColumnsError) -> None:
        if source.dataset is None:
            description = f"{source.title} can be read in several ways."
            self._show_columns_dialog(source, description, error.candidates, error.preview)

    def _show_columns_dialog(
        self, source: Source, description: str, candidates: tuple[str, ...], preview: str = ""
    ) -> None:
        def reopen(columns: str) -> None:
            # Files of one type that were opened together usually share a layout.
            sources = self._files if source in self._files else (source,)
            updated = tuple(
                Source.from_file(other.path, columns) if other.path.suffix == source.path.suffix else other
                for other in sources
            )
            self.opening.emit()
            self._open_files(updated, sources.index(source))

        dialog = ColumnsDialog(self._dialog_parent, description, candidates, preview)
        dialog.columns_chosen.connect(reopen)
        dialog.open()

    def _get_settings_without_demo(self) -> Settings:
        """The pane's settings, without `DEMO_SETTINGS` if the user has changed nothing since the start."""
        settings = self._session.store.state.pane.settings
        return (self._settings_before_demo or settings) if settings == self._demo_settings else settings

    def _confirm_opened(self) -> None:
        """Only a path that has opened successfully becomes recent, or the workspace that Save replaces."""
        if self._pending_open is None or self._session.busy:
            return
        (path, requested, is_save_target), self._pending_open = self._pending_open, None
        displayed = {
            (result.pane.source, result.pane.mask, result.pane.model) for result in self._session.results
        }
        if (requested.source, requested.mask, requested.model) in displayed:
            self._add_recent(path)
            self.workspace_path, self._demo_settings = path if is_save_target else None, None

    def _add_recent(self, path: Path) -> None:
        paths = list(dict.fromkeys([path.resolve() if ".." in path.parts else path, *self.recent]))[
            :MAX_RECENT_PATHS
        ]
        self._preferences.setValue("recent", [str(path) for path in paths])

    def _get_dialog_directory(self) -> str:
        return str(next((path.parent for path in self.recent if path.parent.is_dir()), Path.cwd()))


def write_png(image: QImage, path: Path) -> None:
    """Encode in memory and write with Python, because Qt does not report why a write failed."""
    encoded = QBuffer()
    QImageWriter(encoded, b"png").write(image)
    with atomic_path(path) as temporary_path:
        temporary_path.write_bytes(encoded.data().data())


def _is_workspace(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX
