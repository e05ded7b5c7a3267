"""OpenCV's contrast-limited adaptive histogram equalisation, in exportable operators."""

import torch
from torch import Tensor, nn

_LEVELS = 256


class Clahe(nn.Module):
    """Takes and returns N x 1 x size x size images of whole numbers from 0 to 255."""

    own_tile: Tensor
    neighbours: Tensor
    shares: Tensor

    def __init__(self, size: int, tiles: int = 4, clip_limit: float = 2.0) -> None:
        super().__init__()
        self.size, self.tiles, self.area = size, tiles, (size // tiles) ** 2
        self.limit = max(int(clip_limit * self.area / _LEVELS), 1)

        def table_start(rows: Tensor, columns: Tensor) -> Tensor:
            return ((rows[:, None] * tiles + columns) * _LEVELS).flatten().long()

        own = torch.arange(size) // (size // tiles)
        position = torch.arange(size) / (size // tiles) - 0.5
        before = position.floor()
        sides = [
            (before.clamp(min=0), 1 - position + before),
            ((before + 1).clamp(max=tiles - 1), position - before),
        ]
        neighbours = [table_start(rows, columns) for rows, _ in sides for columns, _ in sides]
        shares = [torch.outer(down, across).flatten() for _, down in sides for _, across in sides]
        self.register_buffer("own_tile", table_start(own, own), persistent=False)
        self.register_buffer("neighbours", torch.stack(neighbours), persistent=False)
        self.register_buffer("shares", torch.stack(shares), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        grey = images.flatten(1)
        levels, bins = grey.long(), self.tiles**2 * _LEVELS
        counts = (grey[:, :bins] * 0).scatter_add(1, levels + self.own_tile, grey * 0 + 1)
        counts = counts.view(-1, self.tiles**2, _LEVELS).clamp(max=self.limit)

        # OpenCV spreads the clipped counts evenly, then the remainder at a regular step.
        clipped = self.area - counts.sum(2, keepdim=True)
        even = (clipped / _LEVELS).floor()
        remainder = clipped - even * _LEVELS
        step = (_LEVELS / remainder.clamp(min=1) + 1e-3).floor()
        level = torch.arange(_LEVELS, device=images.device).float()
        spread = even * (level + 1) + torch.minimum(((level + 0.5) / step).floor() + 1, remainder)
        tables = ((counts.cumsum(2) + spread) * (255 / self.area)).round().flatten(1)

        mapped = tables.gather(1, (levels.unsqueeze(1) + self.neighbours).flatten(1))
        blended = (mapped.view(-1, 4, self.size**2) * self.shares).sum(1)
        return blended.round().view(-1, 1, self.size, self.size)
