"""Saving the workbench's results, verdicts and plots."""

from functools import partial
from pathlib import Path

from fgcore.datasets.corrections import write_corrections
from fgcore.errors import InputError
from fgviewer.jobs.runner import Job
from fgviewer.widgets.vector_export import VECTOR_FILE_FILTER, write_vector_figure
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.tasks import correct_results, report_step

RESULT_FORMATS = {"Predictions and verdicts (CSV)": "csv", "Embeddings (NPZ)": "npz", "Report (HTML)": "html"}
# Title: the key of the panel, and its attribute that holds the plot.
PLOTS = {
    "Confusion matrix": ("confusion", "matrix"),
    "Part confusion matrix": ("part_scores", "matrix"),
    "Precision-recall curves": ("classes", "curves"),
    "Sweep accuracy": ("sweep", "score_map"),
    "Sweep latency": ("sweep", "latency_map"),
    "Embedding map": ("map", "scatter_plot"),
    "Difference between runs": ("runs", "matrix"),
}


def export_results(controller: WorkbenchController, title: str, suffix: str) -> None:
    """Write the run against the original labels; the report adds the corrected metrics beside them."""
    model, window = controller.model, controller.window
    if model.dataset is None or model.run is None or not model.run.is_finished:
        window.show_notice("Evaluate a data set completely first (F5).")
        return
    dataset, run, evaluation = model.dataset, model.run, model.run.evaluation
    verdicts, corrected_dataset = model.verdict_store.verdicts, model.corrected_dataset

    def write_file(job: Job, path: Path) -> None:

        from fgcore.analysis.exports import write_csv, write_embeddings
        from fgcore.analysis.report import write_report

        if suffix == "csv":
            write_csv(path, dataset, evaluation, verdicts)
        elif suffix == "npz":
            write_embeddings(path, evaluation)
        else:
            corrected = None
            if corrected_dataset is not None:
                corrected = correct_results(job, model.session, corrected_dataset, run).evaluation
            write_report(path, dataset, evaluation, verdicts, partial(report_step, job), corrected=corrected)

    suggested_name = f"{_get_file_stem(controller)}.{suffix}"
    if path := window.prompt_for_save_path(title, suggested_name, f"{title} (*.{suffix})"):
        work = partial(write_file, path=path)
        model.jobs.start(
            f"Writing {path.name}", work, lambda _: window.show_status(f"Saved {path}"), saves=True
        )


def export_verdicts(controller: WorkbenchController) -> None:
    window, dataset = controller.window, controller.model.dataset
    if dataset is None or not (corrections := controller.model.verdict_store.corrections):
        window.show_notice("This data set has no verdicts or part edits yet.")
        return
    suggested_name = f"{dataset.root.name}-verdicts.json"
    if path := window.prompt_for_save_path("Verdicts for training", suggested_name, "Verdicts (*.json)"):
        controller.model.jobs.start(
            None,
            lambda job: write_corrections(path, dataset, corrections),
            lambda _: window.show_status(f"Saved {path}. Pass it to fgcore train --verdicts."),
            saves=True,
        )


def export_plot(controller: WorkbenchController, title: str) -> None:
    window, (panel_key, attribute) = controller.window, PLOTS[title]
    window.show_panel(panel_key)
    panel = window.panel(panel_key)
    panel.refresh_if_visible()
    if problem := panel.get_empty_message() or panel.get_export_problem():
        window.show_notice(f"{title}: nothing to save yet. {problem}")
        return
    is_corrected = controller.model.uses_corrections and controller.model.corrected is not None
    labels = "-corrected" if is_corrected and panel_key != "sweep" else ""
    suggested_name = f"{_get_file_stem(controller)}{labels}-{title.lower().replace(' ', '-')}.svg"
    if path := window.prompt_for_save_path(title, suggested_name, VECTOR_FILE_FILTER):
        try:
            write_vector_figure(getattr(panel, attribute), path)
        except (InputError, OSError) as error:
            window.show_error(f"{title} was not saved: {error}")
        else:
            window.show_status(f"Saved {path}")


def _get_file_stem(controller: WorkbenchController) -> str:
    """Return "<data set>-<model>", in characters that every file system accepts."""
    dataset, evaluation = controller.model.dataset, controller.model.evaluation
    assert dataset is not None
    stem = dataset.root.name if evaluation is None else f"{dataset.root.name}-{evaluation.model}"
    return "".join(character if character.isalnum() or character in "-_ " else "-" for character in stem)
