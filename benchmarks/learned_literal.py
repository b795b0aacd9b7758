"""LPALM as its equations are written: one mixture at a time, on all channels, in float64."""

import torch


def literal_lpalm(X, A, filters, thresholds, steps):
    """Per layer: W (channels × sources), γ (sources × 1) and 1/L_A (1 × sources)."""
    S = X.new_zeros(A.shape[1], X.shape[1])
    for W, threshold, step in zip(filters, thresholds, steps, strict=True):
        moved = S - W.T @ (A @ S - X)
        S = moved.sign() * (moved.abs() - threshold).relu()
        A = A + (X - A @ S) @ S.T * step
        A = A / A.norm(dim=0).clamp(min=1)
    return A, S


def run_literal(network, X, start):
    """The same with the weights of an LPALM network in float64, for X at unit source power."""
    steps = network.log_step.exp() / X.shape[1]
    A = torch.nn.functional.normalize(start, dim=0)
    return literal_lpalm(X, A, network.filters, network.log_threshold.exp(), steps)


def literal_loss(estimates, truths):
    """NMSE(A) + NMSE(S)."""
    pairs = zip(estimates, truths, strict=True)
    return sum((found - true).square().sum() / true.square().sum() for found, true in pairs)
