from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fgviewer.state.store import Store
from fgviewer.state.view import Mask, ViewState


def get_grid_size(store):
    return store.state.pane.settings.grid


@given(st.lists(st.one_of(st.integers(8, 64), st.sampled_from(["undo", "redo"]))))
def test_undo_and_redo_equal_a_list_of_states_with_an_index(operations):
    store, history, index = Store(ViewState()), [None], 0
    for operation in operations:
        if operation == "undo":
            store.undo()
            index = max(index - 1, 0)
        elif operation == "redo":
            store.redo()
            index = min(index + 1, len(history) - 1)
        else:
            store.change_settings("Change G", grid=operation)
            if operation != history[index]:
                history, index = [*history[: index + 1], operation], index + 1
        assert get_grid_size(store) == history[index]


def test_a_drag_is_one_undo_entry():
    store = Store(ViewState())
    for grid_sizes in ((10, 11, 12), (20, 21)):
        store.begin_gesture()
        for grid_size in grid_sizes:
            store.change_settings("Change G", grid=grid_size)
        store.end_gesture()
    store.undo()
    assert get_grid_size(store) == 12
    store.undo()
    assert (get_grid_size(store), store.undo_label) == (None, None)


def test_rolling_back_drops_the_entries_that_failed():
    store = Store(ViewState())
    store.change_settings("Valid", grid=10)
    valid_state = replace(store.state, cell=(0.5, 0.5, 0.5))
    store.change_settings("Failed", grid=11)
    store.change_settings("Failed again", grid=12)
    store.roll_back(valid_state)
    assert (store.state, store.undo_label) == (valid_state, "Valid")


def test_neither_undo_nor_redo_reaches_the_stored_data_of_a_discarded_scope():
    store, swapped_scopes = Store(ViewState()), []
    for scope in ("closed", "open", "closed"):
        store.push_external_change("Verdict", lambda scope=scope: swapped_scopes.append(scope), scope)
    store.undo()
    store.discard_external_changes("closed")
    for operation in (store.redo, store.undo, store.undo, store.undo):
        operation()
    assert swapped_scopes == ["closed", "open"]


def test_stored_data_is_reverted_before_the_listeners_run():
    store, events = Store(ViewState()), []
    store.set("Paint", replace(store.state, cell=(0, 0, 0)), swap=lambda: events.append("swap"))
    store.subscribe(lambda state, old_state: events.append(state.cell))
    store.undo()
    assert events == ["swap", None]


@given(st.lists(st.booleans(), min_size=1))
def test_a_mask_unpacks_to_what_was_packed(keep):
    assert Mask.from_array(np.array(keep)).to_array().tolist() == keep
