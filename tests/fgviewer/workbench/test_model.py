"""The workbench's model, without a window."""

from dataclasses import replace

import pytest

from fgcore.analysis.rescoring import rescore_evaluation
from fgcore.datasets.correction_store import CorrectionStore
from fgviewer.session import Session
from fgviewer.state.view import ViewState
from fgviewer.workbench import labeling
from fgviewer.workbench.model import WorkbenchModel
from fgviewer.workbench.selection import CORRECTED, UNKNOWN, Selection, select_samples


@pytest.fixture
def open_model(qtbot):
    """open_model(directory, model_name): an evaluated WorkbenchModel, and a function that waits for it."""
    sessions = []

    def open_and_evaluate(directory, model_name):
        session = Session(ViewState(), "cpu")
        sessions.append(session)
        session.failed.connect(pytest.fail)
        session.set_model(model_name)
        model = WorkbenchModel(session)
        model.open_dataset(directory, lambda _: model.start_evaluation("first"))

        def wait_until_idle():
            qtbot.waitUntil(session.is_idle, timeout=180_000)

        wait_until_idle()
        return model, wait_until_idle

    yield open_and_evaluate
    for session in sessions:
        session.close()


def test_other_features_see_the_data_set_and_unknown_shapes_can_be_listed(open_model, furniture_directory):
    model, _ = open_model(furniture_directory, "modelnet10")
    context = model.session.dataset_context
    assert (context.dataset, context.split) == (model.dataset, "test")
    assert context.verdicts_path == CorrectionStore(model.dataset).path
    assert [run.name for run in model.history.runs] == ["first"]

    outcomes = tuple(
        replace(outcome, unknown=row == 3) for row, outcome in enumerate(model.evaluation.outcomes)
    )
    evaluation, corrections = replace(model.evaluation, outcomes=outcomes), model.verdict_store.corrections
    listed = select_samples(Selection(status=UNKNOWN), model.dataset, "test", evaluation, corrections)
    assert listed == [outcomes[3].sample]


def test_part_edits_of_a_selection_count_without_a_new_run(open_model, parts_directory):
    model, wait_until_idle = open_model(parts_directory, "shapenetpart")
    run, names = model.run, tuple(model.evaluation.by_name)
    model.set_selected_names(names)
    labeling.swap_worst_part_pairs(model)
    wait_until_idle()
    assert list(model.verdict_store.corrections.part_edits) == ["farmhouse-table"]
    labeling.accept_predicted_parts(model)
    wait_until_idle()
    assert model.run is run and run.evaluation.instance_miou < model.corrected.evaluation.instance_miou == 1

    # Another feature stores an edit and announces it.
    CorrectionStore(model.dataset).save_part_edit(names[0], None)
    model.session.dataset_context.corrections_changed.emit()
    wait_until_idle()
    model.update_selection(status=CORRECTED)
    assert set(model.playlist.row_by_name) == set(names[1:])
    assert model.get_outcome(names[0], corrected=True).iou == model.get_outcome(names[0]).iou

    # Incremental updates equal a full rescoring, also after a class correction.
    model.set_selected_names(names[1:3])
    labeling.relabel_samples(model, "table")
    wait_until_idle()
    expected = rescore_evaluation(run.evaluation, model.corrected_dataset)
    assert model.corrected_dataset.relabeled
    assert [(outcome.truth, outcome.iou) for outcome in model.corrected.evaluation.outcomes] == [
        (outcome.truth, outcome.iou) for outcome in expected.outcomes
    ]
