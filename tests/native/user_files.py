"""Writes data files with NumPy, and what PyTorch makes of them. Usage: user_files.py FOLDER"""

import io
import json
import shutil
import sys
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn import functional

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / "tools/fixtures"), str(ROOT / "examples/native")]
import mnist_npz  # noqa: E402
import models  # noqa: E402

ROWS, BATCH_SIZE, EPOCHS = 50, 8, 2
random = np.random.default_rng(0)
# Whole numbers, so that every type holds the same values.
x = random.integers(0, 4, (ROWS, 6)).astype(np.float32)
y = x[:, :3].argmax(1)
marks = x[:, 3:] > 1


class Pipe(io.RawIOBase):
    """A file that cannot seek, in which zip puts each size after the data."""

    def __init__(self, file):
        self.write = file.write


def write_same_data(folder):
    folder.mkdir()
    for kind in ["<f2", "<f8", ">f2", ">f4", ">f8", "u1", "i1", ">i2", "<u4", "<i8"]:
        np.savez(folder / f"input {np.dtype(kind)}.npz", input=x.astype(kind), labels=y)
    for kind in ["i1", "u1", "<i2", ">u2", "<i4", ">i4", "<u4", ">i8", "<u8", "<f4", "<f8"]:
        np.savez(folder / f"labels {np.dtype(kind)}.npz", input=x, labels=y.astype(kind))
    np.savez_compressed(folder / "compressed.npz", labels=y, input=x)
    np.savez(folder / "column of labels.npz", input=x, labels=y[:, None])
    np.savez(folder / "fortran.npz", input=np.asfortranarray(x), labels=y)
    np.savez(folder / "other arrays.npz", input=x, labels=y, notes=np.array([{}, None]), names=np.array(["a", "b"]))
    np.savez_compressed(
        folder / "all at once.npz", input=np.asfortranarray(x[:, None].astype(">f8")), labels=y[:, None].astype(">u2")
    )
    with mock.patch.multiple(zipfile, ZIP64_LIMIT=1, ZIP_FILECOUNT_LIMIT=1):
        np.savez(folder / "zip64.npz", input=x, labels=y)
    assert b"PK\x06\x06" in (folder / "zip64.npz").read_bytes()
    with (folder / "streamed.npz").open("wb") as file:
        np.savez_compressed(Pipe(file), input=x, labels=y)
    with zipfile.ZipFile(folder / "versions 2 and 3.npz", "w") as archive:
        for version, (name, array) in enumerate({"input": x, "labels": y}.items(), 2):
            with archive.open(f"{name}.npy", "w") as file:
                np.lib.format.write_array(file, array, version=(version, 0))


def changed(array, row, value):
    copy = array.astype(np.float64)
    copy[row] = value
    return copy


def write_bad_data(folder):
    folder.mkdir()
    for name, changes in {
        "pickled": {"input": np.array([[1], [1, 2]], object)},
        "text": {"labels": np.array(["ant", "bee", "cat"])[y]},
        "complex": {"input": x * 1j},
        "structured": {"input": np.zeros(ROWS, "f4,i4")},
        "lengths": {"labels": y[:-1]},
        "narrow": {"input": x[:, :5]},
        "one-hot": {"labels": np.eye(3)[y]},
        "fractions": {"labels": changed(y, 7, 0.5)},
        "huge": {"input": changed(x, 9, 1e300)},
        "late label": {"labels": changed(y, 41, 3)},
        "nan": {"input": changed(x, 23, np.nan)},
        "no rows": {"input": x[:0], "labels": y[:0]},
    }.items():
        np.savez(folder / f"{name}.npz", **{"input": x, "labels": y} | changes)
    clean = (folder.parent / "clean.npz").read_bytes()
    (folder / "cut off.npz").write_bytes(clean[:-100])
    (folder / "flipped.npz").write_bytes(clean[:500] + bytes([clean[500] ^ 1]) + clean[501:])
    (folder / "page.npz").write_text("<html>Not found</html>")
    with (folder / "single.npz").open("wb") as file:
        np.save(file, x)


def train(loss, optimizer, target=y, frozen=(), batches=1, rate=lambda step: 1, clip=None):
    network = models.mlp()
    weights = onnx.load(ROOT / "tests/fixtures/mlp/model.onnx").graph.initializer
    network.load_state_dict({weight.name: torch.tensor(onnx.numpy_helper.to_array(weight)) for weight in weights})
    optimizer = optimizer([weight for name, weight in network.named_parameters() if name not in frozen])
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rate)
    inputs, targets = torch.tensor(x), torch.tensor(target)
    for _ in range(EPOCHS):
        total = 0
        for rows in torch.arange(ROWS).split(BATCH_SIZE * batches):
            optimizer.zero_grad()
            value = loss(network(inputs[rows]), targets[rows])
            value.backward()
            if clip:
                nn.utils.clip_grad_norm_(network.parameters(), clip)
            optimizer.step()
            schedule.step()
            total += value.item() * len(rows)
    outputs = network(inputs)
    if targets.ndim == 1:
        is_right = (outputs.argmax(1) == targets)[targets != getattr(loss, "ignore_index", -100)]
    else:
        is_right = (outputs > 0) == (targets > 0.5)
    return {
        "weights": {name: weight.flatten().tolist() for name, weight in network.named_parameters()},
        "loss": total / ROWS,
        "validationLoss": loss(outputs, targets).item(),
        "validationAccuracy": is_right.double().mean().item(),
    }


def pytorch_runs():
    """By the flags that should give the same."""
    adam, adamw, sgd = torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD
    weighted = nn.CrossEntropyLoss(torch.tensor([1, 2, 0.5]), ignore_index=1, label_smoothing=0.1)
    return {
        "--loss crossEntropy": train(functional.cross_entropy, adamw),
        "--loss crossEntropy --class-weights 1,2,0.5 --ignore-index 1 --label-smoothing 0.1 --learning-rate 0.01 "
        "--weight-decay 0.2 --clip-norm 0.1": train(weighted, lambda p: adamw(p, 0.01, weight_decay=0.2), clip=0.1),
        "--loss crossEntropy --optimizer sgd --learning-rate 0.1 --momentum 0.9 --nesterov --accumulate 3 "
        "--frozen 2.weight --frozen ^[04].b --schedule cosine": train(
            functional.cross_entropy,
            lambda p: sgd(p, 0.1, momentum=0.9, nesterov=True),
            frozen=["2.weight", "0.bias", "4.bias"],
            batches=3,
            rate=lambda step: (1 + np.cos(np.pi * step / 6)) / 2,
        ),
        "--loss huber --huber-delta 0.5 --optimizer adam --betas 0.8,0.9 --epsilon 0.001 --trainable /^[02]/ "
        "--schedule linear --warmup-steps 4 --total-steps 20": train(
            nn.HuberLoss(delta=0.5),
            lambda p: adam(p, betas=(0.8, 0.9), eps=0.001),
            target=marks.astype(np.float32),
            frozen=["4.weight", "4.bias"],
            rate=lambda step: min(step / 4, (20 - step) / 16),
        ),
        '--options {"loss":[{"type":"bceWithLogits","scale":2},"l1"],"optimizer":"sgd","frozen":["0.bias"]} '
        "--frozen 4.bias --learning-rate 0.05": train(
            lambda a, b: 2 * functional.binary_cross_entropy_with_logits(a, b) + functional.l1_loss(a, b),
            lambda p: sgd(p, 0.05),
            target=marks.astype(np.float32),
            frozen=["4.bias"],
        ),
    }


def main(folder):
    shutil.rmtree(folder, ignore_errors=True)
    mnist_npz.main(folder / "mnist")
    np.savez(folder / "clean.npz", input=x, labels=y, target=marks)
    np.savez(folder / "named.npz", x_train=x, y_train=y, x_test=x[:20], y_test=y[:20])
    np.savez(folder / "regression.npz", input=x, flat=x.mean(1), column=x.mean(1, keepdims=True))
    tokens = random.integers(0, 7, (ROWS, 5), np.uint16)
    np.savez(folder / "tokens.npz", input_ids=tokens, attention_mask=tokens > 0, labels=tokens[:, 0] % 2)
    pictures = random.normal(size=(ROWS, 2, 5, 4))
    np.savez(folder / "pictures.npz", image=pictures.astype(np.float32), fortran=np.asfortranarray(pictures), labels=y)
    many = {"input": random.normal(size=(3001, 6)).astype(np.float32), "labels": random.integers(0, 3, 3001)}
    np.savez(folder / "many.npz", **many, target=many["input"][:, :3])
    for name, arrays in {"clean": {"input": x, "labels": y}, "many": many}.items():
        (folder / f"{name}.json").write_text(json.dumps({key: array.ravel().tolist() for key, array in arrays.items()}))
    write_same_data(folder / "same")
    write_bad_data(folder / "bad")
    (folder / "pytorch.json").write_text(json.dumps(pytorch_runs()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
