"""A tiny two-class data set with part labels."""

import numpy as np

CLASSES = ("Cone", "My cup")


def make_toy_shape(class_name, seed):
    """A Y-up cone or cup of 300 points, with its upper half as part 1."""
    rng = np.random.default_rng(seed)
    height, angle = rng.random(300), rng.uniform(0, 2 * np.pi, 300)
    radius = rng.uniform(0.3, 0.5) * (1 - height if class_name == "Cone" else np.ones(300))
    points = np.column_stack([radius * np.cos(angle), height, radius * np.sin(angle)])
    return points, (height > 0.5).astype(int)


def write_toy_dataset(directory):
    for class_name in CLASSES:
        (directory / class_name).mkdir(parents=True)
        for seed in range(9):
            path, rows = (
                directory / class_name / f"{class_name}-{seed}.csv",
                np.column_stack(make_toy_shape(class_name, seed)),
            )
            np.savetxt(path, rows, "%g", ",", header="x,y,z,label", comments="")
    return directory
