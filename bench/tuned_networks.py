"""Networks of the kinds that people bring to tune, beside the transformers of networks.py."""

import torch
from torch import nn
from torch.nn import functional


class ConvNextBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.depthwise, self.norm = nn.Conv2d(width, width, 7, padding=3, groups=width), nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.gain = nn.Parameter(torch.full((width,), 0.1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = self.down(functional.gelu(self.up(self.norm(self.depthwise(x).permute(0, 2, 3, 1)))))
        result: torch.Tensor = x + (hidden * self.gain).permute(0, 3, 1, 2)
        return result


class ChannelNorm(nn.LayerNorm):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class MeanOver(nn.Module):
    def __init__(self, *axes: int) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.mean(self.axes)


def convnext_atto() -> nn.Module:
    layers: list[nn.Module] = [nn.Conv2d(3, 40, 4, 4), ChannelNorm(40)]
    for width, depth in ((40, 2), (80, 2), (160, 6), (320, 2)):
        if width > 40:
            layers += [ChannelNorm(width // 2), nn.Conv2d(width // 2, width, 2, 2)]
        layers += [ConvNextBlock(width) for _ in range(depth)]
    return nn.Sequential(*layers, MeanOver(2, 3), nn.LayerNorm(320), nn.Linear(320, 10))


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers, self.head = nn.LSTM(32, 128, 2, batch_first=True), nn.Linear(128, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = self.head(self.layers(x)[0][:, -1])
        return result


def conv1d() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs, taps in ((9, 64, 7), (64, 128, 5), (128, 128, 3)):
        layers += [nn.Conv1d(inputs, outputs, taps, padding=taps // 2), nn.BatchNorm1d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, MeanOver(2), nn.Linear(128, 10))


def recommender(rows: int) -> nn.Module:
    """Each example is a user and an item, which share one table."""
    table = nn.Embedding(rows, 32, sparse=True)
    return nn.Sequential(table, nn.Flatten(), nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 5))
