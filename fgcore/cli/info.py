"""`fgcore info`: the contents of shape files."""

from functools import partial
from pathlib import Path

from fgcore.cli import options
from fgcore.cli.output import Record, report_each


def info(
    files: options.FilesArgument,
    model: options.ModelOption = None,
    grid: options.GridOption = None,
    k: options.KOption = None,
    points: options.PointsOption = None,
    seed: options.SeedOption = 0,
    up: options.UpOption = None,
    sampler: options.SamplerOption = None,
    device: options.DeviceOption = "auto",
    as_json: options.JsonOption = False,
    columns: options.ColumnsOption = None,
) -> None:
    """Show each file's points, faces and bounds.

    It accepts the options of predict, so that a script can pass the same to both. Only --columns applies.
    """
    report_each(files, partial(_read_record, columns=columns), _format_record, as_json)


def _read_record(path: Path, columns: str | None) -> Record:
    import numpy as np

    from fgcore.formats import load

    shape = load(path, columns)
    return {
        "points": len(shape.points),
        "dropped": shape.dropped,
        "faces": 0 if shape.faces is None else len(shape.faces),
        "bounds": shape.bounds.tolist(),
        "colors": shape.colors is not None,
        "normals": shape.normals is not None,
        "labels": [] if shape.labels is None else np.unique(shape.labels[shape.labels >= 0]).tolist(),
        "label_names": shape.label_names,
        "columns": shape.columns,
        "declared_up": shape.up,
    }


def _format_record(record: Record) -> str:
    if record["faces"]:
        details = [f"{record['points']:,} vertices", f"{record['faces']:,} triangles"]
    else:
        details = [f"{record['points']:,} points"]
    optional_details = {
        "dropped": f"{record['dropped']:,} dropped as invalid",
        "colors": "colours",
        "normals": "normals",
        "labels": f"{len(record['labels']):,} distinct labels",
        "label_names": f"named {', '.join(record['label_names'])}",
        "columns": f"columns {record['columns']}",
    }
    details += [text for key, text in optional_details.items() if record[key]]
    lines = [f"{record['path']}: {', '.join(details)}"]
    for axis, low, high in zip("xyz", *record["bounds"], strict=True):
        digits = 12 if max(abs(low), abs(high)) > 1000 * (high - low) else 7  # far from the origin
        lines.append(f"  {axis}  {low:.{digits}g} to {high:.{digits}g}  (size {high - low:.6g})")
    return "\n".join(lines)
