"""The benchmark's largest networks. They need nothing but PyTorch, which is all that a machine with a GPU may have."""

import torch
from torch import nn
from torch.nn import functional


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first, self.first_norm = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.second, self.second_norm = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.shrinks = stride > 1
        if self.shrinks:
            self.skip, self.skip_norm = nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = self.second_norm(self.second(functional.relu(self.first_norm(self.first(x)))))
        return functional.relu(hidden + (self.skip_norm(self.skip(x)) if self.shrinks else x))


class ResNet18(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem, self.stem_norm = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
        self.blocks = nn.Sequential(*map(Residual, widths, widths[1:]))
        self.head = nn.Linear(512, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x = functional.max_pool2d(functional.relu(self.stem_norm(self.stem(images))), 3, 2, 1)
        result: torch.Tensor = self.head(self.blocks(x).mean((2, 3)))
        return result


class RmsNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5))


HEADS, KEY_HEADS, HEAD_SIZE = 9, 3, 64


class LlamaLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        width, narrow, wide = HEADS * HEAD_SIZE, KEY_HEADS * HEAD_SIZE, 1536
        self.first_norm, self.second_norm = RmsNorm(width), RmsNorm(width)
        self.q_proj, self.k_proj, self.v_proj, self.o_proj, self.gate_proj, self.up_proj = (
            nn.Linear(width, size, bias=False) for size in (width, narrow, narrow, width, wide, wide)
        )
        self.down_proj = nn.Linear(wide, width, bias=False)

    def forward(self, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        batch, length = x.shape[:2]
        normal = self.first_norm(x)
        query, key, value = (
            layer(normal).reshape(batch, length, -1, HEAD_SIZE).transpose(1, 2)
            for layer in (self.q_proj, self.k_proj, self.v_proj)
        )
        half = HEAD_SIZE // 2
        query, key = (each * cos + torch.cat((-each[..., half:], each[..., :half]), -1) * sin for each in (query, key))
        key, value = (
            each[:, :, None].expand(-1, -1, HEADS // KEY_HEADS, -1, -1).reshape(batch, HEADS, length, HEAD_SIZE)
            for each in (key, value)
        )
        if torch.onnx.is_in_onnx_export():
            mixed = (query @ key.transpose(2, 3) * HEAD_SIZE**-0.5 + mask).softmax(-1) @ value
        else:
            mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.o_proj(mixed.transpose(1, 2).reshape(batch, length, -1))
        normal = self.second_norm(x)
        result: torch.Tensor = x + self.down_proj(functional.silu(self.gate_proj(normal)) * self.up_proj(normal))
        return result


class Llama(nn.Module):
    """Of SmolLM2-135M's sizes, with the embedding tied to the head."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(49152, HEADS * HEAD_SIZE)
        nn.init.normal_(self.tokens.weight, std=0.02)
        self.layers = nn.ModuleList(LlamaLayer() for _ in range(30))
        self.norm = RmsNorm(HEADS * HEAD_SIZE)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        places = torch.arange(tokens.shape[1], device=tokens.device)
        angles = places[:, None] * 1e-5 ** (torch.arange(HEAD_SIZE, device=tokens.device) % 32 / 32)
        cos, sin, mask = angles.cos(), angles.sin(), (places > places[:, None]) * -1e9
        x = self.tokens(tokens)
        for layer in self.layers:
            x = layer(x, cos, sin, mask)
        return functional.linear(self.norm(x).flatten(0, 1), self.tokens.weight)


class Products(nn.Module):
    """Four products of 4096 by 4096 by 4096, with one number going in and one coming out. It is run, not trained."""

    COUNT, SIDE = 4, 4096

    def __init__(self) -> None:
        super().__init__()
        self.left, self.right = (nn.Parameter(torch.randn(self.SIDE, self.SIDE) * scale) for scale in (1, 1 / 64))

    def forward(self, factor: torch.Tensor) -> torch.Tensor:
        x = self.left * factor
        for _ in range(self.COUNT):
            x = x @ self.right
        return (x * x).mean()


class Adapted(nn.Module):
    """A linear layer with LoRA, which starts as gradlet's does."""

    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base = base
        self.down, self.up = (
            nn.Linear(base.in_features, rank, bias=False),
            nn.Linear(rank, base.out_features, bias=False),
        )
        nn.init.zeros_(self.up.weight)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = self.base(x) + self.up(self.down(x))
        return result


def adapt(model: nn.Module, rank: int, targets: tuple[str, ...]) -> None:
    model.requires_grad_(False)
    for parent in list(model.modules()):
        for name in filter(parent._modules.__contains__, targets):
            setattr(parent, name, Adapted(getattr(parent, name), rank))
