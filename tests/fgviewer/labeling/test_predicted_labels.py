from collections import Counter

import numpy as np

from fgcore.shape import Shape
from fgviewer.labeling.predicted_labels import transfer_prediction


def predict_by_height(positions):
    return np.digitize(positions[:, 2], (0.3, 0.45, 0.6)) - 1


def test_a_vertex_takes_the_majority_label_of_its_faces_by_area():
    random = np.random.default_rng(0)
    points, faces = random.random((60, 3)), np.array([random.choice(55, 3, False) for _ in range(80)])
    votes = [Counter() for _ in points]
    for face in faces:
        a, b, c = points[face]
        if (label := predict_by_height(((a + b + c) / 3)[None])[0]) >= 0:
            for row in face:
                votes[row][label] += np.linalg.norm(np.cross(b - a, c - a))
    vertex_labels = predict_by_height(points).tolist()
    expected = [
        max(counter, key=counter.get, default=label)
        for counter, label in zip(votes, vertex_labels, strict=True)
    ]
    assert transfer_prediction(Shape(points, faces), predict_by_height).tolist() == expected != vertex_labels
    assert transfer_prediction(Shape(points), predict_by_height).tolist() == vertex_labels
