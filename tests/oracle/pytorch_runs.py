"""Exports small models and records ten steps of PyTorch on each. Usage: pytorch_runs.py FOLDER"""

import io
import math
import sys
import warnings

import torch
from encoding import encode_array, encode_bytes, write_cases
from torch import nn, optim
from torch.nn import functional

STEPS = 10


def mlp():
    return nn.Sequential(nn.Linear(13, 21), nn.ReLU(), nn.Linear(21, 10), nn.GELU(), nn.Linear(10, 5))


def cnn():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU6(),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=8),
        nn.Hardswish(),
        nn.Conv2d(8, 12, (3, 2), stride=(2, 1), padding=1, groups=2),
        nn.PReLU(12),
        nn.AvgPool2d(2, ceil_mode=True),
        nn.Flatten(),
        nn.Linear(12 * 2 * 4, 5),
    )


def segmenter():
    return nn.Sequential(
        nn.Conv1d(2, 6, 5, stride=2, padding=2, padding_mode="reflect"),
        nn.GroupNorm(2, 6),
        nn.ELU(),
        nn.Upsample(scale_factor=2),
        nn.ConvTranspose1d(6, 5, 3, stride=2, padding=1, output_padding=1),
    )


def resampler():
    return nn.Sequential(
        nn.Conv1d(2, 3, 1),
        nn.Upsample(scale_factor=0.5, mode="linear", align_corners=True),
        nn.Upsample(scale_factor=2.5, mode="linear", align_corners=True),
        nn.Conv1d(3, 5, 1),
    )


class TwoWayLstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 4, batch_first=True, bidirectional=True)
        self.norm = nn.LayerNorm(8)
        self.head = nn.Linear(8, 5)

    def forward(self, x):
        return self.head(self.norm(self.lstm(x)[0]))


class OwnLoss(nn.Module):
    def __init__(self):
        super().__init__()
        self.network = mlp()

    def forward(self, x, target):
        return (1 - functional.cosine_similarity(self.network(x), target)).mean()


class BoxOverlapLoss(nn.Module):
    """One minus the intersection over the union, of boxes given as a centre and a size."""

    def __init__(self):
        super().__init__()
        self.network = nn.Linear(13, 4)

    def forward(self, x, target):
        boxes = [
            (box[:, :2] - box[:, 2:4] / 2, box[:, :2] + box[:, 2:4] / 2) for box in (self.network(x).sigmoid(), target)
        ]
        lows, highs = zip(*boxes, strict=True)
        shared = (torch.minimum(*highs) - torch.maximum(*lows)).clamp(min=0).prod(1)
        return (1 - shared / (sum((high - low).prod(1) for low, high in boxes) - shared)).mean()


class FakeQuantized(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(13, 8), nn.Linear(8, 5)

    def forward(self, x):
        weight = torch.fake_quantize_per_tensor_affine(self.first.weight, 0.002, 0, -128, 127)
        hidden = functional.linear(x, weight, self.first.bias)
        return self.second(torch.fake_quantize_per_tensor_affine(hidden, 0.005, 100, 0, 255))


def labels(*shape):
    return lambda size: {"labels": torch.randint(0, 5, (size, *shape))}


def targets(size):
    return {"target": torch.rand(size, 5)}


def targets_with_outlier(size):
    target = torch.rand(size, 5)
    if size == 6:
        target[0, 0] = 1e25
    return {"target": target}


def export(model, feeds):
    file = io.BytesIO()
    torch.onnx.export(
        model,
        tuple(feeds.values()),
        file,
        dynamo=False,
        opset_version=17,
        training=torch.onnx.TrainingMode.TRAINING,
        do_constant_folding=False,
        input_names=list(feeds),
        output_names=["output"],
        dynamic_axes={name: {0: "batch"} for name in feeds},
    )
    return file.getvalue()


def encode_all(tensors):
    return {name: encode_array(tensor.detach().numpy()) for name, tensor in tensors}


def record(name, make_model, shape, make_targets, options, loss, make_optimizer=optim.AdamW, schedule=None):
    """`options` are gradlet's words for `loss`, `make_optimizer` and `schedule`. No `loss`: the model has its own."""
    torch.manual_seed(0)
    model = make_model()
    with torch.no_grad():
        # The exporter stores equal tensors once, which would tie a fresh layer's scale to its variance.
        for tensor in model.state_dict().values():
            if tensor.is_floating_point():
                tensor.add_(torch.rand_like(tensor) * 0.05)
    batches = [{"input": torch.randn(4 + step % 3, *shape), **make_targets(4 + step % 3)} for step in range(STEPS + 1)]
    file = export(model, {"input": batches[0]["input"]} if loss else batches[0])

    def loss_on(batch):
        x, target = batch.values()
        return loss(model(x), target) if loss else model(x, target)

    optimizer = make_optimizer(list(model.parameters()))
    scheduler = optim.lr_scheduler.LambdaLR(optimizer, schedule or (lambda _: 1))
    losses, gradients = [], {}
    for batch in batches[:STEPS]:
        optimizer.zero_grad()
        value = loss_on(batch)
        value.backward()
        losses.append(value.item())
        gradients = gradients or encode_all((key, weight.grad) for key, weight in model.named_parameters())
        if limit := options.get("optimizer", {}).get("clipNorm"):
            nn.utils.clip_grad_norm_(model.parameters(), limit)
        optimizer.step()
        scheduler.step()
    model.eval()
    return {
        "name": name,
        "model": encode_bytes(file),
        "options": options,
        "batches": [encode_all(batch.items()) for batch in batches],
        "losses": [str(value).replace("inf", "Infinity") for value in losses],  # JSON has no such number
        "firstGradients": gradients,
        "evalLoss": loss_on(batches[STEPS]).item(),
        "parameters": encode_all(item for item in model.state_dict().items() if item[1].is_floating_point()),
    }


def record_all():
    entropy = functional.cross_entropy
    weights = [1.0, 2.0, 0.5, 1.5, 3.0]
    momentum = {"type": "sgd", "learningRate": 0.05, "momentum": 0.9}
    yield record("an MLP", mlp, (13,), labels(), {"loss": "crossEntropy"}, entropy)
    yield record("a CNN", cnn, (3, 11, 11), labels(), {"loss": "crossEntropy"}, entropy)
    yield record(
        "a CNN with SGD and momentum",
        cnn,
        (3, 11, 11),
        labels(),
        {"loss": "crossEntropy", "optimizer": momentum},
        entropy,
        lambda p: optim.SGD(p, 0.05, 0.9),
    )
    yield record(
        "MSE with Nesterov momentum and decay",
        mlp,
        (13,),
        targets,
        {"loss": "mse", "optimizer": {**momentum, "nesterov": True, "weightDecay": 0.1}},
        functional.mse_loss,
        lambda p: optim.SGD(p, 0.05, 0.9, weight_decay=0.1, nesterov=True),
    )
    yield record(
        "a sum of losses with Adam and clipping",
        mlp,
        (13,),
        targets,
        {
            "loss": ["l1", {"type": "huber", "delta": 0.3, "scale": 2}, {"type": "bceWithLogits", "scale": 0.5}],
            "optimizer": {"type": "adam", "betas": [0.8, 0.95], "epsilon": 1e-4, "weightDecay": 0.1, "clipNorm": 0.2},
        },
        lambda y, t: (
            functional.l1_loss(y, t)
            + 2 * functional.huber_loss(y, t, delta=0.3)
            + 0.5 * functional.binary_cross_entropy_with_logits(y, t)
        ),
        lambda p: optim.Adam(p, betas=(0.8, 0.95), eps=1e-4, weight_decay=0.1),
    )
    yield record(
        "groups under a cosine schedule",
        mlp,
        (13,),
        labels(),
        {
            "loss": "crossEntropy",
            "optimizer": {
                "learningRate": 0.01,
                "groups": [{"match": "0.weight", "learningRate": 0.03, "weightDecay": 0.5}],
            },
            "schedule": {"type": "cosine", "warmupSteps": 2, "totalSteps": 10},
        },
        entropy,
        lambda p: optim.AdamW([{"params": p[:1], "lr": 0.03, "weight_decay": 0.5}, {"params": p[1:]}], 0.01),
        lambda step: step / 2 if step < 2 else (1 + math.cos(math.pi * (step - 2) / 8)) / 2,
    )
    yield record(
        "weighted, smoothed classes at every position",
        segmenter,
        (2, 8),
        labels(16),
        {"loss": {"type": "crossEntropy", "weight": weights, "labelSmoothing": 0.1, "ignoreIndex": 3}},
        lambda y, t: entropy(y, t, torch.tensor(weights), ignore_index=3, label_smoothing=0.1),
    )
    yield record(
        "a two-way LSTM with classes last",
        TwoWayLstm,
        (6, 3),
        labels(6),
        {"loss": {"type": "crossEntropy", "classAxis": -1}},
        lambda y, t: entropy(y.transpose(1, 2), t),
    )
    yield record(
        "a language model with smoothing",
        TwoWayLstm,
        (6, 3),
        labels(6),
        {"loss": {"type": "causalLanguageModel", "ignoreIndex": 2, "labelSmoothing": 0.1}},
        lambda y, t: entropy(y[:, :-1].transpose(1, 2), t[:, 1:], ignore_index=2, label_smoothing=0.1),
    )
    yield record(
        "gradients whose squares overflow",
        lambda: nn.Linear(13, 5),
        (13,),
        targets_with_outlier,
        {"loss": "mse"},
        functional.mse_loss,
    )
    yield record("resizing to sizes that are rounded", resampler, (2, 7), labels(7), {"loss": "crossEntropy"}, entropy)
    yield record("quantization-aware training", FakeQuantized, (13,), labels(), {"loss": "crossEntropy"}, entropy)
    yield record("a box-overlap loss inside the graph", BoxOverlapLoss, (13,), targets, {"loss": "output"}, None)
    yield record("a loss inside the graph", OwnLoss, (13,), targets, {"loss": "output"}, None)


class Recommender(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(600, 6, sparse=True), nn.Linear(12, 5)

    def forward(self, ids):
        # The table is looked up twice, and its gradient is the sum.
        return self.head(torch.cat([self.table(ids[:, 0]), self.table(ids[:, 1:]).tanh().mean(1)], 1))


def record_table(name, optimizer, make_optimizers):
    """Ids repeat within batches and between them. The batch of 40 looks up too many rows to be kept as rows."""
    torch.manual_seed(0)
    model = Recommender()
    sizes = [4, 5, 9, 4, 40, 1, 5, 4]
    batches = [{"input": torch.randint(25, (size, 3)) ** 2, "labels": torch.randint(5, (size,))} for size in sizes]
    file = export(model, {"input": batches[0]["input"]})
    optimizers = make_optimizers(model)
    for batch in batches:
        model.zero_grad()
        functional.cross_entropy(model(batch["input"]), batch["labels"]).backward()
        if limit := optimizer.get("clipNorm"):
            model.table.weight.grad = model.table.weight.grad.to_dense()
            nn.utils.clip_grad_norm_(model.parameters(), limit)
        for each in optimizers:
            each.step()
    return {
        "name": name,
        "model": encode_bytes(file),
        "options": {"loss": "crossEntropy", "optimizer": optimizer},
        "batches": [encode_all(batch.items()) for batch in batches],
        "lastGradients": encode_all((key, weight.grad.to_dense()) for key, weight in model.named_parameters()),
        "parameters": encode_all(model.named_parameters()),
    }


def record_tables():
    sgd = {"type": "sgd", "learningRate": 0.5}
    for name, options in (("SGD", sgd), ("SGD with clipping", {**sgd, "clipNorm": 0.3})):
        yield record_table(name, options, lambda model: [optim.SGD(model.parameters(), 0.5)])
    # PyTorch's two forms of Adam add epsilon at different places, so it is too small to matter here.
    yield record_table(
        "sparse Adam",
        {"type": "adam", "learningRate": 0.01, "epsilon": 1e-12, "sparse": True},
        lambda model: [
            optim.SparseAdam(model.table.parameters(), 0.01, eps=1e-12),
            optim.Adam(model.head.parameters(), 0.01, eps=1e-12),
        ],
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write_cases(sys.argv[1], "pytorch_runs", list(record_all()))
    write_cases(sys.argv[1], "pytorch_tables", list(record_tables()))
