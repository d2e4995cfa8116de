"""Exports networks that mix parameters with fixed tensors, at a fixed batch size and with both of PyTorch's
exporters, and records five steps of SGD on a larger batch. Usage: fixed_tensors.py FOLDER"""

import copy
import logging
import math
import sys
import tempfile
import warnings
from pathlib import Path

import torch
from encoding import encode_array, encode_bytes, write_cases
from torch import nn
from torch.nn import functional

RATE = 0.05


class Gate(nn.Module):
    """Two of these start equal, so the exporters store one."""

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(0.3))

    def forward(self, x):
        return x + self.gain * x.tanh()


class Listener(nn.Module):
    """A windowed Fourier basis, a mel filter bank and a position table, before attention with a class token."""

    def __init__(self):
        super().__init__()
        angles = 2 * math.pi * torch.arange(17.0)[:, None] * torch.arange(32.0) / 32
        self.register_buffer("fourier", (torch.cat([angles.cos(), angles.sin()]) * torch.hann_window(32))[:, None])
        self.register_buffer("bank", (1 - (torch.arange(17.0)[:, None] - 1.9 * torch.arange(8.0)).abs() / 2).relu())
        angles = torch.arange(20.0)[:, None] / 100 ** (torch.arange(4.0) / 4)
        self.register_buffer("table", torch.stack([angles.sin(), angles.cos()], -1).flatten(1))
        self.token = nn.Parameter(torch.randn(1, 1, 8))
        self.project = nn.Linear(8, 8)
        self.attend = nn.MultiheadAttention(8, 2, batch_first=True)
        nn.init.normal_(self.attend.in_proj_bias)
        nn.init.normal_(self.attend.out_proj.bias)

    def forward(self, x):
        power = functional.conv1d(x[:, None], self.fourier, stride=16).square()
        bands = ((power[:, :17] + power[:, 17:]).transpose(1, 2) @ self.bank + 1).log()
        x = torch.cat([self.token.expand(len(x), -1, -1), self.project(bands) + self.table[:5]], 1)
        return self.attend(x, x, x, need_weights=False)[0][:, 0]


class Locator(nn.Module):
    """Statistics of the inputs and outputs, learned scalars, and the mean of a distribution over bins."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mu", torch.randn(96))
        self.register_buffer("sigma", torch.rand(96) + 0.5)
        self.register_buffer("target_std", torch.rand(2) + 0.5)
        self.layer, self.first, self.second = nn.Linear(96, 10), Gate(), Gate()
        self.bins = nn.Conv1d(5, 1, 1, bias=False).requires_grad_(False)
        self.bins.weight.data[:] = torch.arange(5.0).view(1, 5, 1)

    def forward(self, x):
        x = self.second(self.first(self.layer((x - self.mu) / self.sigma)))
        return self.bins(x.view(len(x), 5, 2).softmax(1))[:, 0] * self.target_std


class Block(nn.Module):
    """Its two scales start equal, and so do those of every block."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Parameter(torch.full((4, 6), 0.5)), nn.Parameter(torch.full((4, 6), 0.5))

    def forward(self, x):
        x = x + self.first * x.tanh()
        return x + self.second * x.sin()


class Twins(nn.Module):
    """Layers that start equal but are not tied, one that runs twice, and a learned exponent."""

    def __init__(self):
        super().__init__()
        self.reduce = nn.Conv1d(4, 4, 4, 4)
        self.blocks = nn.Sequential(Block(), Block())
        self.layer = nn.Linear(6, 6)
        self.twin = copy.deepcopy(self.layer)
        self.power = nn.Parameter(torch.tensor([3.0]))

    def forward(self, x):
        x = self.blocks(self.reduce(x.view(len(x), 4, 24))).mean(1)
        return self.layer(self.twin(self.layer(x).tanh()).tanh()).sigmoid().pow(self.power)


class Grouped(nn.Module):
    """Fresh group normalisations, one of which runs twice, and the fixed tables of ALiBi, RoPE and a blur."""

    def __init__(self):
        super().__init__()
        self.reduce = nn.Conv1d(4, 4, 4, 4)
        self.norm_1, self.norm_2, self.twice = (nn.GroupNorm(2, 4) for _ in range(3))
        self.register_buffer("blur", torch.tensor([0.25, 0.5, 0.25]).repeat(4, 1, 1))
        self.register_buffer("alibi", -0.125 * (torch.arange(4.0)[:, None] - torch.arange(4.0)).abs())
        self.register_buffer("angles", torch.arange(4.0)[:, None] / 100 ** (torch.arange(4.0) / 4))

    def forward(self, x):
        x = self.norm_2(self.norm_1(self.reduce(x.view(len(x), 4, 24))).tanh())
        x = self.twice(self.twice(x.tanh()).tanh())
        x = functional.conv1d(x, self.blur, groups=4)
        return (x * self.angles.cos() + self.alibi).flatten(1)


class Masked(nn.Module):
    def __init__(self, shared):
        super().__init__()
        self.layer, self.shared = nn.Linear(4, 4), shared

    def forward(self, x, mask):
        return self.shared(self.layer(x) + mask).tanh()


class Sharing(nn.Module):
    """Blocks that share a fresh layer and a mask of zeros."""

    def __init__(self):
        super().__init__()
        shared = nn.PReLU(24)
        self.blocks = nn.ModuleList(Masked(shared) for _ in range(3))

    def forward(self, x):
        x, mask = x.view(len(x), 24, 4), torch.zeros(24, 4)
        for block in self.blocks:
            x = block(x, mask)
        return x.mean(1)


class Remembering(nn.Module):
    """Its first state is traced at the exported batch size, and its weights are shared by many steps."""

    exported_rows = 2

    def __init__(self):
        super().__init__()
        self.layer = nn.GRU(4, 32, batch_first=True)

    def forward(self, x):
        return self.layer(x.view(-1, 24, 4))[0][:, -1]


def export(model, example, exporter):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        options = {"external_data": False, "verbose": False} if exporter == "dynamo" else {}
        torch.onnx.export(copy.deepcopy(model), (example,), path, input_names=["x"], dynamo=bool(options), **options)
        return path.read_bytes()


def make_cases():
    # The other exporter leaves too little of these.
    only = {Grouped: ["torchscript"], Remembering: ["torchscript"], Sharing: ["dynamo"]}
    for make_model in (Listener, Locator, Twins, *only):
        torch.manual_seed(0)
        model, x = make_model().eval(), torch.randn(5, 96)
        example = x[: getattr(model, "exported_rows", 1)]
        exporters = only.get(make_model, ["torchscript", "dynamo"])
        files = {exporter: export(model, example, exporter) for exporter in exporters}
        target = torch.randn(model(x).shape)
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        optimizer = torch.optim.SGD(trained, RATE)
        losses = []
        for _ in range(5):
            optimizer.zero_grad()
            loss = functional.mse_loss(model(x), target)
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        for exporter, file in files.items():
            yield {
                "name": f"{make_model.__name__} from the {exporter} exporter",
                "model": encode_bytes(file),
                "options": {"loss": "mse", "optimizer": {"type": "sgd", "learningRate": RATE}},
                "feeds": {"x": encode_array(x.numpy()), "target": encode_array(target.numpy())},
                "parameterCount": sum(parameter.numel() for parameter in trained),
                "losses": losses,
            }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    write_cases(sys.argv[1], "fixed_tensors", list(make_cases()))
