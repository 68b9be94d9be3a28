import numpy as np
import trimesh

from fgcore.datasets import bundled_samples, get_default_sample, open_dataset
from fgcore.datasets.known import MODELNET10, SHAPENET_PARTS
from tools.samples.__main__ import write_samples

BUNDLED = open_dataset(bundled_samples())


def test_the_bundled_files_match_the_generator(tmp_path):
    write_samples(tmp_path)
    generated = open_dataset(tmp_path)
    assert [sample.name for sample in generated.samples] == [sample.name for sample in BUNDLED.samples]
    for new, shipped in zip(
        map(generated.load, generated.samples), map(BUNDLED.load, BUNDLED.samples), strict=True
    ):
        np.testing.assert_allclose(new.points, shipped.points, atol=2e-5)
        np.testing.assert_equal((new.faces, new.labels), (shipped.faces, shipped.labels))


def test_the_samples_match_the_shipped_classes_and_are_marked_synthetic():
    assert (BUNDLED.kind, BUNDLED.up) == ("folder", "z")
    assert BUNDLED.terms.startswith("Synthetic")
    assert BUNDLED.parts == {name: SHAPENET_PARTS[name] for name in ("chair", "table")}
    assert get_default_sample().resolve() in [sample.path for sample in BUNDLED.split("test")]
    for split in ("train", "test"):
        assert {sample.truth for sample in BUNDLED.split(split)} == MODELNET10


def test_every_mesh_is_watertight_with_outward_normals_and_minimum_z_zero():
    for sample in BUNDLED.samples:
        shape = BUNDLED.load(sample)
        mesh = trimesh.Trimesh(shape.points, shape.faces, process=False)
        assert mesh.is_volume, sample.name
        assert abs(shape.bounds[0, 2]) < 0.015, sample.name


def test_chairs_have_back_above_seat_above_legs():
    for shape in (BUNDLED.load(sample) for sample in BUNDLED.samples if sample.truth == "chair"):
        back, seat, leg = (shape.points[shape.labels == part, 2].mean() for part in range(3))
        assert back > seat > leg, shape.path
