"""Muon (Jordan et al. 2024) for the weight matrices, and AdamW for the rest.

PyTorch's own Muon takes no convolution kernels, and computes in bfloat16, which most CPUs emulate.
"""

import torch
from torch import Tensor, nn

_FEWEST_OUTPUTS, _FEWEST_INPUTS = 16, 8  # output layers and depthwise kernels are left to AdamW
_MOMENTUM = 0.9
_POLYNOMIAL = 3.4445, -4.7750, 2.0315


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every singular value near one."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(5):
        gram = matrix @ matrix.T
        factor = gram.addmm(gram, gram, beta=cubic, alpha=quintic)
        matrix = matrix.addmm(factor, matrix, beta=linear)
    return matrix


class Optimiser(torch.optim.AdamW):
    def __init__(self, model: nn.Module, weight_decay: float) -> None:
        trained = [p for p in model.parameters() if p.requires_grad]
        groups = [
            {"params": [p for p in trained if p.dim() > 1], "weight_decay": weight_decay},
            {"params": [p for p in trained if p.dim() <= 1], "weight_decay": 0},
        ]
        super().__init__(groups, betas=(0.9, 0.98), fused=True)

    @torch.no_grad()
    def advance(self, rate: float) -> None:
        """One step, which uses up the gradients."""
        for group in self.param_groups:
            group["lr"] = rate
        decayed = self.param_groups[0]
        for weight in decayed["params"]:
            outputs, inputs = weight.shape[:2]
            if weight.grad is None or outputs < _FEWEST_OUTPUTS or inputs < _FEWEST_INPUTS:
                continue
            if not (state := self.state[weight]):
                state.update(momentum=torch.zeros_like(weight), step=0)  # AdamW loads a `step`
            momentum = state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            update = orthogonalised(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # Scaled to the size of AdamW's steps, so that both share one rate.
            size = 0.2 * max(update.shape) ** 0.5
            weight.mul_(1 - rate * decayed["weight_decay"])
            weight.sub_(update.view(weight.shape), alpha=rate * size)
            weight.grad = None
        self.step()
        self.zero_grad()
