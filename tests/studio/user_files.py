"""Writes the files that the studio's tests drop in, with NumPy, Pillow and PyTorch. Usage: user_files.py FOLDER"""

import itertools
import json
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper
from PIL import Image
from torch import nn

MARKUP = "<img src=x onerror=alert(1)>"
random = np.random.default_rng(0)


def write_images(folder):
    for name, colour in {"red": (220, 30, 30), "green 緑": (30, 200, 30), MARKUP: (30, 30, 220)}.items():
        (folder / name).mkdir(parents=True)
        for index in range(20):
            pixels = np.clip(colour + random.normal(0, 25, (*random.integers(10, 70, 2), 3)), 0, 255)
            suffix, mode = [("png", "RGBA"), ("JPG", "RGB"), ("webp", "RGB"), ("gif", "P"), ("bmp", "RGB")][index % 5]
            Image.fromarray(pixels.astype(np.uint8)).convert(mode).save(folder / name / f"{index}.{suffix}")
    Image.new("RGB", (8, 8)).save(folder / "cover.png")
    for stray in ["red/notes.txt", "red/.DS_Store", "red/broken.png"]:
        (folder / stray).write_text("not an image")


def write_sorted_pictures(folder):
    """A zip with a split, and years within the classes. One test picture is in the wrong class."""
    colours = {"bags": (220, 30, 30), "shoes": (30, 30, 220)}
    for part, count in {"train": 6, "test": 2}.items():
        for name, year, index in itertools.product(colours, (2023, 2024), range(count)):
            shade = colours["bags" if (part, year, index) == ("test", 2024, 0) else name]
            path = folder / f"shop/{part}/{name}/{year}/{index}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.clip(shade + random.normal(0, 25, (32, 32, 3)), 0, 255).astype(np.uint8)).save(path)
    shutil.make_archive(folder / "shop", "zip", folder, "shop")
    (folder / "scans").mkdir()
    Image.new("RGB", (8, 8)).save(folder / "scans/1.tiff")
    (folder / "empty").mkdir()


def write_cutouts(folder):
    """Black shapes on nothing, small and large. With the transparency dropped, all of them are plain black."""
    for (name, share), side, index in itertools.product({"thin": 0.1, "thick": 0.8}.items(), (40, 600), range(4)):
        picture = Image.new("LA" if index % 2 else "RGBA", (side + index, side))
        picture.paste("black", (0, 0, side, int(share * side)))
        (folder / name).mkdir(parents=True, exist_ok=True)
        picture.save(folder / name / f"{side}-{index}.png")


def write_models(folder):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 7))
    for name, axes in {"colours": {"image": {0: "batch"}}, "fixed": None}.items():
        example = torch.zeros(1, 3, 16, 16)
        torch.onnx.export(
            network, example, folder / f"{name}.onnx", input_names=["image"], dynamic_axes=axes, dynamo=False
        )
    path = folder / "colours.onnx"
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="colours.data", size_threshold=0)

    sure = nn.Linear(6, 3)
    sure.weight.data = 6 * torch.eye(3, 6)
    for name, table_network in {"retrieval_model": nn.Sequential(sure, nn.Softmax(1)), "one": nn.Linear(6, 1)}.items():
        names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
        torch.onnx.export(table_network, torch.zeros(1, 6), folder / f"{name}.onnx", dynamo=False, **names)
    batched = nn.Sequential(nn.Flatten(0), nn.Linear(48, 24), nn.Unflatten(0, (8, 3)))
    torch.onnx.export(batched, torch.zeros(8, 6), folder / "eight.onnx", dynamo=False)

    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", 6]) for name in (MARKUP, "y"))
    node = helper.make_node("Mystery", [MARKUP], ["y"], name=MARKUP)
    onnx.save(helper.make_model(helper.make_graph([node], "odd", [x], [y])), folder / "unsupported.onnx")


def write_arrays(folder):
    x = random.normal(size=(300, 6))
    y = x[:, :3].argmax(1)
    np.savez(folder / "points.npz", y=y, x=x)
    (folder / "points.json").write_text(json.dumps(x.tolist()))
    np.savez_compressed(folder / "named.npz", np.asfortranarray(x), np.array(["ant", "bee", "cat"])[y])
    np.savez(folder / "targets.npz", input=x.astype(np.float32), target=x[:, :3] / 2)
    np.savez(folder / "narrow.npz", x=x[:, :5], y=y)
    np.savez(folder / "one-hot.npz", x=x, y=np.eye(3)[y])
    np.savez(folder / "few.npz", x_train=x[:32], y_train=y[:32], x_test=x[32:35], y_test=y[32:35])
    np.savez(folder / "bad-test.npz", X_train=x, y_train=y, X_test=x[:50, :5], y_test=y[:50])
    counts = random.integers(0, 40, (300, 6), np.uint8)
    np.savez(folder / "prices.npz", x=counts, weight=counts[:, 1] / 8, y=5000 * counts[:, 0].astype(int))
    colours = random.integers(0, 3, 60)
    pictures = np.broadcast_to(200 * np.eye(3, dtype=np.uint8)[colours][:, None, None], (60, 16, 16, 3))
    np.savez(
        folder / "pictures.npz",
        x_train=pictures[:48],
        y_train=colours[:48, None],
        x_test=pictures[48:],
        y_test=colours[48:, None],
    )

    grid = np.arange(24).reshape(2, 3, 4) - 5
    kinds = {
        f"{order}{kind}": grid.astype(order + kind) for order in "<>" for kind in ("i2", "i4", "i8", "f2", "f4", "f8")
    }
    kinds |= {"bool": grid > 0, "uint8": grid.astype(np.uint8), "uint64": abs(grid).astype(np.uint64)}
    kinds |= {"fortran": np.asfortranarray(grid / 4), "tiny": np.array([6e-8, -65504], np.float16)}
    odd = {"objects": np.array([[1], [1, 2]], object), "complex": grid * 1j, "scalar": np.array(3)}
    np.savez_compressed(
        folder / "kinds.npz", **kinds, **odd, texts=np.array(["b10", "é", "b9"]), raw=np.array([b"x", b"ab"])
    )
    expected = {
        name: {"dims": array.shape, "values": array.astype(float).ravel().tolist()} for name, array in kinds.items()
    }
    (folder / "kinds.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    target = Path(sys.argv[1])
    shutil.rmtree(target, ignore_errors=True)
    write_images(target / "photos")
    write_sorted_pictures(target)
    write_cutouts(target / "cutouts")
    write_models(target)
    write_arrays(target)
