"""Removing from a workspace the masks that are outdated and the Python models that may not run."""

from dataclasses import dataclass, replace
from pathlib import Path

from fgviewer.jobs.resource_cache import LoadedShape, ResourceCache
from fgviewer.state.view import Pane, Source, get_file_stamp
from fgviewer.state.workspace import Workspace

# Files that are copied or checked out together get slightly different modification times.
MODIFICATION_TOLERANCE_NS = 60 * 10**9


@dataclass(frozen=True, eq=False)
class MaskCheck:
    workspace: Workspace  # without the outdated masks
    notices: tuple[str, ...]
    shapes: tuple[LoadedShape, ...]  # references that keep large shapes cached until they are displayed


def check_masks(workspace: Workspace, workspace_path: Path, resources: ResourceCache) -> MaskCheck:
    """Read each masked shape, and drop the edits of those whose points have changed."""
    panes, notices, shapes = [], [], []
    for pane in workspace.state.panes:
        if (source := pane.source) is not None and pane.mask is not None:
            shapes.append(loaded := resources.load_shape(source))
            expected_digest = workspace.points_digests.get(pane.mask)
            if pane.mask.count != len(loaded.shape.points) or expected_digest not in (
                None,
                loaded.points_digest,
            ):
                notices.append(
                    f"{source.title} has changed since {workspace_path.name} was saved, so its crop and "
                    "objects were not applied. The whole file is shown."
                )
                pane = replace(pane.without_scan(), mask=None, erased=(), level=None, category=None)
            elif expected_digest is None and _is_modified_after(source, workspace_path):
                notices.append(
                    f"{source.title} is newer than {workspace_path.name}, which stores no checksum. "
                    "Check that its crop and objects still fit."
                )
        panes.append(pane)
    checked = replace(workspace, state=replace(workspace.state, panes=tuple(panes)))
    return MaskCheck(checked, tuple(dict.fromkeys(notices)), tuple(shapes))


def list_disallowed_models(workspace: Workspace, resources: ResourceCache) -> list[str]:
    panes = workspace.state.panes
    names = (name for pane in panes for name in (pane.model, pane.parts_model, pane.scan.previous_model))
    return [name for name in dict.fromkeys(names) if name and not resources.is_model_allowed(name)]


def replace_with_default_models(workspace: Workspace, names: list[str]) -> Workspace:
    default = Pane()
    panes = tuple(
        replace(
            pane,
            model=default.model if pane.model in names else pane.model,
            parts_model=default.parts_model if pane.parts_model in names else pane.parts_model,
            scan=replace(pane.scan, previous_model=None) if pane.scan.previous_model in names else pane.scan,
        )
        for pane in workspace.state.panes
    )
    return replace(workspace, state=replace(workspace.state, panes=panes))


def _is_modified_after(source: Source, path: Path) -> bool:
    return source.stamp > get_file_stamp(path) + MODIFICATION_TOLERANCE_NS
