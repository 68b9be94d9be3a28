"""Fitting the layout and merge networks to their examples."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional

from fgcore.scan.objects import group_patches
from fgcore.scan.perceptron import Perceptron
from fgcore.scan.sample import sum_by_group
from fgcore.scan.segment_graph import SegmentGraph
from tools.scan.examples import LayoutExample, MergeExample

_EDGES_PER_ROUND = 24

type EdgeBatch = tuple[np.ndarray, np.ndarray, np.ndarray]  # features, targets, weights


def fit_layout_network(examples: Sequence[LayoutExample]) -> Perceptron:
    """Outputs: the logit of being up, the log height in meters, and the floor and single-object logits."""
    direction_count = max(len(example.is_up) for example in examples)
    features = np.zeros((len(examples), direction_count, examples[0].features.shape[1]), np.float32)
    targets = torch.full((len(examples), direction_count, 4), torch.nan)
    for index, example in enumerate(examples):
        is_up, count = example.is_up, len(example.is_up)
        features[index, :count] = example.features
        # Along a wrong direction there is no floor, so that a wall is never removed as one.
        columns = [is_up, np.where(is_up, example.log_heights, np.nan), np.where(is_up, example.has_floor, 0)]
        targets[index, :count] = torch.tensor(np.column_stack([*columns, np.full(count, example.is_single)]))

    def compute_loss(outputs: Tensor, rows: Tensor) -> Tensor:
        is_known, values = ~targets[rows].isnan(), targets[rows].nan_to_num()
        is_up = values[..., 0] > 0
        log_probabilities = outputs[..., 0].masked_fill(~is_known[..., 0], -1e4).log_softmax(1)
        up_loss = -log_probabilities.masked_fill(~is_up, -1e4).logsumexp(1) * is_up.any(1)
        height_loss = functional.smooth_l1_loss(outputs[..., 1], values[..., 1], reduction="none", beta=0.1)
        kind_loss = functional.binary_cross_entropy_with_logits(
            outputs[..., 2:], values[..., 2:], reduction="none"
        )
        losses = torch.cat([3 * height_loss[..., None], kind_loss], dim=2) * is_known[..., 1:]
        return up_loss.mean() + (losses.sum(2) * torch.where(is_up, 1, 0.1)).sum(1).mean()

    return _fit_perceptron(features, (192, 96, 4), compute_loss, epoch_count=50, batch_size=64, noise=0.4)


def collect_edges(
    examples: Sequence[MergeExample], network: Perceptron | None, random: np.random.Generator
) -> list[EdgeBatch]:
    """Labeled edges from the graphs that `network` passes through, or without one, a noisy oracle."""
    batches: list[EdgeBatch] = []

    def score_edges(example: MergeExample, graph: SegmentGraph, segments: np.ndarray) -> np.ndarray:
        features = graph.describe_edges()
        counts = sum_by_group(example.point_counts, segments, len(graph.areas))
        small, large = (counts / counts.sum(axis=1, keepdims=True).clip(1))[graph.edges.T]
        weights = 1 - small[:, 0] * large[:, 0]  # nothing is known about two unlabeled segments
        targets = np.vecdot(small[:, 1:], large[:, 1:]) / weights.clip(1e-3)
        # A mistake costs more the larger the segments are.
        priorities = weights * np.sqrt(graph.areas[graph.edges[:, 0]].clip(max=0.5))
        rows = np.argsort(random.exponential(size=len(weights)) / (priorities + 1e-9))
        rows = rows[: min(max(_EDGES_PER_ROUND, len(rows) // 25), 4 * _EDGES_PER_ROUND)]
        rows = rows[weights[rows] > 0.2]
        batches.append((features[rows].astype(np.float16), targets[rows], weights[rows]))
        if network is not None:
            return expit(network(features)[:, 0])
        return (0.5 + 0.5 * targets * (weights > 0.2)) * random.uniform(
            0.3, 1, len(weights)
        ) - graph.edge_gaps

    for example in examples:
        group_patches(example.graph, partial(score_edges, example))
    return batches


def fit_merge_network(batches: Sequence[EdgeBatch], epoch_count: int) -> Perceptron:
    """Output: the logit that an edge's two segments belong to one object."""
    features, targets, weights = map(np.concatenate, zip(*batches, strict=True))
    labels = torch.tensor(np.column_stack([targets.clip(0, 1), weights]), dtype=torch.float32)

    def compute_loss(outputs: Tensor, rows: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(outputs[:, 0], labels[rows, 0], labels[rows, 1])

    return _fit_perceptron(features, (192, 96, 1), compute_loss, epoch_count, batch_size=1024, noise=0.15)


def _fit_perceptron(
    features: np.ndarray,
    widths: tuple[int, ...],
    compute_loss: Callable[[Tensor, Tensor], Tensor],
    epoch_count: int,
    batch_size: int,
    noise: float,
) -> Perceptron:
    """`noise` is the standard deviation of what is added to the standardized features."""
    torch.manual_seed(0)
    rows = features.reshape(-1, features.shape[-1])
    rows = rows[:: len(rows) // 100_000 + 1].astype(np.float32)
    rows = rows[rows.any(axis=1)]  # without padding
    mean, deviation = torch.tensor(rows.mean(axis=0)), torch.tensor(rows.std(axis=0)) + 0.02
    linears = [nn.Linear(*pair) for pair in pairwise((features.shape[-1], *widths))]
    network = nn.Sequential(*(module for linear in linears for module in (linear, nn.ReLU())))[:-1]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    step_count = epoch_count * -(-len(features) // batch_size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, step_count, pct_start=0.1)
    for _ in range(epoch_count):
        for batch in torch.randperm(len(features)).split(batch_size):
            inputs = (torch.from_numpy(features)[batch].float() - mean) / deviation
            optimizer.zero_grad()
            compute_loss(network(inputs + noise * torch.randn_like(inputs)), batch).backward()
            optimizer.step()
            schedule.step()
    layers = [(linear.weight.detach().T, linear.bias.detach()) for linear in linears]
    weight, bias = layers[0]
    layers[0] = (
        weight / deviation[:, None],
        bias - (mean / deviation) @ weight,
    )  # folds in the standardization
    return Perceptron(tuple((weight.numpy(), bias.numpy()) for weight, bias in layers))
