"""Wheat-FasterYOLO: FasterNet with DCNv2 and BiFormer, a CARAFE-PAN neck, and three anchor-free heads."""

import torch
from torch import Tensor, nn

from ..layers import FasterBlock, conv, stage
from .blocks import Carafe, DeformableBlock, RoutingAttention

STRIDES = (8, 16, 32)
SIDE_MULTIPLE = 64


def cell_centres(rows: int, columns: int, stride: int, device: torch.device) -> Tensor:
    """(2, rows * columns): x and y in input pixels."""
    x = (torch.arange(columns, device=device).float().view(1, -1) + 0.5) * stride
    y = (torch.arange(rows, device=device).float().view(-1, 1) + 0.5) * stride
    return torch.stack([x + 0 * y, y + 0 * x]).flatten(1)


def _softplus(x: Tensor) -> Tensor:
    """Written out, since ONNX Runtime's own is not vectorised."""
    return x.relu() + (1 + (-x.abs()).exp()).log()


def _head(inputs: int, hidden: int) -> nn.Sequential:
    """Distances to a box's four sides, in cells, and a logit; it starts out seeing no wheat anywhere."""
    predict = nn.Conv2d(hidden, 5, 1)
    predict.bias = nn.Parameter(torch.tensor([1.5, 1.5, 1.5, 1.5, -5.0]))
    return nn.Sequential(conv(inputs, hidden, 3), predict)


class WheatFasterYolo(nn.Module):
    """Takes RGB in 0..1, with sides that are multiples of `SIDE_MULTIPLE`."""

    def __init__(self) -> None:
        super().__init__()
        self.to8 = nn.Sequential(conv(3, 32, 4, 4), FasterBlock(32, 16), conv(32, 64, 3, 2), *stage(64, 32, 2))
        self.to16 = nn.Sequential(
            conv(64, 128, 3, 2),
            *stage(128, 32, 2),
            DeformableBlock(128, 32),
            RoutingAttention(128, 32),
            *stage(128, 32, 2),
        )
        self.to32 = nn.Sequential(conv(128, 160, 2, 2), *stage(160, 48, 2), conv(160, 64))
        self.up32, self.top16 = Carafe(64), nn.Sequential(conv(64 + 128, 96), FasterBlock(96, 32), conv(96, 32))
        self.up16, self.out8 = Carafe(32), nn.Sequential(conv(32 + 64, 48), FasterBlock(48, 16))
        self.down8, self.out16 = conv(48, 48, 3, 2), nn.Sequential(conv(48 + 32 + 128, 96), FasterBlock(96, 32))
        self.down16, self.out32 = conv(96, 48, 3, 2), nn.Sequential(conv(48 + 64, 96), FasterBlock(96, 32))
        self.heads = nn.ModuleList([_head(48, 32), _head(96, 48), _head(96, 48)])

    def boxes_and_logits(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, 4, cells) as x1, y1, x2, y2 in input pixels, and (batch, 1, cells), finest level first."""
        c8 = self.to8(image)
        c16 = self.to16(c8)
        c32 = self.to32(c16)
        t16 = self.top16(torch.cat([self.up32(c32), c16], 1))
        p8 = self.out8(torch.cat([self.up16(t16), c8], 1))
        p16 = self.out16(torch.cat([self.down8(p8), t16, c16], 1))
        p32 = self.out32(torch.cat([self.down16(p16), c32], 1))
        boxes, logits = [], []
        for head, level, stride in zip(self.heads, (p8, p16, p32), STRIDES, strict=True):
            reach, logit = head(level).flatten(2).float().split([4, 1], 1)
            before, after = (_softplus(reach) * stride).split(2, 1)
            centres = cell_centres(level.shape[2], level.shape[3], stride, image.device)
            boxes.append(torch.cat([centres - before, centres + after], 1))
            logits.append(logit)
        return torch.cat(boxes, 2), torch.cat(logits, 2)

    def forward(self, image: Tensor) -> Tensor:
        """(batch, cells, 5): x1, y1, x2, y2 and a score, before non-maximum suppression."""
        boxes, logits = self.boxes_and_logits(image)
        return torch.cat([boxes, logits.sigmoid()], 1).transpose(1, 2)
