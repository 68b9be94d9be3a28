"""The renderer of one pane: draws a result under the view state."""

import math
from dataclasses import dataclass

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkPlane
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkRenderingCore import vtkLight, vtkRenderer

from fgviewer import colors
from fgviewer.jobs.coloring import Ramp
from fgviewer.jobs.render_data import MAX_CUBE_SIZE, SAMPLING_LAYERS, Markers, RenderData
from fgviewer.jobs.result import PaneResult
from fgviewer.scene.box_handles import compute_handle_positions
from fgviewer.scene.geometry import build_box_outline, build_cubes, build_floor_grid
from fgviewer.scene.layer import ActorLayer, MarkerLayer, MeshLayer, SplatLayer, VolumeColoredMeshLayer
from fgviewer.state.camera import VIEW_ANGLE, Camera, Size
from fgviewer.state.view import Box, Slice, ViewState

# Lengths are in sides of the unit box, unless their name says pixels.
SCENE_RADIUS = 2.5  # the clipping planes lie this far from the center of the unit box
DOT_DEPTH_BIAS = 0.012
TOPMOST_DEPTH_BIAS = 0.9
MAX_SPLAT_RADIUS = 0.06  # a very sparse cloud keeps its gaps
SPLAT_RADIUS_RANGE_PIXELS = (2.0, 60.0)
HALO_WIDTH_PIXELS = 1.2
BACKDROP_CONTRAST = 0.75  # of a cloud's shading while points or cells are drawn on it
MAX_DRAFT_POINTS = 25_000  # for each layer, in a software renderer's frames while the view changes
REFERENCE_SIDE_PIXELS = 600  # the pane size at which dots have their nominal size
LIGHTS = (((-0.45, 0.8, 0.75), 0.62), ((0.9, -0.1, 0.5), 0.26))  # direction in camera space, intensity


@dataclass(frozen=True)
class SceneColors:
    background: str
    surface: str
    lattice: str
    lattice_opacity: float
    floor: str
    highlight: str


class PaneScene:
    def __init__(self) -> None:
        self.renderer = renderer = vtkRenderer()
        renderer.AutomaticLightCreationOff()
        renderer.SetBackgroundAlpha(1)  # or a compositor would blend the window with the desktop
        for direction, intensity in LIGHTS:
            light = vtkLight()
            light.SetLightTypeToCameraLight()
            light.SetPosition(*direction)
            light.SetIntensity(intensity)
            renderer.AddLight(light)
        # In drawing order: a blended layer comes after those that are seen through it.
        self.floor = ActorLayer(renderer, 2)
        self.mesh = MeshLayer(renderer)
        self.volume_mesh = VolumeColoredMeshLayer(renderer)
        self.cloud = SplatLayer(renderer)
        self.cubes = ActorLayer(renderer, 3)
        self.lattice = MarkerLayer(renderer, 2, 0.001, fog=0.7)
        self.dropped = MarkerLayer(renderer, 1, DOT_DEPTH_BIAS, fog=0.45)
        self.kept = MarkerLayer(renderer, 1, DOT_DEPTH_BIAS, fog=0.3)
        self.slice_outline = ActorLayer(renderer, 2)
        self.erased = ActorLayer(renderer, 2)
        self.picked_halo = MarkerLayer(renderer, 2, 0.99 * TOPMOST_DEPTH_BIAS)
        self.picked_cell = MarkerLayer(renderer, 2, TOPMOST_DEPTH_BIAS)
        self.picked_points = MarkerLayer(renderer, 1, TOPMOST_DEPTH_BIAS)
        self.box = MarkerLayer(renderer, 2, 0.003)
        self.handles = MarkerLayer(renderer, 1, TOPMOST_DEPTH_BIAS)
        # The lattice must not occlude the dots, so it is drawn before them and leaves no depth.
        renderer.UseOITOff()  # order-independent transparency would double a software renderer's frame time
        self.lattice.draw_in_translucent_pass(writes_depth=False)
        self.dropped.draw_in_translucent_pass(writes_depth=True)
        self.kept.draw_in_translucent_pass(writes_depth=True)
        self.cubes.properties.BackfaceCullingOn()
        self.surface_layers = (self.mesh, self.volume_mesh, self.cloud)
        self._clipped_layers = (*self.surface_layers, self.cubes, self.lattice, self.dropped, self.kept)
        self._annotations = (
            self.floor,
            self.slice_outline,
            self.erased,
            self.picked_halo,
            self.picked_cell,
            self.picked_points,
        )
        self.layers = (*self._clipped_layers, *self._annotations, self.box, self.handles)
        self._marker_layers = [layer for layer in self.layers if isinstance(layer, MarkerLayer)]
        self._user_matrix, self._clipping_plane = vtkMatrix4x4(), vtkPlane()
        for layer in self.surface_layers:
            layer.actor.SetUserMatrix(self._user_matrix)
        self.result: PaneResult | None = None
        self.splat_radius = 0.0
        self._to_unit = np.eye(4)
        self._cube_markers: Markers | None = None
        self._camera, self._size, self._pixel_ratio = Camera(), (1.0, 1.0), 1.0

    def set_colors(self, scene_colors: SceneColors) -> None:
        background = (colors.to_rgb(scene_colors.background) / 255).tolist()
        self.renderer.SetBackground(background)
        for marker_layer in self._marker_layers:
            marker_layer.set_fragment_uniforms(fogColor=background)
        self.floor.set_color(scene_colors.floor)
        self.mesh.set_color(scene_colors.surface)
        self.cloud.set_color(scene_colors.surface)
        self.cubes.set_color(colors.CELL)
        self.kept.set_color(colors.KEPT)
        self.dropped.set_color(colors.DROPPED)
        self.lattice.set_color(scene_colors.lattice, scene_colors.lattice_opacity)
        self.picked_halo.set_color(scene_colors.background)
        self.erased.set_color(scene_colors.highlight, 0.45)
        for layer in (self.picked_cell, self.slice_outline, self.box, self.handles):
            layer.set_color(scene_colors.highlight)

    def set_camera(self, camera: Camera, size: Size, pixel_ratio: float) -> None:
        """`size` is the pane's in logical pixels, of which each covers `pixel_ratio` device pixels."""
        self._camera, self._size, self._pixel_ratio = camera, size, pixel_ratio
        vtk_camera = self.renderer.GetActiveCamera()
        vtk_camera.SetPosition(*camera.position)
        vtk_camera.SetFocalPoint(*camera.target)
        vtk_camera.SetViewUp(*camera.axes[1])
        vtk_camera.SetViewAngle(VIEW_ANGLE)
        vtk_camera.SetUseHorizontalViewAngle(size[0] < size[1])
        vtk_camera.SetWindowCenter(0, 0)
        depth = float((camera.position - 0.5) @ camera.axes[2])
        near, far = max(depth - SCENE_RADIUS, camera.distance / 4), max(depth, 0) + SCENE_RADIUS
        far = max(far, 2 * near)
        vtk_camera.SetClippingRange(near, far)
        depth_scale = far * near / (far - near)  # d(depth buffer value) / d(distance) at distance 1
        for layer in self._marker_layers:
            layer.set_vertex_uniforms(depthScale=depth_scale)
            layer.set_fragment_uniforms(fogDepth=depth)
        self.cloud.set_fragment_uniforms(depthScale=depth_scale)
        self._update_sizes()

    def set_tile(self, left: int, top: int, width: int, height: int) -> None:
        """Render only this rectangle of the pane, in device pixels, until the next `set_camera`."""
        pane_width, pane_height = np.multiply(self._size, self._pixel_ratio)
        focal_length = min(pane_width, pane_height) / 2 / math.tan(math.radians(VIEW_ANGLE / 2))
        vtk_camera = self.renderer.GetActiveCamera()
        vtk_camera.SetUseHorizontalViewAngle(False)
        vtk_camera.SetViewAngle(2 * math.degrees(math.atan(height / 2 / focal_length)))
        vtk_camera.SetWindowCenter(
            (2 * left + width - pane_width) / width, (pane_height - 2 * top - height) / height
        )

    def show_result(self, result: PaneResult | None, state: ViewState, layers: frozenset[str]) -> None:
        """Draw exactly the named `layers` of `result`, with the slice and picked cell of `state`."""
        if result is not self.result:
            self.clear_preview()
        self.result = result
        for layer in (*self._clipped_layers, *self._annotations):
            layer.hide()
        if result is None:
            return
        data, grid = result.render_data, result.grid
        self.splat_radius = 0.0
        if "shape" in layers:
            self._show_surface(result, beside_cubes="solid" in layers)
            self.cloud.set_fragment_uniforms(contrast=BACKDROP_CONTRAST if layers & SAMPLING_LAYERS else 1.0)
        if "solid" in layers:
            self._show_cubes(data)
        if "cells" in layers:
            self.lattice.show(data.edges)
        for name, layer, markers in (("kept", self.kept, data.kept), ("dropped", self.dropped, data.dropped)):
            if name in layers:
                layer.show(markers.positions, markers.colors)
        if len(grid.cells):
            self.floor.show(build_floor_grid(float(grid.cells[:, 2].min()) / grid.size))
        self._show_slice(state.slice, data.grid_size)
        if (cell := result.find_cell(state.cell)) is not None:
            self._show_picked_cell(result, cell)
        if boxes := result.pane.erased:
            outlines = [build_box_outline(np.clip(box.low, 0, 1), np.clip(box.high, 0, 1)) for box in boxes]
            self.erased.show(np.concatenate(outlines))
        self._update_sizes()

    def show_box(self, box: Box | None) -> None:
        if box is None:
            self.box.hide()
            self.handles.hide()
        else:
            self.box.show(build_box_outline(box.low, box.high))
            self.handles.show(compute_handle_positions(box))

    def set_draft_quality(self, is_draft: bool) -> None:
        for layer in (self.cloud, self.kept, self.dropped):
            layer.limit_points(MAX_DRAFT_POINTS if is_draft else None)
        self._update_sizes()

    def preview_colors(self, rows: np.ndarray, new_colors: np.ndarray) -> None:
        """Give `rows` of the shape's points (3,) or (len(rows), 3) uint8 colors, until the next result."""
        if self.result is None or not (self.mesh.is_visible or self.cloud.is_visible):
            return
        surface = self.result.surface
        color_indices = np.full(len(surface.shape.points), -1, np.int32)
        color_indices[rows] = np.arange(len(rows))
        color_indices = surface.gather_values(color_indices)
        changed = np.flatnonzero(color_indices >= 0)
        if new_colors.ndim == 2:
            new_colors = new_colors[color_indices[changed]]
        layer = self.cloud if surface.faces is None else self.mesh
        layer.preview_colors(changed, new_colors, len(color_indices))

    def clear_preview(self) -> None:
        self.mesh.clear_preview()
        self.cloud.clear_preview()

    def _show_surface(self, result: PaneResult, beside_cubes: bool) -> None:
        surface, data = result.surface, result.render_data
        self._to_unit = result.prepared.frame.matrix @ surface.to_source
        self._user_matrix.DeepCopy(self._to_unit.ravel())
        if surface.splats is not None:
            self.cloud.set_splats(surface.splats)
            self.cloud.show(surface.vertices, data.surface_colors)
            radius = min(surface.splats.radius * math.hypot(*self._to_unit[:3, 0]), MAX_SPLAT_RADIUS)
            self.splat_radius = radius / 2 if beside_cubes else radius  # whole discs would hide small cubes
        elif data.color_volume is not None:
            is_continuous = result.coloring is not None and isinstance(result.coloring.scale, Ramp)
            self.volume_mesh.set_volume(data.color_volume, self._to_unit, is_continuous)
            self.volume_mesh.show(surface.vertices, faces=surface.faces)
        else:
            self.mesh.show(surface.vertices, data.surface_colors, surface.faces)

    def _show_cubes(self, data: RenderData) -> None:
        cubes = data.cubes
        if cubes is not self._cube_markers:
            self._cube_markers = cubes
            sizes = MAX_CUBE_SIZE if cubes.sizes is None else cubes.sizes
            vertices, faces = build_cubes(cubes.positions, sizes / data.grid_size)
            self.cubes.show(vertices, None if cubes.colors is None else cubes.colors.repeat(8, axis=0), faces)
        self.cubes.actor.SetVisibility(len(cubes.positions) > 0)

    def _show_slice(self, slice_: Slice | None, grid_size: float) -> None:
        for layer in self._clipped_layers:
            layer.set_clipping_plane(None if slice_ is None else self._clipping_plane)
        if slice_ is None:
            return
        axis, level = np.eye(3)[slice_.axis], slice_.snap_position(grid_size)
        normal = axis if slice_.flipped else -axis
        self._clipping_plane.SetNormal(*normal)
        self._clipping_plane.SetOrigin(*(axis * level - normal * 1e-3))  # keeps the lines in the plane
        self.slice_outline.show(build_box_outline(axis * level, 1 - axis + axis * level))

    def _show_picked_cell(self, result: PaneResult, cell: int) -> None:
        grid = result.grid
        outline = build_box_outline(grid.cells[cell] / grid.size, (grid.cells[cell] + 1) / grid.size)
        self.picked_halo.show(outline)
        self.picked_cell.show(outline)
        rows = np.flatnonzero(grid.point_cells == cell)
        palette = np.array([colors.to_rgb(colors.DROPPED), colors.to_rgb(colors.KEPT)])
        self.picked_points.show(grid.points[rows], palette[result.kept_mask[rows].astype(np.intp)])

    def _update_sizes(self) -> None:
        """Set the sizes of dots, discs and lines, which OpenGL takes in device pixels."""
        if self.result is None:
            return
        ratio, data = self._pixel_ratio, self.result.render_data
        unit_pixels = self._camera.project_length(1.0, self._size)
        zoom = (min(self._size) / REFERENCE_SIDE_PIXELS) ** 0.75 * math.sqrt(
            Camera().distance / self._camera.distance
        )
        # Dots shrink as they grow in number, and leave part of their cell visible.
        kept_count, dropped_count = len(data.kept.positions), len(data.dropped.positions)
        kept_size = max(
            4.0, min(5.2 * zoom * _compute_dot_scale(kept_count), 0.6 * unit_pixels / data.grid_size)
        )
        dropped_size = max(2.0, min(3.2 * zoom * _compute_dot_scale(dropped_count), 0.7 * kept_size))
        self.kept.set_point_size(ratio * kept_size)
        self.dropped.set_point_size(ratio * dropped_size)
        self.picked_points.set_point_size(ratio * (kept_size + 2))
        self.handles.set_point_size(ratio * 14)
        for layer in (self.floor, self.lattice, self.slice_outline, self.erased):
            layer.properties.SetLineWidth(ratio if ratio >= 2 else 1)  # wider lines are much slower
        for layer in (self.picked_cell, self.box):
            layer.properties.SetLineWidth(ratio * 2)
        self.picked_halo.properties.SetLineWidth(ratio * 4.5)
        splat_radius = self.splat_radius * math.sqrt(self.cloud.stride)
        self.kept.set_vertex_uniforms(depthBias=DOT_DEPTH_BIAS + 0.8 * splat_radius)
        self.dropped.set_vertex_uniforms(depthBias=0.75 * DOT_DEPTH_BIAS + 0.7 * splat_radius)
        self.lattice.set_vertex_uniforms(depthBias=0.004 + 0.4 * splat_radius)
        if self.cloud.is_visible:
            self._update_splats(splat_radius * unit_pixels, unit_pixels)

    def _update_splats(self, radius_pixels: float, unit_pixels: float) -> None:
        radius_pixels = float(np.clip(radius_pixels, *SPLAT_RADIUS_RANGE_PIXELS))
        radius, halo_width = radius_pixels / unit_pixels, HALO_WIDTH_PIXELS / radius_pixels
        self.cloud.set_point_size(self._pixel_ratio * 2 * (radius_pixels + HALO_WIDTH_PIXELS))
        self.cloud.set_fragment_uniforms(
            splatRadius=radius, haloWidth=halo_width, haloDepth=1.6 * radius + 0.02
        )
        rotation = self._to_unit[:3, :3] / math.hypot(*self._to_unit[:3, 0])
        right, up, back = (self._camera.axes @ rotation).tolist()
        self.cloud.set_vertex_uniforms(
            viewRight=right,
            viewUp=up,
            viewBack=back,
            minSemiAxis=1.0 / radius_pixels,
            spriteMargin=halo_width,
        )


def _compute_dot_scale(dot_count: int) -> float:
    return min(1.3, max(0.4, (2048 / max(dot_count, 1)) ** 0.25))
