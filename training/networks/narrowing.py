"""Drops the channels of a MobileNet block that, on chest films, only repeat its other channels."""

from typing import Any

import torch
from torch import Tensor, nn


def _inputs(block: nn.Module, examples: Tensor, *layers: nn.Module) -> list[Tensor]:
    """What each layer is given: a row for each place, and a column for each channel."""
    seen: list[Tensor] = []
    hooks = [
        layer.register_forward_pre_hook(
            lambda _, given: seen.append(given[0].movedim(1, -1).flatten(0, 2).double())
        )
        for layer in layers
    ]
    block(examples)
    for hook in hooks:
        hook.remove()
    return seen


def _most_telling(values: Tensor, weight: Tensor, count: int) -> Tensor:
    """Picks columns in turn, each explaining the most of what is left of `values @ weight.T`."""
    covariance, chosen = values.T.cov(), torch.zeros(values.shape[1], dtype=torch.bool)
    shared = weight.double() @ covariance
    for _ in range(count):
        variance = covariance.diag() + 1e-8
        best = (shared.square().sum(0) / variance).masked_fill(chosen, -1).argmax()
        chosen[best], slopes = True, covariance[best] / variance[best]
        shared = shared - shared[:, best].outer(slopes)
        covariance = covariance - covariance[best].outer(slopes)
    return chosen.nonzero()[:, 0]


def _refit(layer: nn.Conv2d, values: Tensor, kept: Tensor) -> Tensor:
    """Makes a pointwise layer rebuild its output from `kept`. Gives the constant that it lacks."""
    wanted, given = values @ layer.weight.flatten(1).T.double(), values[:, kept]
    centred = given - given.mean(0)
    ridge = 1e-5 * len(given) * torch.eye(len(kept))
    weight = torch.linalg.solve(centred.T @ centred + ridge, centred.T @ wanted)
    layer.weight.data[:, kept, 0, 0] = weight.T.float()
    return (wanted - given @ weight).mean(0).float()  # type: ignore[no-any-return]


@torch.no_grad()
def narrow(block: Any, width: int, examples: Tensor | None) -> Tensor | None:
    """Gives the narrowed block's output for `examples`. With none, only its shape is of use."""
    kept, project = torch.arange(width), block.conv_pwl
    gated = not isinstance(block.se, nn.Identity)
    if examples is not None:
        before, after = _inputs(block, examples, block.se, project)
        gain = block.bn3.weight / (block.bn3.running_var + block.bn3.eps).sqrt()
        kept = _most_telling(after, project.weight.flatten(1) * gain[:, None], width)
        block.bn3.running_mean -= _refit(project, after, kept)
        if gated:
            block.se.conv_reduce.bias += _refit(block.se.conv_reduce, before, kept)
    makers, readers = [block.conv_pw, block.bn1, block.conv_dw, block.bn2], [project]
    if gated:
        makers.append(block.se.conv_expand)
        readers.append(block.se.conv_reduce)
    for layer in makers:
        for name, values in layer.state_dict(keep_vars=True).items():
            if values.dim():
                trained = isinstance(values, nn.Parameter)
                setattr(layer, name, nn.Parameter(values[kept]) if trained else values[kept])
    for layer in readers:
        layer.weight = nn.Parameter(layer.weight[:, kept])
    block.conv_dw.groups = width
    return None if examples is None else block(examples)
