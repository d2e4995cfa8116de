"""The benchmark's networks and workloads. bench/engines/networks.ts has the same ones for the JavaScript peers."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from large_networks import Llama, Products, ResNet18, adapt
from torch import nn
from torch.nn import functional
from tuned_networks import Lstm, conv1d, convnext_atto, recommender


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(784, 500), nn.ReLU(), nn.Linear(500, 10))


def cnn() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(3136, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )


def mobilenet() -> nn.Module:
    # The GPU's workloads must run where there is only PyTorch itself.
    import torchvision

    model: nn.Module = torchvision.models.mobilenet_v2(num_classes=10, dropout=0.0)
    return model


class Block(nn.Module):
    def __init__(self, width: int, heads: int, *, is_causal: bool) -> None:
        super().__init__()
        self.heads, self.is_causal = heads, is_causal
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def attend(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, padding: torch.Tensor | None
    ) -> torch.Tensor:
        # PyTorch runs its fused kernel. Its export has operators that ONNX Runtime cannot differentiate.
        if not torch.onnx.is_in_onnx_export():
            return functional.scaled_dot_product_attention(query, key, value, padding, is_causal=self.is_causal)
        length, size = int(query.shape[2]), int(query.shape[3])
        scores = query @ key.transpose(2, 3) * size**-0.5
        if self.is_causal:
            scores = scores + torch.tensor([[0.0 if j <= i else -1e9 for j in range(length)] for i in range(length)])
        if padding is not None:
            scores = scores + padding
        mixed: torch.Tensor = scores.softmax(-1) @ value
        return mixed

    def forward(self, x: torch.Tensor, padding: torch.Tensor | None = None) -> torch.Tensor:
        length, width = int(x.shape[1]), int(x.shape[2])
        normal = self.first_norm(x)
        split = (-1, length, self.heads, width // self.heads)
        heads = [layer(normal).reshape(split).transpose(1, 2) for layer in (self.query, self.key, self.value)]
        x = x + self.mix(self.attend(heads[0], heads[1], heads[2], padding).transpose(1, 2).reshape(-1, length, width))
        hidden = functional.gelu(self.up(self.second_norm(x)), approximate="tanh" if self.is_causal else "none")
        result: torch.Tensor = x + self.down(hidden)
        return result


class Transformer(nn.Module):
    """A causal one scores every token. Another gives the whole text one of ten classes."""

    def __init__(self, vocabulary: int, width: int, heads: int, layers: int, *, is_causal: bool) -> None:
        super().__init__()
        self.is_causal = is_causal
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Parameter(torch.randn(64, width) * 0.1)
        self.blocks = nn.Sequential(*(Block(width, heads, is_causal=is_causal) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocabulary if is_causal else 10)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.norm(self.blocks(self.tokens(tokens) + self.positions))
        result: torch.Tensor = self.head(x.reshape(-1, self.head.in_features) if self.is_causal else x.mean(1))
        return result


class PaddedEncoder(Transformer):
    """Of MiniLM's size. Token 0 is padding."""

    def __init__(self) -> None:
        super().__init__(30522, 384, 12, 6, is_causal=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        is_real = (tokens > 0).float()
        x, padding = self.tokens(tokens) + self.positions, (1 - is_real[:, None, None]) * -1e9
        for block in self.blocks:
            x = block(x, padding)
        result: torch.Tensor = self.head((self.norm(x) * is_real[..., None]).sum(1) / is_real.sum(1, keepdim=True))
        return result


class VisionTransformer(nn.Module):
    """Of ViT-small's size."""

    def __init__(self) -> None:
        super().__init__()
        self.patches, self.positions = nn.Conv2d(3, 384, 16, 16), nn.Parameter(torch.randn(196, 384) * 0.1)
        self.blocks = nn.Sequential(*(Block(384, 6, is_causal=False) for _ in range(12)))
        self.norm, self.head = nn.LayerNorm(384), nn.Linear(384, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x = self.patches(images).reshape(-1, 384, 196).transpose(1, 2) + self.positions
        result: torch.Tensor = self.head(self.norm(self.blocks(x)).mean(1))
        return result


@dataclass(frozen=True)
class Network:
    make: Callable[[], nn.Module]
    example_shape: tuple[int, ...]
    vocabulary: int = 0  # 0 if it takes floats
    lora: tuple[int, tuple[str, ...]] | None = None  # the rank and the targets
    trains_head: bool = False  # and nothing else but adapters
    is_padded: bool = False
    uses_sgd: bool = False
    takes_any_length: bool = False
    is_trained: bool = True


NETWORKS = {
    "mlp": Network(mlp, (784,)),
    "cnn": Network(cnn, (1, 28, 28)),
    "gpt": Network(lambda: Transformer(256, 128, 4, 2, is_causal=True), (64,), 256),
    "deep-gpt": Network(lambda: Transformer(256, 128, 4, 20, is_causal=True), (64,), 256),
    "mobilenet": Network(mobilenet, (3, 96, 96)),
    "encoder": Network(lambda: Transformer(30522, 384, 12, 6, is_causal=False), (64,), 30522),
    "minilm": Network(PaddedEncoder, (64,), 30522, lora=(8, ("query", "value")), trains_head=True, is_padded=True),
    "vit": Network(VisionTransformer, (3, 224, 224), trains_head=True),
    "small-resnet": Network(ResNet18, (3, 96, 96)),
    "convnext": Network(convnext_atto, (3, 96, 96)),
    "lstm": Network(Lstm, (100, 32)),
    "conv1d": Network(conv1d, (9, 128)),
    "recommender": Network(lambda: recommender(1_000_000), (2,), 1_000_000, uses_sgd=True),
    "small-recommender": Network(lambda: recommender(10_000), (2,), 10_000, uses_sgd=True),
    "resnet": Network(ResNet18, (3, 224, 224)),
    "llama": Network(Llama, (512,), 49152, lora=(8, ("q_proj", "v_proj")), takes_any_length=True),
    "product": Network(Products, (), is_trained=False),
}

# The network and the batch size of each.
WORKLOADS = {
    "mlp64": ("mlp", 64),
    "mlp8": ("mlp", 8),
    "cnn": ("cnn", 32),
    "gpt": ("gpt", 8),
    "mobilenet": ("mobilenet", 8),
    "encoder": ("encoder", 8),
    "minilm-lora": ("minilm", 8),
    "vit-head": ("vit", 2),
    "resnet96": ("small-resnet", 8),
    "convnext": ("convnext", 8),
    "lstm": ("lstm", 32),
    "conv1d": ("conv1d", 32),
    "recommender": ("recommender", 256),
    "mlp1": ("mlp", 1),
    # These two serve only to measure scaling.
    "small-recommender": ("small-recommender", 256),
    "deep-gpt": ("deep-gpt", 8),
}
GPU_WORKLOADS = {
    **{name: WORKLOADS[name] for name in ("mlp64", "cnn", "gpt")},
    "cnn512": ("cnn", 512),
    "gpt128": ("gpt", 128),
    "encoder64": ("encoder", 64),
    "resnet": ("resnet", 32),
    "llama": ("llama", 2),
    "product": ("product", 1),
}


def build(name: str) -> nn.Module:
    """The network with the same weights every time. No two tensors are equal, which the exporter would merge."""
    torch.manual_seed(1)
    model = NETWORKS[name].make()
    for tensor in model.state_dict().values():
        if tensor.is_floating_point() and tensor.dim() == 1:
            tensor.add_(torch.rand_like(tensor) * 0.02)
    return model


def prepare_to_train(name: str, model: nn.Module) -> nn.Module:
    """Adds what gradlet's training options add."""
    if lora := NETWORKS[name].lora:
        adapt(model, *lora)
    if NETWORKS[name].trains_head:
        if not lora:
            model.requires_grad_(False)
        model.get_submodule("head").requires_grad_(True)
    return model
