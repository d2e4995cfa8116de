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


# Those with batch normalisation stay in training mode, and are exported without folding it into the convolutions.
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
}


def give_distinct_values(model):
    """Exporters rename, transpose and reorder weights. Each element's value then still tells which one it is."""
    values = nn.utils.parameters_to_vector(model.parameters()).detach().numpy()
    values = values + np.random.default_rng(0).normal(0, 0.1, len(values)).astype(np.float32)
    while len(repeated := np.setdiff1d(np.arange(len(values)), np.unique(values, return_index=True)[1])) > 0:
        values[repeated] = np.nextafter(values[repeated], np.float32(9))
    for parameter, part in zip(
        model.parameters(), np.split(values, np.cumsum([p.numel() for p in model.parameters()]))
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


def export(model, feeds, path, exporter):
    if exporter == "dynamo":
        options = {"dynamic_shapes": [{0: torch.export.Dim.DYNAMIC} for _ in feeds], "verbose": False}
        options["optimize"] = not model.training
    else:
        options = {"dynamic_axes": {name: {0: "batch"} for name in feeds}, "training": torch.onnx.TrainingMode.PRESERVE}
        options["do_constant_folding"] = not model.training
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
        for exporter in ("torchscript", "dynamo"):
            path = folder / f"{name}-{exporter}.onnx"
            export(model, make_batch(3)[0], path, exporter)
            yield {
                "name": f"{name} from the {exporter} exporter",
                "file": path.name,
                "options": {
                    "loss": "causalLanguageModel" if is_language else "crossEntropy",
                    "batchNorm": "update" if model.training and exporter == "dynamo" else None,
                },
                "positions": positions_of_weights(path, values),
                "batches": batches,
            }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    models = Path(sys.argv[1]) / "architectures"
    models.mkdir(parents=True, exist_ok=True)
    write_cases(sys.argv[1], "architectures", list(make_cases(models)))
