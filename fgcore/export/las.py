"""Labeled LAS and LAZ. The format cannot store NaN, so a `row` field has each point's source row."""

import copy
import json
from pathlib import Path

import laspy
import numpy as np
from laspy.header import Version
from laspy.point.dims import is_point_fmt_compatible_with_version, preferred_file_version_for_point_format

from fgcore.errors import InputError
from fgcore.export.rows import LabeledRows
from fgcore.formats.fields import COLOR, POSITION
from fgcore.formats.las import CHUNK_POINTS, GENERATING_SOFTWARE
from fgcore.formats.las_crs import compute_vertical_scale

_MAX_INTEGER = 2**31 - 1000
_MILLIMETER = 1e-3
_NAMES_RECORD = ("fgviewer", 1)


def write_rows(path: Path, rows: LabeledRows) -> None:
    """Write LAS or LAZ, by the suffix of `path`. A LAS source keeps its records and header."""
    source = rows.shape.path
    is_las = source is not None and source.suffix.lower() in (".las", ".laz") and source.is_file()
    try:
        if not (source and is_las and _extend_source(path, rows, source)):
            _write_new_file(path, rows)
    except (laspy.LaspyException, RuntimeError) as error:  # the LAZ encoder's exception for a full disk
        raise OSError(str(error)) from error


def _add_fields(header: laspy.LasHeader, columns: dict[str, np.ndarray], rows: LabeledRows) -> None:
    header.remove_extra_dims(set(columns) & set(header.point_format.extra_dimension_names))
    header.add_extra_dims([laspy.ExtraBytesParams(name, values.dtype) for name, values in columns.items()])
    header.vlrs[:] = [record for record in header.vlrs if record.user_id not in ("copc", _NAMES_RECORD[0])]
    header.vlrs.append(laspy.VLR(*_NAMES_RECORD, "part names", json.dumps(list(rows.part_names)).encode()))
    header.generating_software = GENERATING_SOFTWARE


def _copy_header(source_header: laspy.LasHeader) -> laspy.LasHeader:
    """Copy a header, with a version that laspy can write and that defines its point format."""
    header = copy.deepcopy(source_header)
    version, format_id = str(header.version), header.point_format.id
    if version not in laspy.supported_versions() or not is_point_fmt_compatible_with_version(
        format_id, version
    ):
        header.version = Version.from_str(preferred_file_version_for_point_format(format_id))
    return header


def _extend_source(path: Path, rows: LabeledRows, source: Path) -> bool:
    """Copy the source's records with the new fields, preserving its coordinate system and attributes.

    Withheld points are copied with part -1, unless the shape is a subset. Returns False if the source no
    longer contains the shape's points.
    """
    shape = rows.shape
    source_rows = np.arange(len(shape.points)) if shape.rows is None else shape.rows
    with laspy.open(source) as reader:
        if reader.header.point_count != shape.row_count:
            return False
        header, axis_scales = _copy_header(reader.header), [1, 1, compute_vertical_scale(reader.header)]
        added_names = {*rows.fields, "row"}
        if "part" in header.point_format.extra_dimension_names:  # labels in other fields are not overwritten
            added_names.add("source_label")
        columns = rows.collect_columns(include_row_index=not rows.includes_dropped_rows)
        columns = {name: values for name, values in columns.items() if name in added_names}
        _add_fields(header, columns, rows)
        with laspy.open(path, "w", header=header) as writer:
            for row_slice in rows.iterate_slices(shape.row_count, CHUNK_POINTS):
                point_slice = slice(*np.searchsorted(source_rows, [row_slice.start, row_slice.stop]))
                point_rows = source_rows[point_slice] - row_slice.start
                source_records = reader.read_points(CHUNK_POINTS).array
                records = laspy.ScaleAwarePointRecord.zeros(len(source_records), header=header)
                for name in records.array.dtype.names:
                    if name in columns:
                        records.array[name] = -1 if columns[name].dtype.kind == "i" else 0
                        records.array[name][point_rows] = columns[name][point_slice]
                    else:
                        records.array[name] = source_records[name]
                points = np.column_stack([records.x, records.y, records.z])[point_rows] * axis_scales
                if not np.array_equal(points, shape.points[point_slice]):
                    return False
                writer.write_points(records[point_rows] if shape.excluded else records)
            if header.evlrs:
                header.evlrs[:] = [record for record in header.evlrs if record.user_id != "copc"]
                writer.write_evlrs(header.evlrs)
    return True


def _write_new_file(path: Path, rows: LabeledRows) -> None:
    columns = rows.collect_columns(include_row_index=True)
    header = laspy.LasHeader(version="1.4", point_format=6 if rows.shape.colors is None else 7)
    header.global_encoding.wkt = True  # required for point formats 6 to 10
    header.offsets, header.scales = _compute_quantization(rows.shape.points)
    _add_fields(header, {name: columns[name] for name in columns if name not in POSITION + COLOR}, rows)
    with laspy.open(path, "w", header=header) as writer:
        for row_slice in rows.iterate_slices(len(rows.shape.points), CHUNK_POINTS):
            record = laspy.ScaleAwarePointRecord.zeros(row_slice.stop - row_slice.start, header=header)
            record.return_number[:] = record.number_of_returns[:] = 1
            for name, values in columns.items():
                if name in POSITION:
                    axis = POSITION.index(name)
                    steps = (values[row_slice].astype(np.float64) - header.offsets[axis]) / header.scales[
                        axis
                    ]
                    record.array[name.upper()] = steps.round()
                else:
                    record.array[name] = (
                        values[row_slice].astype(np.uint16) * 257 if name in COLOR else values[row_slice]
                    )
            writer.write_points(record)


def _compute_quantization(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (3,) offsets and the smallest (3,) scales with which every point fits in int32."""
    low = np.array([axis.min() for axis in points.T], np.float64)
    high = np.array([axis.max() for axis in points.T], np.float64)
    min_step = max(float((high - low).max()) / 2 / _MAX_INTEGER, 1e-30)
    step = 10.0 ** np.ceil(np.log10(min_step))
    if step > _MILLIMETER:
        step = min_step
        inlier_extent = np.ptp(
            np.quantile(points[:: len(points) // 10_000 + 1], [0.1, 0.9], axis=0), axis=0
        ).max()
        if step / 2 > max(_MILLIMETER, 1e-6 * inlier_extent):
            raise InputError(
                f"LAS would round coordinates to steps of {step:.2g}, because some points are "
                "far from the others; crop the outliers, or export PLY or CSV"
            )
    return np.round((low + high) / 2 / (1000 * step)) * 1000 * step, np.full(3, step)
