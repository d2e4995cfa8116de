"""PyTorch as a contender. Usage: pytorch.py FOLDER WORKLOAD THREADS|DEVICE. bench/entrants.ts has the dialogue."""

import itertools
import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from networks import NETWORKS, prepare_to_train


def main(folder: Path, name: str, hardware: str) -> None:
    device = "cpu" if hardware.isdigit() else hardware
    if hardware.isdigit():
        torch.set_num_threads(int(hardware))
    # Denormal numbers would slow some steps severalfold, and TensorFloat-32 is not float32.
    torch.set_flush_denormal(True)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    workload = next(each for each in json.loads((folder / "workloads.json").read_text()) if each["name"] == name)
    network = NETWORKS[workload["network"]]
    inputs = np.fromfile(folder / f"{name}.inputs", workload["inputType"]).reshape(-1, *workload["inputShape"])
    labels = np.fromfile(folder / f"{name}.labels", np.int64).reshape(len(inputs), -1)
    batches = itertools.cycle(zip(inputs, labels, strict=True))
    model = network.make()
    weights = torch.from_numpy(np.fromfile(folder / workload["network"] / "weights.bin", np.float32))
    torch.nn.utils.vector_to_parameters(weights, model.parameters())
    model = prepare_to_train(workload["network"], model).to(device)
    if len(network.example_shape) == 3 and device == "cpu":
        model = model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    trained = [each for each in model.parameters() if each.requires_grad]
    optimizer = torch.optim.SGD(trained) if network.uses_sgd else torch.optim.Adam(trained, eps=1e-6, fused=True)

    def step() -> float:
        x, y = (torch.from_numpy(each).to(device) for each in next(batches))
        if not network.is_trained:
            with torch.no_grad():
                return float(model(x))
        loss = torch.nn.functional.cross_entropy(model(x), y)
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    print(step(), step(), step(), flush=True)
    for line in sys.stdin:
        start, steps = time.perf_counter(), 0
        while (elapsed := 1000 * (time.perf_counter() - start)) < float(line) or steps == 0:
            step()
            steps += 1
        print(elapsed / steps, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3])
