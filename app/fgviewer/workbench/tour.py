"""The desk/table tour of the bundled samples."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from fgcore.settings import Settings
from fgviewer.state.view import apply_model
from fgviewer.workbench.color_modes import EVIDENCE
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.selection import SampleFilter

if TYPE_CHECKING:
    from fgcore.analysis.results import SampleResult

TOUR_MODEL = "modelnet10"
CLASS_PAIR = ("desk", "table")
NEXT_STEPS = (
    "Green speaks for its true class and purple for the rival. Press W to see why, "
    "→ for the next shape, and 1 to 4 to give a verdict."
)


def start_tour(controller: WorkbenchController) -> None:
    """Evaluate the bundled samples with the shipped model's defaults, and show its desk/table errors."""
    from fgcore.datasets import bundled_samples

    controller.window.documents.leave_workspace()
    pane = apply_model(controller.store.state.pane.without_scan(), TOUR_MODEL)
    pane = replace(pane, settings=Settings(), corruption=None)
    controller.store.change("Start the tour", panes=(pane,), active=0)
    controller.open_dataset(bundled_samples(), partial(_show_confused_samples, controller))


def _show_confused_samples(controller: WorkbenchController) -> None:
    """List every desk and table: desks predicted as tables, then the reverse, then the least confident."""
    evaluation = controller.model.evaluation
    assert evaluation is not None
    confusions = [CLASS_PAIR, CLASS_PAIR[::-1]]

    def get_sort_key(outcome: SampleResult) -> tuple[int, float]:
        if (pair := (outcome.truth, outcome.label)) in confusions:
            return confusions.index(pair), -outcome.confidence
        return len(confusions), outcome.confidence

    outcomes = sorted((o for o in evaluation.outcomes if o.truth in CLASS_PAIR), key=get_sort_key)
    first, names = outcomes[0], tuple(outcome.sample.name for outcome in outcomes)
    controller.apply_filter(SampleFilter("Desks and tables", first.truth, first.label, names=names))
    controller.session.set_color(EVIDENCE)
    controller.window.show_panel("confusion")
    if first.wrong:
        finding = f"This {first.truth} is predicted as a {first.label}."
    else:
        finding = f"No desk or table is mistaken; this {first.truth} is the least certain."
    controller.window.show_notice(f"{finding} {NEXT_STEPS}")
