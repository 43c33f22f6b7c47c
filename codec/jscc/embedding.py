"""Exact t-SNE (van der Maaten and Hinton, 2008), for a picture of up to a few thousand points."""

import torch
from torch import Tensor

_STEPS = 300
_EXAGGERATED_STEPS = 100


def tsne(points: Tensor, perplexity: float = 30.0) -> Tensor:
    """Place points [N, D] in the plane so that neighbours stay neighbours."""
    count = len(points)
    place = 1e-4 * torch.randn(count, 2)
    if count < 3:
        return place
    wanted = _affinities(points.cpu(), min(perplexity, count / 3))
    velocity = torch.zeros_like(place)
    for step in range(_STEPS):
        exaggeration, momentum = (12.0, 0.5) if step < _EXAGGERATED_STEPS else (1.0, 0.8)
        nearness = torch.cdist(place, place).square_().add_(1).reciprocal_().fill_diagonal_(0)
        pull = (exaggeration * wanted - nearness / nearness.sum()) * nearness
        gradient = pull.sum(dim=1, keepdim=True) * place - pull @ place
        velocity = momentum * velocity - count / exaggeration * gradient
        place += velocity
    return place


def _affinities(points: Tensor, perplexity: float) -> Tensor:
    """Symmetric neighbour probabilities, with each point's bandwidth found by bisection."""
    distances = torch.cdist(points, points).square().fill_diagonal_(torch.inf)
    log_precision = torch.zeros(len(points), 1)
    for halving in range(20):
        neighbours = (-distances * log_precision.exp()).softmax(dim=1)
        too_wide = torch.special.entr(neighbours).sum(dim=1, keepdim=True).exp() > perplexity
        log_precision += torch.where(too_wide, 8.0, -8.0) / 2**halving
    return (neighbours + neighbours.T) / (2 * len(points))
