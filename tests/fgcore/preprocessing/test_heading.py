import numpy as np
import pytest

from fgcore.preprocessing.pose import estimate_headings, make_z_rotation


@pytest.mark.parametrize("seed", range(4))
def test_the_heading_search_skips_no_better_angle(seed):
    rng, rotated_count = np.random.default_rng(seed), 0
    for point_count in rng.choice([2, 3, 5, 12, 60, 500], 40):
        points = rng.random((point_count, 3)) * rng.uniform(0.02, 1, 3)
        points = points @ make_z_rotation(rng.choice([0, 1, 2, 45, rng.uniform(0, 360)])).T
        perimeters = {
            degrees: np.ptp(points @ make_z_rotation(degrees)[:2].T, axis=0).sum()
            for degrees in range(-45, 45)
        }
        perimeters[0] /= 1.02  # the stored heading is preferred
        (heading,) = estimate_headings([points], [np.eye(3)])
        assert perimeters[heading] == pytest.approx(min(perimeters.values()), rel=1e-5)
        rotated_count += heading != 0
    assert 10 < rotated_count < 40
