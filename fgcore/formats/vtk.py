"""VTK legacy and XML data sets.

Only VTK's I/O and filter modules are imported, which need no display library, and only in the reader process.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import VTK_CHAR, vtkOutputWindow, vtkStringOutputWindow
from vtkmodules.vtkCommonDataModel import vtkPointSet, vtkPolyData
from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter
from vtkmodules.vtkIOLegacy import vtkGenericDataObjectReader
from vtkmodules.vtkIOXML import vtkXMLGenericDataObjectReader

from fgcore.errors import InputError
from fgcore.formats.error_translation import make_corruption_error
from fgcore.formats.fields import COLOR, NORMAL, find_roles
from fgcore.formats.polygons import Polygons, triangulate_strips
from fgcore.formats.shape_builder import build_shape
from fgcore.shape import Shape

# VTK logs a failure instead of raising it, and returns partial data.
_FAILURE_MESSAGE = re.compile(r"^ERROR:.*\n(?:\w+ \(\w+\): )?(.+)|^(Error reading.+)", re.MULTILINE)


def read_shape(path: Path) -> Shape:
    """Read all points of a data set, and its polygons or the boundary surface of its cells."""
    dataset = _read_dataset(path)
    if dataset.GetNumberOfPoints() == 0:
        raise InputError("the file contains no points")
    points = vtk_to_numpy(dataset.GetPoints().GetData())
    return build_shape(points, _extract_polygons(dataset), *_read_attributes(dataset.GetPointData()))


def _read_dataset(path: Path) -> Any:
    data = path.read_bytes()
    log = vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(log)
    reader: Any
    if b"<VTKFile" in data[:4096]:
        reader = vtkXMLGenericDataObjectReader()
        reader.SetFileName(str(path))
    else:
        reader = _make_legacy_reader(data)
    reader.Update()
    dataset = reader.GetOutputDataObject(0)
    if failure := _FAILURE_MESSAGE.search(log.GetOutput()):
        raise make_corruption_error(path.suffix, failure[1] or failure[2])
    if dataset is None:
        raise make_corruption_error(path.suffix, "no data set")
    if not isinstance(dataset, vtkPointSet):
        raise InputError(
            f"the file contains a {dataset.GetClassName()}, not points; extract a surface from it"
        )
    if dataset.GetNumberOfCells() == 0 and re.search(rb"\nCELLS +[1-9]", data):
        raise InputError("the file is truncated: it has CELLS but no CELL_TYPES")
    return dataset


def _make_legacy_reader(data: bytes) -> vtkGenericDataObjectReader:
    # At the end of an ASCII file, VTK silently leaves the rest of a float array uninitialized.
    # An empty final section turns that into a parse error.
    if re.search(rb"(?im)^ascii\s*$", data[:1024]):
        data += b"\n\nFIELD end 0\n"
    reader = vtkGenericDataObjectReader()
    reader.ReadAllScalarsOn()
    reader.ReadAllColorScalarsOn()
    reader.ReadFromInputStringOn()
    reader.SetInputArray(numpy_to_vtk(np.frombuffer(data, np.int8), deep=True, array_type=VTK_CHAR))
    return reader


def _extract_polygons(dataset: Any) -> Polygons:
    surface, point_indices = dataset, np.arange(dataset.GetNumberOfPoints())
    if not isinstance(dataset, vtkPolyData) and dataset.GetNumberOfCells():
        surface_filter = vtkDataSetSurfaceFilter()
        surface_filter.SetInputData(dataset)
        surface_filter.PassThroughPointIdsOn()
        surface_filter.SetOriginalPointIdsName("point_indices")
        surface_filter.SetNonlinearSubdivisionLevel(0)  # subdivision would add points
        surface_filter.Update()
        surface = surface_filter.GetOutput()
        point_indices = vtk_to_numpy(surface.GetPointData().GetArray("point_indices"))
    polygons = Polygons()
    if isinstance(surface, vtkPolyData):
        for cells, is_strip in ((surface.GetPolys(), False), (surface.GetStrips(), True)):
            sizes = np.diff(vtk_to_numpy(cells.GetOffsetsArray()))
            corners = vtk_to_numpy(cells.GetConnectivityArray())
            if (sizes < 0).any() or sizes.sum() != len(corners):
                raise InputError("the cell offsets do not match the connectivity array")
            corners = corners if surface is dataset else point_indices[corners]
            if is_strip:
                polygons.add_faces(3, triangulate_strips(sizes, corners))
            else:
                polygons.add_faces(sizes, corners)
    return polygons


def _read_attributes(point_data: Any) -> tuple[np.ndarray | None, np.ndarray | None, np.ndarray | None]:
    """Return the colors, normals and labels among the point arrays."""
    numeric_arrays = filter(None, map(point_data.GetArray, range(point_data.GetNumberOfArrays())))
    arrays = {array.GetName() or "": vtk_to_numpy(array) for array in numeric_arrays}
    scalars = {name: values for name, values in arrays.items() if values.ndim == 1}
    by_role = {role: list(scalars.values())[i] for role, i in find_roles(tuple(scalars)).items()}

    def find_triple(
        roles: tuple[str, ...], name_pattern: str, dtype: type | None = None
    ) -> np.ndarray | None:
        for name, values in arrays.items():
            is_match = re.search(name_pattern, name, re.IGNORECASE) or values.dtype.type is dtype
            if is_match and values.ndim == 2 and values.shape[1] in (3, 4):
                return values[:, :3]
        return np.column_stack([by_role[role] for role in roles]) if set(roles) <= set(by_role) else None

    return find_triple(COLOR, "rgb|colou?r", np.uint8), find_triple(NORMAL, "normal"), by_role.get("label")
