"""Workspace files: the view state, the camera and each feature's data, as versioned JSON."""

import base64
import json
import math
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fgcore.analysis.corruptions import Corruption
from fgcore.errors import InputError
from fgcore.inference.model_names import is_python_model, split_python_model
from fgcore.settings import Settings, check_range
from fgcore.system.atomic_write import atomic_path
from fgviewer.state.camera import Camera
from fgviewer.state.models import is_live_model
from fgviewer.state.scan import ScanState
from fgviewer.state.stored_paths import decode_path, encode_path
from fgviewer.state.view import LAYERS, Box, Mask, Pane, Slice, Source, ViewState, as_point, get_file_stamp
from fgviewer.state.workspace_migration import migrate_version_1

SUFFIX = ".fgview"
FORMAT = "fgviewer workspace"
VERSION = 2

Json = dict[str, Any]


@dataclass(frozen=True)
class Workspace:
    state: ViewState
    camera: Camera
    files: tuple[Source, ...] = ()  # the files that the arrow keys step through, if there is no data set
    features: Json = field(default_factory=dict)
    # For each mask, `LoadedShape.points_digest` of the shape that it was made for. Version 1 has none.
    points_digests: dict[Mask, str] = field(default_factory=dict)


def save_workspace(workspace: Workspace, path: Path) -> None:
    """Write `workspace` atomically. Part-label edits are not included: they have their own store."""
    state, camera, directory = workspace.state, workspace.camera, path.parent
    document = {
        "format": FORMAT,
        "version": VERSION,
        "panes": [_encode_pane(pane, workspace.points_digests, directory) for pane in state.panes],
        "active": state.active,
        "layers": sorted(state.layers),
        "slice": state.slice
        and {"axis": state.slice.axis, "position": state.slice.position, "flipped": state.slice.flipped},
        "cell": state.cell,
        "camera": {
            "azimuth": camera.azimuth,
            "elevation": camera.elevation,
            "distance": camera.distance,
            "target": camera.target,
        },
        "files": [_encode_source(source, directory) for source in workspace.files],
        "features": workspace.features,
    }
    with atomic_path(path) as temporary_path:
        temporary_path.write_text(json.dumps(document, indent=1), encoding="utf-8")


def load_workspace(path: Path) -> Workspace:
    """Read a workspace of any version. No shape is read and no model is loaded."""
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != FORMAT:
            raise InputError(f"format is {document['format']!r}, expected {FORMAT!r}")
        if document["version"] > VERSION:
            raise InputError(f"format version {document['version']} is newer than the supported {VERSION}")
        if document["version"] == 1:
            document = migrate_version_1(document)
        return _decode_workspace(document, path.parent)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, zlib.error) as error:
        cause = error if isinstance(error, InputError) else f"it is damaged ({type(error).__name__}: {error})"
        raise InputError(f"{path}: cannot open this workspace: {cause}") from error


def _decode_workspace(document: Json, directory: Path) -> Workspace:
    panes = tuple(_decode_pane(pane, directory) for pane in document["panes"])
    check_range("the number of panes", len(panes), (1, 2))
    check_range("the active pane", document["active"], (0, len(panes) - 1))
    state = ViewState(
        panes=panes,
        active=document["active"],
        layers=frozenset(document["layers"]) & frozenset(LAYERS),
        slice=_decode_slice(document["slice"]) if document["slice"] else None,
        cell=as_point(document["cell"]) if document["cell"] else None,
    )
    return Workspace(
        state,
        _decode_camera(document["camera"]),
        tuple(_decode_source(source, directory) for source in document["files"]),
        dict(document["features"]),
        {
            pane.mask: str(stored["mask"]["points_digest"])
            for pane, stored in zip(panes, document["panes"], strict=True)
            if pane.mask is not None and stored["mask"]["points_digest"]
        },
    )


def _decode_slice(stored: Json) -> Slice:
    check_range("the slice axis", stored["axis"], (0, 2))
    return Slice(stored["axis"], float(stored["position"]), bool(stored["flipped"]))


def _decode_camera(stored: Json) -> Camera:
    azimuth, elevation, distance = (float(stored[name]) for name in ("azimuth", "elevation", "distance"))
    if not all(map(math.isfinite, (azimuth, elevation, distance, *stored["target"]))):
        raise InputError(f"camera values must be finite, not {stored}")
    return Camera(azimuth, elevation, distance, as_point(stored["target"])).apply_zoom(1)


def _encode_pane(pane: Pane, points_digests: dict[Mask, str], directory: Path) -> Json:
    previous_model = pane.scan.previous_model
    return {
        "source": pane.source and _encode_source(pane.source, directory),
        "mask": pane.mask and _encode_mask(pane.mask, points_digests.get(pane.mask)),
        "model": _encode_model(pane.model, directory),
        "parts_model": _encode_model(pane.parts_model, directory),
        "settings": pane.settings.to_record(),
        "level": pane.level,
        "category": pane.category,
        "erased": [{"low": box.low, "high": box.high} for box in pane.erased],
        "color": pane.color,
        "color_args": pane.color_args,
        "isolate": pane.isolate,
        "scan": {
            **pane.scan.to_json(),
            "previous_model": previous_model and _encode_model(previous_model, directory),
        },
        "needs_parts": pane.needs_parts,
        "corruption": pane.corruption
        and {"name": pane.corruption.name, "severity": pane.corruption.severity},
        "disabled_branch": pane.disabled_branch,
    }


def _decode_pane(stored: Json, directory: Path) -> Pane:
    previous_model = stored["scan"]["previous_model"]
    branch, corruption = stored["disabled_branch"], stored["corruption"]
    return Pane(
        source=_decode_source(stored["source"], directory) if stored["source"] else None,
        mask=_decode_mask(stored["mask"]) if stored["mask"] else None,
        model=_decode_model(stored["model"], directory),
        parts_model=_decode_model(stored["parts_model"], directory),
        settings=_decode_settings(stored["settings"]),
        level=Settings(level=as_point(stored["level"])).level if stored["level"] else None,
        category=None if stored["category"] is None else str(stored["category"]),
        erased=tuple(Box(as_point(box["low"]), as_point(box["high"])) for box in stored["erased"]),
        color=str(stored["color"]),
        color_args=tuple(stored["color_args"]),
        isolate=None if stored["isolate"] is None else int(stored["isolate"]),
        scan=replace(
            ScanState.from_json(stored["scan"]),
            previous_model=_decode_model(previous_model, directory) if previous_model else None,
        ),
        needs_parts=bool(stored["needs_parts"]),
        corruption=Corruption(corruption["name"], corruption["severity"]) if corruption else None,
        disabled_branch=(str(branch[0]), int(branch[1])) if branch else None,
    )


def _encode_mask(mask: Mask, points_digest: str | None) -> Json:
    packed = base64.b64encode(mask.packed).decode()
    return {"count": mask.count, "packed": packed, "points_digest": points_digest}


def _decode_mask(stored: Json) -> Mask:
    mask = Mask(stored["count"], base64.b64decode(stored["packed"]))
    # Validated here, where the error message can name the workspace.
    if len(zlib.decompress(mask.packed)) != math.ceil(mask.count / 8):
        raise ValueError(f"the mask does not hold {mask.count} bits")
    return mask


def _decode_settings(stored: Json) -> Settings:
    return Settings(
        grid=stored["grid"],
        k=stored["k"],
        points=stored["points"],
        seed=stored["seed"],
        up=stored["up"],
        sampler=stored["sampler"],
        heading=stored["heading"],
        keep_strays=bool(stored["keep_strays"]),
        level=as_point(stored["level"]) if stored["level"] else None,
    )


def _encode_model(name: str, directory: Path) -> str | Json:
    if is_live_model(name):
        raise InputError(f"a workspace cannot store the model object {name}; open it as FILE.py:FUNCTION")
    if is_python_model(name):
        path, function_name = split_python_model(name)
        return {**encode_path(path, directory), "function": function_name}
    return encode_path(Path(name), directory) if Path(name).is_absolute() else name


def _decode_model(stored: str | Json, directory: Path) -> str:
    if isinstance(stored, str):
        return stored
    path = decode_path(stored, directory)
    return f"{path}:{stored['function']}" if "function" in stored else str(path)


def _encode_source(source: Source, directory: Path) -> Json:
    if source.shape is not None:
        raise InputError(f"a workspace cannot store the in-memory shape {source.title}; open it from a file")
    return {
        "path": encode_path(source.path, directory),
        "dataset": source.dataset and encode_path(source.dataset, directory),
        "name": source.name,
        "truth": source.truth,
        "up": source.up,
        "split": source.split,
        "synthetic": source.synthetic,
        "columns": source.columns,
    }


def _decode_source(stored: Json, directory: Path) -> Source:
    path = decode_path(stored["path"], directory)
    return Source(
        path=path,
        name=str(stored["name"]),
        truth=stored["truth"],
        up=stored["up"],
        dataset=decode_path(stored["dataset"], directory) if stored["dataset"] else None,
        split=stored["split"],
        synthetic=bool(stored["synthetic"]),
        stamp=get_file_stamp(path),
        columns=stored["columns"],
    )
