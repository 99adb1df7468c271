"""DCNv2, BiFormer and CARAFE in standard ONNX operators, so that TensorRT needs no plugin."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers import conv


def _channels_last(x: Tensor) -> Tensor:
    """With channels last, regrouping pixels copies whole runs of memory, which is many times faster on a CPU."""
    return x.permute(0, 2, 3, 1)


def _channels_first(x: Tensor) -> Tensor:
    return x.permute(0, 3, 1, 2)


class DeformableBlock(nn.Module):
    """A bottleneck around a modulated deformable 3x3 convolution (DCNv2), as one GridSample."""

    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.reduce = conv(width, inner)
        self.offsets = nn.Conv2d(inner, 27, 3, padding=1)
        for parameter in self.offsets.parameters():
            nn.init.zeros_(parameter)
        self.mix = nn.Sequential(conv(9 * inner, inner), conv(inner, width, relu=False))

    def forward(self, x: Tensor) -> Tensor:
        batch, _, h, w = x.shape
        y = self.reduce(x)
        dx, dy, gate = self.offsets(y).float().split(9, 1)
        tap = torch.arange(9, device=x.device).view(1, 9, 1, 1)
        columns = torch.arange(w, device=x.device).view(1, 1, 1, w) + tap % 3 - 0.5
        rows = torch.arange(h, device=x.device).view(1, 1, h, 1) + tap // 3 - 0.5
        grid = torch.stack([(columns + dx) * (2 / w) - 1, (rows + dy) * (2 / h) - 1], -1)
        taps = F.grid_sample(y.float(), grid.reshape(batch, 9 * h, w, 2), align_corners=False)
        taps = taps * gate.sigmoid().reshape(batch, 1, 9 * h, w)
        return x + self.mix(taps.reshape(batch, -1, h, w).to(x.dtype))


class RoutingAttention(nn.Module):
    """BiFormer's bi-level routing: each 4x4 region attends to its four most related regions."""

    SIDE, ROUTES = 4, 4

    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.inner = inner
        self.qkv = conv(width, 3 * inner, relu=False)
        self.local = nn.Conv2d(inner, inner, 5, padding=2, groups=inner)
        self.project = conv(inner, width, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        batch, _, h, w = x.shape
        side, inner = self.SIDE, self.inner
        regions = (h // side) * (w // side)
        qkv = self.qkv(x)
        tokens = _channels_last(qkv).reshape(batch, h // side, side, w // side, side * 3 * inner)
        tokens = tokens.transpose(2, 3).reshape(batch, regions, side * side, 3 * inner)
        q, kv = tokens.split([inner, 2 * inner], -1)
        affinity = q.mean(2) @ kv[..., :inner].mean(2).transpose(1, 2)
        routes = affinity.detach().topk(self.ROUTES, -1).indices
        routes = routes + torch.arange(batch, device=x.device).view(-1, 1, 1) * regions
        routed = kv.flatten(0, 1).index_select(0, routes.flatten())
        k, v = routed.reshape(batch, regions, -1, 2 * inner).split(inner, -1)
        out = ((q * inner**-0.5) @ k.transpose(2, 3)).softmax(-1) @ v
        out = out.reshape(batch, h // side, w // side, side, side * inner)
        out = _channels_first(out.transpose(2, 3).reshape(batch, h, w, inner))
        return x + self.project(out + self.local(qkv[:, 2 * inner :]))


class Carafe(nn.Module):
    """2x upsampling by a predicted 3x3 kernel for each output pixel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.kernels = nn.Sequential(conv(width, 16), nn.Conv2d(16, 36, 3, padding=1))

    def forward(self, x: Tensor) -> Tensor:
        batch, width, h, w = x.shape
        weights = _channels_last(self.kernels(x)).reshape(batch, h * w, 9, 4).transpose(2, 3).softmax(-1)
        tap, rows, columns = (torch.arange(count, device=x.device) for count in (9, h, w))
        neighbours = (rows.view(-1, 1, 1) + tap // 3) * (w + 2) + columns.view(1, -1, 1) + tap % 3
        padded = _channels_last(F.pad(x, (1, 1, 1, 1))).flatten(1, 2)
        patches = padded.index_select(1, neighbours.flatten()).reshape(batch, h * w, 9, width)
        quads = (weights.to(x.dtype) @ patches).reshape(batch, h, w, 2, 2 * width)
        return _channels_first(quads.transpose(2, 3).reshape(batch, 2 * h, 2 * w, width))
