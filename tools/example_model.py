"""A small PointNet that stands for a user's network: fgviewer --model tools/example_model.py:load

It is trained on the bundled training samples when it is loaded, which takes some seconds.
"""

import numpy as np
import torch
from torch import nn

import fgcore
from fgcore.datasets import bundled_samples
from fgcore.inference.model import Model
from fgcore.preprocessing.sampling import sample_points

POINT_COUNT = 512
TRAINING_POINT_COUNT = 128
STEP_COUNT = 250


class TinyPointNet(nn.Module):
    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(3, 48), nn.ReLU(), nn.Linear(48, 96), nn.ReLU())
        self.classifier = nn.Sequential(nn.Linear(96, 64), nn.ReLU(), nn.Linear(64, class_count))

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        """Map (B, N, 3) points to (B, C) logits."""
        logits: torch.Tensor = self.classifier(self.encoder(points).amax(dim=1))
        return logits


def load() -> Model:
    dataset = fgcore.open_dataset(bundled_samples())
    samples, classes = dataset.split("train"), list(dataset.classes)
    clouds = torch.tensor(np.array([sample_points(dataset.load(sample), 2048, 0)[0] for sample in samples]))
    clouds = (clouds - clouds.mean(dim=1, keepdim=True)).float()
    clouds /= clouds.norm(dim=2).amax(dim=1)[:, None, None]
    targets = torch.tensor([classes.index(sample.truth) for sample in samples])
    torch.manual_seed(0)
    network = TinyPointNet(len(classes))
    optimizer = torch.optim.Adam(network.parameters(), 5e-3)
    with torch.enable_grad():
        for _ in range(STEP_COUNT):
            points = clouds[:, torch.randperm(clouds.shape[1])[:TRAINING_POINT_COUNT]]
            logits = network(points * torch.empty(len(points), 1, 3).uniform_(0.85, 1.15))
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits, targets, label_smoothing=0.1).backward()
            optimizer.step()
    return fgcore.wrap_model(network, classes, points=POINT_COUNT, name="my PointNet")
