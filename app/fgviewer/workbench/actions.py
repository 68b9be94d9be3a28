"""The workbench's menu entries and keys."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog

from fgcore.datasets.verdicts import KINDS
from fgviewer.workbench import exports, labeling
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.panels.unmatched_dialog import show_unmatched_names
from fgviewer.workbench.tour import start_tour

MENU = "Data set"
VERDICT_MENU = f"{MENU}/Verdict"
PART_MENU = f"{MENU}/Part labels of the selection"
EXPORT_MENU = "File/Export"


def add_actions(controller: WorkbenchController) -> None:
    window, model = controller.window, controller.model
    add_action = window.add_action

    def call_panel(key: str, method_name: str) -> None:
        window.show_panel(key)
        getattr(window.panel(key), method_name)()

    add_action(MENU, "Tour the bundled samples", partial(start_tour, controller))
    window.add_welcome_action("Take the desk/table tour", partial(start_tour, controller))
    add_action(MENU, "Evaluate with these settings", lambda: model.start_evaluation(), "F5")
    add_action(MENU, "Open predictions…", partial(_prompt_for_predictions, controller, False))
    add_action(
        MENU, "Open a directory of part predictions…", partial(_prompt_for_predictions, controller, True)
    )
    add_action(MENU, "List unmatched predictions…", partial(show_unmatched_names, controller))
    add_action(MENU, "Name this run…", partial(call_panel, "runs", "rename_selected_run"))
    corrected_action = add_action(
        MENU, "Score against corrected labels", model.set_uses_corrections, checkable=True
    )
    model.changed.connect(lambda: corrected_action.setChecked(model.uses_corrections))
    add_action(MENU, "Search samples", partial(call_panel, "samples", "start_search"), "Ctrl+F")
    add_action(MENU, "Select all listed samples", partial(call_panel, "samples", "select_all"), "Ctrl+A")
    add_action(MENU, "Show evidence", controller.toggle_evidence, "E")
    add_action(MENU, "Explain this prediction", partial(window.show_panel, "why"), "W")

    for number, kind in enumerate(KINDS, start=1):
        add_action(VERDICT_MENU, kind.capitalize(), partial(labeling.set_verdict, model, kind), str(number))
    add_action(VERDICT_MENU, "Relabel as…", partial(call_panel, "samples", "start_relabeling"), "5")
    add_action(VERDICT_MENU, "Write a note", partial(call_panel, "samples", "start_note"), "V")
    add_action(VERDICT_MENU, "Remove the verdict", partial(labeling.set_verdict, model, None), "0")
    add_action(VERDICT_MENU, "Import verdicts…", partial(_prompt_for_verdicts, controller))
    add_action(PART_MENU, "Swap the parts that look swapped", partial(labeling.swap_worst_part_pairs, model))
    add_action(PART_MENU, "Accept the predicted parts", partial(labeling.accept_predicted_parts, model))
    add_action(PART_MENU, "Restore the original parts", partial(labeling.revert_part_edits, model))

    for title, suffix in exports.RESULT_FORMATS.items():
        add_action(EXPORT_MENU, f"{title}…", partial(exports.export_results, controller, title, suffix))
    add_action(EXPORT_MENU, "Verdicts for training (JSON)…", partial(exports.export_verdicts, controller))
    for title in exports.PLOTS:
        add_action(
            f"{EXPORT_MENU}/Plot as SVG or PDF",
            f"{title}…",
            partial(exports.export_plot, controller, title),
        )


def _prompt_for_predictions(controller: WorkbenchController, is_directory: bool) -> None:
    window = controller.window
    if controller.model.dataset is None:
        window.show_notice("Open the data set that the predictions belong to first.")
        return
    if is_directory:
        path = QFileDialog.getExistingDirectory(window, "Open a directory of per-point label files")
    else:
        filters = "Predictions (*.csv *.tsv *.txt *.npz);;All files (*)"
        path = QFileDialog.getOpenFileName(window, "Open predictions", "", filters)[0]
    if path:
        controller.open_predictions(Path(path))


def _prompt_for_verdicts(controller: WorkbenchController) -> None:
    if controller.model.dataset is None:
        controller.window.show_notice("Open the data set that the verdicts belong to first.")
    elif path := QFileDialog.getOpenFileName(controller.window, "Import verdicts", "", "Verdicts (*.json)")[
        0
    ]:
        controller.model.verdict_store.import_file(Path(path))
