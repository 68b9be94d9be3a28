"""The baseline viewer: an Open3D grid, `glyph`, `add_mesh` and PointNet."""

import numpy as np
import open3d
import pyvista
from PySide6.QtCore import QSize
from PySide6.QtWidgets import QApplication, QLabel, QMainWindow
from pyvistaqt import QtInteractor

from benchmarks.peers import Peer


class BaselineViewer:
    """Uses the same window size, view size, multisampling and input points as fgviewer."""

    def __init__(self, network: Peer, window_size: QSize, view_size: QSize, sample_count: int) -> None:
        self._network, self._frame_count = network, 0
        self.window = QMainWindow()
        self.window.resize(window_size)
        self._view = QtInteractor(self.window, multi_samples=sample_count)
        self._view.resize(view_size)
        self._view.frameSwapped.connect(self._count_frame)
        self._prediction_label = QLabel(self.window)
        self._prediction_label.move(view_size.width(), 0)
        self._view.camera_position = [(2.2, -2.3, 1.8), (0.5, 0.5, 0.45), (0, 0, 1)]

    def run_step(self, points: np.ndarray, grid: int) -> None:
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(np.float64)))
        voxels = open3d.geometry.VoxelGrid.create_from_point_cloud(cloud, 1 / grid)
        centers = voxels.origin + (np.array([voxel.grid_index for voxel in voxels.get_voxels()]) + 0.5) / grid
        cube = pyvista.Cube(x_length=1 / grid, y_length=1 / grid, z_length=1 / grid)
        cells = pyvista.PolyData(centers).glyph(geom=cube, scale=False, orient=False)
        self._view.add_mesh(cells, style="wireframe", name="cells", reset_camera=False, render=False)
        self._view.add_mesh(points, name="points", point_size=4, reset_camera=False, render=False)
        self._prediction_label.setText(str(self._network.predict_labels([points])[0]))
        frame_count = self._frame_count
        self._view.render()
        while self._frame_count == frame_count:
            QApplication.processEvents()

    def close(self) -> None:
        self._view.close()
        self.window.close()

    def _count_frame(self) -> None:
        self._frame_count += 1
