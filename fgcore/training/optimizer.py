"""The optimizers of each recipe."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim import Optimizer

from fgcore.network.backends.training_backend import ConvNormReLU
from fgcore.network.torch_module import TorchNetwork
from fgcore.training.recipes import RecipeConfig

_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.1


class Muon(Optimizer):
    """Momentum with orthogonalized updates, scaled to the magnitude of Adam's (Jordan et al., 2024).

    `torch.optim.Muon` iterates on one matrix at a time. Here Gram matrices of equal width share each product.
    """

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__(weights, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        learning_rate = self.param_groups[0]["lr"]
        weights = [weight for weight in self.param_groups[0]["params"] if weight.grad is not None]
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        gradients = [weight.grad for weight in weights]
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        pairs_by_width = defaultdict(list)
        for weight, update in zip(weights, torch._foreach_lerp(gradients, momenta, _MOMENTUM), strict=True):
            is_tall = weight.shape[0] >= weight.shape[1]
            pairs_by_width[min(weight.shape)].append((weight, update) if is_tall else (weight.T, update.T))
        for pairs in pairs_by_width.values():
            roots = _compute_inverse_roots(torch.stack([update.T @ update for _, update in pairs]))
            for (weight, update), root in zip(pairs, roots, strict=True):
                step_size = learning_rate * 0.2 * len(weight) ** 0.5
                weight.addmm_(update, root, beta=1 - learning_rate * _WEIGHT_DECAY, alpha=-step_size)


def _compute_inverse_roots(grams: Tensor) -> Tensor:
    """For each XᵀX, the factor that brings X's singular values near 1, by Newton-Schulz iterations."""
    identity = torch.eye(grams.shape[1], device=grams.device)
    traces = grams.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] + 1e-24
    grams, roots = grams / traces, identity * traces.rsqrt()
    for _ in range(5):
        polynomial = torch.baddbmm(grams, grams, grams, beta=-4.775, alpha=2.0315)
        polynomial.add_(identity, alpha=3.4445)
        grams, roots = polynomial @ grams @ polynomial, roots @ polynomial
    return roots


def make_optimizers(recipe: RecipeConfig, network: TorchNetwork) -> list[Optimizer]:
    if not recipe.uses_muon:
        return [torch.optim.Adam(network.parameters(), fused=True)]
    matrices = [module.weight for module in network.modules() if isinstance(module, ConvNormReLU)]
    others = [weight for weight in network.parameters() if all(weight is not matrix for matrix in matrices)]
    return [Muon(matrices), torch.optim.AdamW(others, weight_decay=0.01, fused=True)]
