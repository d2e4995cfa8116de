"""Exports small versions of well-known networks with both of PyTorch's exporters, and records their losses and
gradients at two batch sizes. Usage: architectures.py FOLDER"""

import copy
import logging
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
import torchvision
import transformers
from encoding import encode_array, write_cases
from torch import nn
from torch.nn import functional

CLASSES = 5
VOCABULARY = 40
TEXT = {"vocab_size": VOCABULARY, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}


class UNet(nn.Module):
    def __init__(self):
        super().__init__()

        def block(inputs, outputs):
            return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.GroupNorm(2, outputs), nn.SiLU())

        self.down = nn.ModuleList([block(3, 4), block(4, 8), block(8, 12)])
        self.widen = nn.ConvTranspose2d(12, 8, 2, stride=2)
        self.up = nn.ModuleList([block(16, 8), block(12, 4)])
        self.classify = nn.Conv2d(4, CLASSES, 1)

    def forward(self, image):
        first = self.down[0](image)
        second = self.down[1](functional.max_pool2d(first, 2))
        x = self.up[0](torch.cat([self.widen(self.down[2](functional.max_pool2d(second, 2))), second], 1))
        return self.classify(
            self.up[1](torch.cat([functional.interpolate(x, scale_factor=2, mode="bilinear"), first], 1))
        )


class TwoWayLstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, 6)
        self.lstm = nn.LSTM(6, 7, num_layers=2, bidirectional=True, batch_first=True)
        self.classify = nn.Linear(14, CLASSES)

    def forward(self, tokens):
        return self.classify(self.lstm(self.embed(tokens))[0].mean(1))


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(8, 2, 12, dropout=0.0, activation="gelu", batch_first=True)
        self.classify = nn.Linear(8, CLASSES)
        self.offsets = nn.Parameter(torch.zeros(8, 3))

    def forward(self, rows):
        return self.classify(self.layer(rows + self.offsets.T + torch.arange(8.0).sqrt())[:, 0])


class MaskedAttention(nn.Module):
    """With padding on the left, the first queries may see no key at all."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, 8)
        self.classify = nn.Linear(8, CLASSES)

    def forward(self, tokens, mask):
        x = self.embed(tokens)[:, None]
        allowed = (mask.flip(1)[:, None, None] > 0) & (torch.arange(7) <= torch.arange(7)[:, None])
        return self.classify(functional.scaled_dot_product_attention(x, x, x, allowed).mean((1, 2)))


class FreshLayers(nn.Module):
    """Fresh scales, biases and variances are equal, and the exporters store them once. One block runs twice."""

    def __init__(self):
        super().__init__()
        blocks = [
            nn.Sequential(nn.Linear(size, 4), nn.LayerNorm(4), nn.BatchNorm1d(4), nn.ReLU()) for size in (6, 4, 4)
        ]
        self.first, self.second, self.shared = blocks
        self.register_buffer("mean", torch.rand(6), persistent=False)

    def forward(self, rows):
        return self.shared(self.shared(self.second(self.first(rows - self.mean))))


class ImageLogits(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, image):
        return self.model(image).logits


class TextLogits(ImageLogits):
    def forward(self, tokens, mask):
        return self.model(input_ids=tokens, attention_mask=mask).logits


def images(size, label_size=()):
    return lambda batch: ({"image": torch.randn(batch, 3, size, size)}, torch.randint(CLASSES, (batch, *label_size)))


def floats(*shape):
    return lambda batch: ({"rows": torch.randn(batch, *shape)}, torch.randint(CLASSES, (batch,)))


def tokens(batch):
    return {"tokens": torch.randint(VOCABULARY, (batch, 7))}, torch.randint(CLASSES, (batch,))


def padded_tokens(batch):
    feeds, labels = tokens(batch)
    return {**feeds, "mask": (torch.arange(7) < 7 - torch.arange(batch)[:, None]).long()}, labels


def language(batch):
    feeds, _ = padded_tokens(batch)
    return feeds, feeds["tokens"].masked_fill(feeds["mask"] == 0, -100)


def vit():
    config = transformers.ViTConfig(**TEXT, **NO_DROPOUT, intermediate_size=24, image_size=16, patch_size=4)
    config.num_labels = CLASSES
    return ImageLogits(transformers.ViTForImageClassification(config)).eval()


def bert():
    config = transformers.BertConfig(**TEXT, **NO_DROPOUT, intermediate_size=24, max_position_embeddings=12)
    config.num_labels = CLASSES
    config.pad_token_id = None  # PyTorch drops the gradient of that row, and an export does not record it
    return TextLogits(transformers.BertForSequenceClassification(config)).eval()


def gpt2():
    config = transformers.GPT2Config(**TEXT, n_positions=12, use_cache=False, bos_token_id=0, eos_token_id=0)
    return TextLogits(transformers.GPT2LMHeadModel(config)).eval()


def llama():
    config = transformers.LlamaConfig(**TEXT, intermediate_size=24, num_key_value_heads=2, use_cache=False)
    return TextLogits(transformers.LlamaForCausalLM(config)).eval()


def mlp():
    return nn.Sequential(nn.Linear(6, 9), nn.Tanh(), nn.Linear(9, CLASSES)).eval()


def depthwise_block():
    block = torchvision.models.mobilenetv2.InvertedResidual(3, CLASSES, stride=2, expand_ratio=2)
    return nn.Sequential(block, nn.AdaptiveAvgPool2d(1), nn.Flatten()).eval()


NETWORKS = {
    "ResNet-18": (lambda: timm.create_model("resnet18", channels=(8, 8, 12, 16), num_classes=CLASSES), images(64)),
    "MobileNetV3": (
        lambda: torchvision.models.mobilenet_v3_small(width_mult=0.25, num_classes=CLASSES, dropout=0.0),
        images(96),
    ),
    "U-Net": (lambda: UNet().eval(), images(12, (12, 12))),
    "ViT": (vit, images(16)),
    "BERT": (bert, padded_tokens),
    "GPT-2": (gpt2, language),
    "Llama": (llama, language),
    "two-way LSTM": (lambda: TwoWayLstm().eval(), tokens),
    "attention with blind rows": (lambda: MaskedAttention().eval(), padded_tokens),
    "depthwise block in eval mode": (depthwise_block, images(8)),
    "encoder layer": (lambda: Encoder().eval(), floats(3, 8)),
    "Gemm MLP": (mlp, floats(6)),
}
BOTH_EXPORTERS = [("torchscript", None), ("dynamo", None)]
EXPORTS = {
    "Llama": [*BOTH_EXPORTERS, ("dynamo", 23)],
    # Below opset 23, the dynamo exporter's graph averages such rows, where PyTorch gives zeros.
    "attention with blind rows": [("torchscript", None), ("dynamo", 23)],
    "encoder layer": [("torchscript", 14), ("torchscript", 17), ("dynamo", 20), ("dynamo", 23)],
    "Gemm MLP": [("torchscript", opset) for opset in range(7, 12)],
}


def give_distinct_values(model):
    """Exporters rename, transpose and reorder weights. Each element's value then still tells which one it is."""
    values = nn.utils.parameters_to_vector(model.parameters()).detach().numpy()
    values = values + np.random.default_rng(0).normal(0, 0.1, len(values)).astype(np.float32)
    while len(repeated := np.setdiff1d(np.arange(len(values)), np.unique(values, return_index=True)[1])) > 0:
        values[repeated] = np.nextafter(values[repeated], np.float32(9))
    for parameter, part in zip(
        model.parameters(), np.split(values, np.cumsum([p.numel() for p in model.parameters()]))[:-1], strict=True
    ):
        parameter.data = torch.tensor(part).reshape(parameter.shape)
    return values


def positions_of_weights(path, values):
    order = np.argsort(values)
    positions = {}
    for initializer in onnx.load(path).graph.initializer:
        weights = onnx.numpy_helper.to_array(initializer).ravel()
        found = order[np.searchsorted(values, weights, sorter=order).clip(max=len(values) - 1)]
        if weights.dtype == np.float32 and len(weights) > 0 and (values[found] == weights).all():
            positions[initializer.name] = encode_array(found.astype(np.int32))
    return positions


def record(model, feeds, labels, is_language):
    exact = copy.deepcopy(model).double()
    logits = exact(*(value.double() if value.is_floating_point() else value for value in feeds.values()))
    pair = (logits[:, :-1].transpose(1, 2), labels[:, 1:]) if is_language else (logits, labels)
    loss = functional.cross_entropy(*pair)
    gradients = torch.autograd.grad(loss, list(exact.parameters()))
    return {
        "feeds": {name: encode_array(value.numpy()) for name, value in {**feeds, "labels": labels}.items()},
        "loss": loss.item(),
        "gradients": [encode_array(gradient.float().numpy()) for gradient in gradients],
    }


def export(model, feeds, path, exporter, opset):
    # Folded into a convolution, batch normalisation would leave no weights of its own to compare.
    folds = not any(isinstance(module, nn.BatchNorm2d) for module in model.modules())
    if exporter == "dynamo":
        options = {"dynamic_shapes": [{0: torch.export.Dim.DYNAMIC} for _ in feeds], "verbose": False}
        options["optimize"] = folds
    else:
        options = {"dynamic_axes": {name: {0: "batch"} for name in feeds}, "training": torch.onnx.TrainingMode.PRESERVE}
        options["do_constant_folding"] = folds
    options["opset_version"] = opset
    example = tuple(feeds.values())
    torch.onnx.export(
        copy.deepcopy(model), example, path, input_names=list(feeds), dynamo=exporter == "dynamo", **options
    )


def make_cases(folder):
    for name, (make_model, make_batch) in NETWORKS.items():
        torch.manual_seed(0)
        model = make_model()
        values = give_distinct_values(model)
        is_language = make_batch is language
        batches = [record(model, *make_batch(size), is_language) for size in (2, 5)]
        for exporter, opset in EXPORTS.get(name, BOTH_EXPORTERS):
            path = folder / f"{name}-{exporter}-{opset}.onnx"
            export(model, make_batch(3)[0], path, exporter, opset)
            yield {
                "name": f"{name} from the {exporter} exporter" + (f" at opset {opset}" if opset else ""),
                "file": path.name,
                "options": {
                    "loss": "causalLanguageModel" if is_language else "crossEntropy",
                    "batchNorm": "update" if model.training and exporter == "dynamo" else None,
                },
                "positions": positions_of_weights(path, values),
                "batches": batches,
            }


def export_fresh_layers(folder):
    model = FreshLayers().eval()
    for exporter in ("torchscript", "dynamo"):
        path = folder / f"fresh-{exporter}.onnx"
        torch.onnx.export(model, (torch.zeros(2, 6),), path, dynamo=exporter == "dynamo", verbose=False)
    return sum(parameter.numel() for parameter in model.parameters())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    models = Path(sys.argv[1]) / "architectures"
    models.mkdir(parents=True, exist_ok=True)
    write_cases(sys.argv[1], "architectures", list(make_cases(models)))
    write_cases(sys.argv[1], "fresh_layers", {"parameterCount": export_fresh_layers(models)})
