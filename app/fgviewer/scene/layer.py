"""Actors whose arrays are replaced in place, so that their shaders are never rebuilt."""

from collections.abc import Sequence

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkInformation, vtkPoints
from vtkmodules.vtkCommonDataModel import (
    vtkCellArray,
    vtkDataObject,
    vtkDataSetAttributes,
    vtkImageData,
    vtkPlane,
    vtkPolyData,
)
from vtkmodules.vtkRenderingCore import vtkActor, vtkPolyDataMapper, vtkRenderer, vtkTexture, vtkUniforms
from vtkmodules.vtkRenderingOpenGL2 import vtkOpenGLActor

from fgviewer import colors
from fgviewer.jobs.splats import Splats
from fgviewer.scene import shaders


class ActorLayer:
    """One actor of points, lines or triangles, for a `primitive_size` of 1, 2 or 3."""

    def __init__(self, renderer: vtkRenderer, primitive_size: int) -> None:
        self._primitive_size = primitive_size
        self.point_size = 1.0
        self._data, self._points = vtkPolyData(), vtkPoints()
        self._data.SetPoints(self._points)
        self._attributes: vtkDataSetAttributes = self._data.GetPointData()
        self._vertices: np.ndarray | None = None
        self._colors: np.ndarray | None = None
        self._preview_colors: np.ndarray | None = None
        self._indices: np.ndarray | range = range(0)
        self._max_point_count: int | None = None
        self._mapper = vtkPolyDataMapper()
        self._mapper.SetInputData(self._data)
        self._mapper.SetColorModeToDirectScalars()
        self._mapper.StaticOn()
        self._mapper.Update()
        self.actor = vtkActor()
        self.actor.SetMapper(self._mapper)
        self.actor.ForceOpaqueOn()  # blended in drawing order
        self.actor.VisibilityOff()
        self.properties = self.actor.GetProperty()
        self.properties.SetInterpolationToFlat()
        self.properties.SetLighting(primitive_size == 3)
        self.properties.SetAmbient(0.52 if primitive_size == 3 else 1.0)
        self.properties.SetDiffuse(0.72 if primitive_size == 3 else 0.0)
        renderer.AddActor(self.actor)

    @property
    def is_visible(self) -> bool:
        return bool(self.actor.GetVisibility())

    @property
    def stride(self) -> int:
        """Every `stride`-th point is drawn."""
        point_count = 0 if self._vertices is None else len(self._vertices)
        return 1 + point_count // (self._max_point_count + 1) if self._max_point_count else 1

    def show(
        self, vertices: np.ndarray, colors: np.ndarray | None = None, faces: np.ndarray | None = None
    ) -> None:
        """Draw `faces`, or else the (n, 3) `vertices` in order. Arrays are uploaded only if they are new."""
        self.actor.SetVisibility(len(vertices) > 0)
        if vertices is not self._vertices:
            self._vertices = vertices
            self._points.SetData(numpy_to_vtk(np.ascontiguousarray(vertices, np.float32)))
        if faces is None:
            self._set_sequential_indices()
        elif faces is not self._indices:
            self._set_indices(faces, faces.ravel())
        if colors is not self._colors:
            self._colors, self._preview_colors = colors, None
            self._upload_colors(colors)

    def hide(self) -> None:
        self.actor.VisibilityOff()

    def preview_colors(self, indices: np.ndarray, new_colors: np.ndarray, element_count: int) -> None:
        """Recolor some of the `element_count` points or faces, leaving the array given to `show` intact."""
        if self._preview_colors is None:
            base = (
                np.multiply(self.properties.GetAmbientColor(), 255) if self._colors is None else self._colors
            )
            self._preview_colors = np.broadcast_to(base, (element_count, 3)).astype(np.uint8, order="C")
        self._preview_colors[indices] = new_colors
        self._upload_colors(self._preview_colors)

    def clear_preview(self) -> None:
        if self._preview_colors is not None:
            self._preview_colors = None
            self._upload_colors(self._colors)

    def limit_points(self, max_count: int | None) -> None:
        """Draw at most `max_count` evenly spaced points, or all of them for None."""
        self._max_point_count = max_count
        self._set_sequential_indices()

    def set_point_size(self, pixels: float) -> None:
        self.point_size = pixels
        self.set_vertex_uniforms(pointSize=pixels)

    def set_color(self, color: str, opacity: float = 1.0) -> None:
        self.properties.SetColor(*(colors.to_rgb(color) / 255))
        self.properties.SetOpacity(opacity)

    def draw_in_translucent_pass(self, writes_depth: bool) -> None:
        """Draw after all other layers, in the order of creation."""
        self.actor.ForceOpaqueOff()
        self.actor.ForceTranslucentOn()
        keys = vtkInformation()
        keys.Set(vtkOpenGLActor.GLDepthMaskOverride(), int(writes_depth))
        self.actor.SetPropertyKeys(keys)

    def set_clipping_plane(self, plane: vtkPlane | None) -> None:
        if (plane is not None) != bool(self._mapper.GetNumberOfClippingPlanes()):
            self._mapper.RemoveAllClippingPlanes()
            if plane is not None:
                self._mapper.AddClippingPlane(plane)
            self._mapper.Modified()

    def set_vertex_uniforms(self, **values: float | Sequence[float]) -> None:
        self._set_uniforms(self.actor.GetShaderProperty().GetVertexCustomUniforms(), values)

    def set_fragment_uniforms(self, **values: float | Sequence[float]) -> None:
        self._set_uniforms(self.actor.GetShaderProperty().GetFragmentCustomUniforms(), values)

    def _set_uniforms(self, uniforms: vtkUniforms, values: dict[str, float | Sequence[float]]) -> None:
        for name, value in values.items():
            if isinstance(value, Sequence):
                (uniforms.SetUniform3f if len(value) == 3 else uniforms.SetUniform4f)(name, value)
            else:
                uniforms.SetUniformf(name, value)

    def _extend_vertex_shader(self, tag: str, code: str) -> None:
        self.actor.GetShaderProperty().AddVertexShaderReplacement(tag, True, tag + code, False)

    def _extend_fragment_shader(self, tag: str, code: str) -> None:
        self.actor.GetShaderProperty().AddFragmentShaderReplacement(tag, True, tag + code, False)

    def _upload_colors(self, colors: np.ndarray | None) -> None:
        self._mapper.SetScalarVisibility(colors is not None)
        self._attributes.SetScalars(None if colors is None else numpy_to_vtk(np.ascontiguousarray(colors)))

    def _set_sequential_indices(self) -> None:
        rows = range(0, 0 if self._vertices is None else len(self._vertices), self.stride)
        if not (isinstance(self._indices, range) and self._indices == rows):
            self._set_indices(rows, np.arange(0, rows.stop, rows.step, dtype=np.int32))

    def _set_indices(self, key: np.ndarray | range, indices: np.ndarray) -> None:
        self._indices = key
        cells = vtkCellArray()
        cells.SetData(self._primitive_size, numpy_to_vtk(indices.astype(np.int32, copy=False), deep=True))
        (self._data.SetVerts, self._data.SetLines, self._data.SetPolys)[self._primitive_size - 1](cells)


class MarkerLayer(ActorLayer):
    """Round dots or lines, with a depth bias that keeps them in front of the surface they lie on."""

    def __init__(
        self, renderer: vtkRenderer, primitive_size: int, depth_bias: float, fog: float = 0.0
    ) -> None:
        super().__init__(renderer, primitive_size)
        self._extend_vertex_shader(shaders.POSITION, shaders.DEPTH_BIAS + shaders.POINT_SIZE)
        self._extend_fragment_shader(shaders.COLOR, shaders.ROUND_DOT * (primitive_size == 1) + shaders.FOG)
        self.set_vertex_uniforms(depthBias=depth_bias, depthScale=1.0, pointSize=1.0)
        self.set_fragment_uniforms(fogStrength=fog, fogDepth=0.0, fogColor=(0.0, 0.0, 0.0))


class MeshLayer(ActorLayer):
    """Triangles with one color each."""

    def __init__(self, renderer: vtkRenderer) -> None:
        super().__init__(renderer, 3)
        self._mapper.SetScalarModeToUseCellData()
        self._attributes = self._data.GetCellData()


class VolumeColoredMeshLayer(ActorLayer):
    """Triangles colored per fragment from a volume, so that a large face can show many cells."""

    def __init__(self, renderer: vtkRenderer) -> None:
        super().__init__(renderer, 3)
        self._volume: np.ndarray | None = None
        self._texture = vtkTexture()
        self._texture.InterpolateOn()
        self._texture.RepeatOff()
        self._texture.EdgeClampOn()
        self.properties.SetTexture("colorVolume", self._texture)
        self._mapper.SetVBOShiftScaleMethod(False)  # the shader needs the original vertex coordinates
        self._extend_vertex_shader(shaders.POSITION_DECLARATIONS, shaders.VOLUME_VERTEX_DECLARATIONS)
        self._extend_vertex_shader(shaders.POSITION, shaders.VOLUME_VERTEX)
        self._extend_fragment_shader(shaders.POSITION_DECLARATIONS, shaders.VOLUME_FRAGMENT_DECLARATIONS)
        self._extend_fragment_shader(shaders.COLOR, shaders.VOLUME_FRAGMENT)

    def set_volume(self, volume: np.ndarray, to_unit: np.ndarray, interpolate: bool) -> None:
        """`volume` is (G, G, G, 3) uint8, and the (4, 4) `to_unit` maps vertices to the unit box."""
        if volume is not self._volume:
            self._volume, image = volume, vtkImageData()
            image.SetDimensions(len(volume), len(volume) ** 2, 1)
            image.GetPointData().SetScalars(
                numpy_to_vtk(volume.transpose(2, 1, 0, 3).reshape(-1, 3), deep=True)
            )
            self._texture.SetInputData(image)
        unit_x, unit_y, unit_z, _ = to_unit.tolist()
        self.set_vertex_uniforms(unitX=unit_x, unitY=unit_y, unitZ=unit_z)
        self.set_fragment_uniforms(interpolation=float(interpolate))


class SplatLayer(ActorLayer):
    """Points drawn as lit ellipsoids."""

    ATTRIBUTES = ("diagonalMC", "offDiagonalMC")

    def __init__(self, renderer: vtkRenderer) -> None:
        super().__init__(renderer, 1)
        self._splats: Splats | None = None
        for name in self.ATTRIBUTES:
            self._mapper.MapDataArrayToVertexAttribute(name, name, vtkDataObject.FIELD_ASSOCIATION_POINTS)
        self._extend_vertex_shader(shaders.POSITION_DECLARATIONS, shaders.SPLAT_VERTEX_DECLARATIONS)
        self._extend_vertex_shader(shaders.POSITION, shaders.SPLAT_VERTEX)
        self._extend_fragment_shader(shaders.POSITION_DECLARATIONS, shaders.SPLAT_FRAGMENT_DECLARATIONS)
        self._extend_fragment_shader(shaders.COLOR, shaders.SPLAT_FRAGMENT)
        self.actor.GetShaderProperty().AddFragmentShaderReplacement(shaders.DEPTH, True, "", False)

    def set_splats(self, splats: Splats) -> None:
        if splats is not self._splats:
            self._splats = splats
            for name, values in zip(self.ATTRIBUTES, (splats.diagonals, splats.off_diagonals), strict=True):
                array = numpy_to_vtk(values)
                array.SetName(name)
                self._data.GetPointData().AddArray(array)
