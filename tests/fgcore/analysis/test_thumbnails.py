"""Thumbnails of meshes and clouds."""

from dataclasses import replace

import numpy as np

from fgcore.analysis.thumbnails import render_thumbnail
from fgcore.preprocessing.pipeline import preprocess_shape
from fgcore.settings import Settings
from fgcore.shape import Shape


def test_a_mesh_and_its_cloud_have_the_same_silhouette_on_either_up_axis(bundled):
    desk = bundled.load(bundled.by_name["office-desk"])
    expected = render_thumbnail(desk)[..., 3] > 127
    points = preprocess_shape(desk, Settings(points=8000, up="z")).points
    for shape, up in ((Shape(points), "z"), (Shape(points[:, [0, 2, 1]] * np.float32([1, 1, -1])), "y")):
        silhouette = render_thumbnail(shape, up)[..., 3] > 127
        assert (silhouette & expected).sum() / (silhouette | expected).sum() > 0.8


def test_parts_are_drawn_in_their_label_colors(bundled):
    mesh = bundled.load(bundled.by_name["dining-table"])
    preprocessed = preprocess_shape(mesh, Settings(points=8000, up="z"))
    cloud = replace(Shape(preprocessed.points), labels=mesh.labels[mesh.faces[preprocessed.rows, 0]])
    for shape in (mesh, cloud):
        image = render_thumbnail(shape, label_colors=np.eye(3, dtype=np.uint8) * 200)
        top_rows, leg_rows = (np.nonzero(image[..., label] > 60)[0] for label in (0, 1))
        assert top_rows.mean() + 10 < leg_rows.mean()
