"""Upgrading the JSON of a version 1 workspace to version 2."""

from pathlib import PurePath
from typing import Any

from fgviewer.state.scan import OBJECTS_COLOR, ScanState

Json = dict[str, Any]

_SCAN_FIELD_TYPES = {"floor_removed": bool, "up": str, "objects": str, "picked": int | None, "color": str}


def migrate_version_1(document: Json) -> Json:
    """Version 1 kept the scan state in `extras`, by file title, and stored no digest with a mask."""
    return {
        **{key: value for key, value in document.items() if key != "extras"},
        "panes": [_migrate_pane(pane, document["extras"]) for pane in document["panes"]],
        "files": [{**source, "columns": None} for source in document["files"]],
    }


def _migrate_pane(pane: Json, extras: Json) -> Json:
    source, settings = pane["source"], pane["settings"]
    scan = _migrate_scan(pane, extras) if source else ScanState()
    return {
        **pane,
        "source": source and {**source, "columns": None},
        "mask": pane["mask"] and {**pane["mask"], "points_digest": None},
        # The floor's up direction used to be written into the settings.
        "settings": {
            "level": None,
            **settings,
            "up": "auto" if settings["up"] == scan.up else settings["up"],
        },
        "level": pane.get("level"),
        "color_args": [] if pane["color"] == OBJECTS_COLOR else pane["color_args"],
        "scan": {**scan.to_json(), "previous_model": None},
        "needs_parts": False,
        "corruption": None,
        "disabled_branch": None,
    }


def _migrate_scan(pane: Json, extras: Json) -> ScanState:
    stored_path = pane["source"]["path"]
    title = pane["source"]["name"] or PurePath(stored_path.get("shipped") or stored_path["absolute"]).name
    floor_title, floor_up = extras.get("scan up") or (None, None)
    up = floor_up if floor_title == title else None
    record = extras.get("scan")
    if (
        not pane["mask"]
        or not isinstance(record, dict)
        or record.get("file") != title
        or not all(isinstance(record.get(name), kind) for name, kind in _SCAN_FIELD_TYPES.items())
    ):
        return ScanState(up=up)
    return ScanState(
        up=record["up"] or up,
        floor_removed=record["floor_removed"],
        objects=record["objects"],
        picked=record.get("picked"),
        previous_color=record["color"],
    )
