"""The MNIST run of docs/native.md in PyTorch, to time beside it. Usage: mnist_pytorch.py FOLDER THREADS"""

import sys
import time
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

EPOCHS, BATCH_SIZE, LEARNING_RATE = 4, 64, 0.002


def load_model() -> nn.Module:
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 10)),
    )
    weights = onnx.load(Path(__file__).parents[1] / "mnist/cnn.onnx").graph.initializer
    model.load_state_dict({weight.name: torch.tensor(onnx.numpy_helper.to_array(weight)) for weight in weights})
    return model.to(memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]


def load_digits(path: Path) -> tuple[torch.Tensor, torch.Tensor]:
    arrays = np.load(path)
    return torch.from_numpy(arrays["input"]), torch.from_numpy(arrays["labels"]).long()


def main(folder: Path, threads: int) -> None:
    torch.set_num_threads(threads)
    torch.manual_seed(1)
    model = load_model()
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=True)
    # The clocks leave out the imports.
    start, processor_start = time.perf_counter(), time.process_time()
    images, labels = load_digits(folder / "train.npz")
    test_images, test_labels = load_digits(folder / "test.npz")
    for epoch in range(1, EPOCHS + 1):
        for rows in torch.randperm(len(labels)).split(BATCH_SIZE):  # type: ignore[no-untyped-call]
            nn.functional.cross_entropy(model(images[rows]), labels[rows]).backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            optimizer.zero_grad()
        with torch.no_grad():
            batches = test_images.split(BATCH_SIZE)  # type: ignore[no-untyped-call]
            predicted = torch.cat([model(batch).argmax(1) for batch in batches])
        print(f"epoch {epoch}: accuracy {(predicted == test_labels).float().mean():.2%}")
    print(f"{time.perf_counter() - start:.1f} s, {time.process_time() - processor_start:.1f} s of processor time")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
