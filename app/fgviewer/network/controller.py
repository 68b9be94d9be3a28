"""The Network panel's commands, as changes of the view state."""

from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from fgviewer.jobs.runner import Job
from fgviewer.network.selection import NOT_APPLICABLE, FeatureSelection, format_block_title, list_pane_blocks
from fgviewer.session import Session
from fgviewer.state.view import Pane, ViewState
from fgviewer.window.notifier import Notifier

if TYPE_CHECKING:
    from fgcore.network.stages import Block
    from fgviewer.network.channel_ranking import PeakActivations

PAIRED_BRANCHES = ("encoder", "dgfe")
TOP_SHAPE_COUNT = 24
RANKING_JOB = "channel ranking"


def is_side_by_side(state: ViewState) -> bool:
    """Whether the panes show the encoder and the DGFE branch, and are otherwise equal."""
    selections = [FeatureSelection.from_pane(pane) for pane in state.panes]
    if tuple(selection and selection.branch for selection in selections) != PAIRED_BRANCHES:
        return False
    first, second = state.panes
    return replace(first, color_args=()) == replace(second, color_args=())


class NetworkController(QObject):
    def __init__(self, session: Session, notifier: Notifier, parent: QObject) -> None:
        super().__init__(parent)
        self.session, self._store, self._notifier = session, session.store, notifier
        self._peaks: tuple[object, PeakActivations] | None = None  # with the inputs that they are for
        self._store.subscribe(self._synchronize_panes)
        session.dataset_context.changed.connect(self._discard_peaks)

    @property
    def blocks(self) -> list[Block]:
        return list_pane_blocks(self.session.result)

    @property
    def selection(self) -> FeatureSelection | None:
        return FeatureSelection.from_pane(self._store.state.pane)

    @property
    def selected_block(self) -> Block | None:
        selection, blocks = self.selection, self.blocks
        return selection.find_block(blocks) if selection and blocks else None

    def select_block(self, block: Block | None) -> None:
        """Show the cells of `block`, or the input for None."""
        state = self._store.state
        if block is not None:
            self._show(replace(self.selection or FeatureSelection(), branch=block.branch, stage=block.stage))
        elif self.selection is not None:
            pane = replace(state.pane, color="plain", color_args=())
            if is_side_by_side(state):
                state = replace(state, panes=(pane,), active=0)
            self._store.set("Show the input", state.with_pane(state.active, pane))

    def step_block(self, direction: int) -> None:
        """Select the next or previous block in the order of computation, passing through the input."""
        if blocks := self._require_blocks():
            sequence = [None, *blocks]
            self.select_block(sequence[(sequence.index(self.selected_block) + direction) % len(sequence)])

    def set_view(self, view: str) -> None:
        if self._require_blocks():
            self._show(replace(self._resolve_selection(), view=view))

    def set_channel(self, channel: int) -> None:
        if self._require_blocks():
            self._show(replace(self._resolve_selection(), view="channel", channel=channel))

    def toggle_side_by_side(self) -> None:
        state = self._store.state
        if is_side_by_side(state):
            self._store.change("Close comparison", panes=(state.pane,), active=0)
        elif any(block.branch == "dgfe" for block in self.blocks):
            selection = self._resolve_selection()
            stage = replace(selection, branch="encoder").find_block(self.blocks).stage
            self._store.change(
                "Compare", panes=_make_pair(state.pane, replace(selection, stage=stage)), active=0
            )
        elif self._require_blocks():
            self._notifier.show_notice("This model was trained without the DGFE branch.")

    def toggle_branch(self, block: Block | None = None) -> None:
        """Switch `block`, by default the selected one, off or on again. At most one is off."""
        block, disabled = block or self.selected_block, self._store.state.pane.disabled_branch
        if block is not None and block.can_disable and disabled != (block.branch, block.stage):
            label = f"Switch off {format_block_title(block)}"
            self._store.change_pane(label, disabled_branch=(block.branch, block.stage))
        elif disabled is not None:
            self._store.change_pane("Switch the branch on", disabled_branch=None)
        elif self._require_blocks():
            self._notifier.show_status("Select an encoder or DGFE block to switch it off.")

    def list_top_shapes(self) -> None:
        """List in the gallery the open split's shapes on which the selected channel peaks highest."""
        context, result = self.session.dataset_context, self.session.result
        if not (blocks := self._require_blocks()) or result is None or (model := result.model) is None:
            return
        if (dataset := context.dataset) is None:
            self._notifier.show_notice("Open a data set's folder first.")
            return
        selection = replace(self._resolve_selection(), view="channel")
        self._show(selection)
        settings, samples = result.pane.settings, dataset.split(context.split)
        settings = replace(settings, up=dataset.up) if settings.up == "auto" else settings
        inputs = model.fingerprint, settings

        def compute_peaks(job: Job) -> PeakActivations:
            from fgcore.inference.grid_model import GridModel
            from fgviewer.network.channel_ranking import compute_peak_activations

            assert isinstance(model, GridModel)
            return compute_peak_activations(job, model, dataset, samples, settings, blocks)

        def show_ranking(peaks: PeakActivations) -> None:
            self._peaks = inputs, peaks
            block = selection.find_block(blocks)
            self._show_top_shapes(peaks, block, selection.get_channel(block))

        if self._peaks is not None and self._peaks[0] == inputs:
            show_ranking(self._peaks[1])
        else:
            self.session.jobs.start("Measuring activations", compute_peaks, show_ranking, key=RANKING_JOB)

    def _show_top_shapes(self, peaks: PeakActivations, block: Block, channel: int) -> None:
        title = f"{format_block_title(block)}, channel {channel}"
        if names := peaks.rank_samples(block, channel)[:TOP_SHAPE_COUNT]:
            self.session.dataset_context.show_samples(title, names)
            failures = f"; {peaks.failed_count:,} could not be read" if peaks.failed_count else ""
            shape_count = len(peaks.sample_names)
            self._notifier.show_status(
                f"{title}: the {len(names)} highest peaks of {shape_count:,} shapes{failures}"
            )
        else:
            self._notifier.show_notice(f"{title} is zero on all {len(peaks.sample_names):,} shapes.")

    def _discard_peaks(self) -> None:
        self._peaks = None
        self.session.jobs.discard(RANKING_JOB)

    def _require_blocks(self) -> list[Block]:
        result = self.session.result
        if not (blocks := self.blocks) and result is not None and result.prediction is not None:
            self._notifier.show_notice(NOT_APPLICABLE)
        return blocks

    def _resolve_selection(self) -> FeatureSelection:
        """The selection with the block that is displayed for it; by default the first encoder block."""
        selection = self.selection or FeatureSelection()
        block = selection.find_block(self.blocks)
        return replace(selection, branch=block.branch, stage=block.stage)

    def _show(self, selection: FeatureSelection) -> None:
        state = self._store.state
        if not is_side_by_side(state):
            state = state.with_pane(state.active, selection.apply_to(state.pane))
        elif selection.branch in PAIRED_BRANCHES:
            state = replace(
                state, panes=_make_pair(state.pane, selection), active=PAIRED_BRANCHES.index(selection.branch)
            )
        else:
            state = replace(state, panes=(selection.apply_to(state.pane),), active=0)
        self._store.set("Show activations", state)

    def _synchronize_panes(self, state: ViewState, old_state: ViewState) -> None:
        """Side by side, a change of one pane's settings, model or erased cells applies to both."""
        if len(state.panes) != 2 or not is_side_by_side(old_state) or is_side_by_side(state):
            return
        selection, other = FeatureSelection.from_pane(state.pane), 1 - state.active
        if (
            selection == FeatureSelection.from_pane(old_state.pane)
            and state.panes[other] == old_state.panes[other]
        ):
            synchronized = replace(state.pane, color_args=state.panes[other].color_args)
            self._store.set(None, state.with_pane(other, synchronized))


def _make_pair(pane: Pane, selection: FeatureSelection) -> tuple[Pane, ...]:
    return tuple(replace(selection, branch=branch).apply_to(pane) for branch in PAIRED_BRANCHES)
