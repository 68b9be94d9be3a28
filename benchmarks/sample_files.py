"""One large cloud and one large mesh in each format, written by other libraries."""

from collections.abc import Iterator
from pathlib import Path

import laspy
import numpy as np
import open3d
import pye57
import trimesh

import fgcore
from fgcore.datasets import get_default_sample


def write_cloud_files(output_directory: Path, points: np.ndarray) -> Iterator[Path]:
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    for name in ("binary.ply", "text.ply", "binary.pcd", "compressed.pcd", "text.xyz"):
        path = output_directory / name
        open3d.io.write_point_cloud(path, cloud, write_ascii="text" in name, compressed="compressed" in name)
        yield path
    (output_directory / "text.csv").write_bytes(
        b"x,y,z\n" + (output_directory / "text.xyz").read_bytes().replace(b" ", b",")
    )
    np.save(output_directory / "cloud.npy", points)
    las_data = laspy.create()
    las_data.header.scales = np.full(3, 1e-4)
    las_data.x, las_data.y, las_data.z = points.T
    las_data.write(output_directory / "cloud.las")
    las_data.write(output_directory / "cloud.laz")
    with pye57.E57(str(output_directory / "cloud.e57"), mode="w") as file:
        file.write_scan_raw(
            {f"cartesian{axis}": values.copy() for axis, values in zip("XYZ", points.T, strict=True)}
        )
    yield from (
        output_directory / name for name in ("text.csv", "cloud.npy", "cloud.las", "cloud.laz", "cloud.e57")
    )


def make_subdivided_mesh(subdivisions: int) -> trimesh.Trimesh:
    chair = fgcore.load(get_default_sample())
    mesh = trimesh.Trimesh(chair.points, chair.faces, process=False)
    for _ in range(subdivisions):
        mesh = mesh.subdivide()
    return mesh


def write_mesh_files(output_directory: Path, mesh: trimesh.Trimesh) -> Iterator[Path]:
    for suffix in ("off", "obj", "ply", "stl", "glb"):
        mesh.export(path := output_directory / f"mesh.{suffix}")
        yield path
