"""PyTorch as a contender. Usage: pytorch.py FOLDER WORKLOAD THREADS. bench/entrants.ts describes the dialogue."""

import itertools
import sys
import time
from pathlib import Path

import numpy as np
import torch
from networks import NETWORKS, WORKLOADS, build


def main(folder: Path, workload: str, threads: int) -> None:
    torch.set_num_threads(threads)
    network, batch_size = WORKLOADS[workload]
    shape, vocabulary = NETWORKS[network].example_shape, NETWORKS[network].vocabulary
    inputs = np.fromfile(folder / f"{workload}.inputs", np.int64 if vocabulary else np.float32)
    inputs = inputs.reshape(-1, batch_size, *shape)
    labels = np.fromfile(folder / f"{workload}.labels", np.int64).reshape(len(inputs), -1)
    batches = itertools.cycle(zip(inputs, labels, strict=True))
    model = build(network)
    if len(shape) == 3:
        model = model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.Adam(model.parameters(), eps=1e-6, fused=True)

    def step() -> float:
        x, y = map(torch.from_numpy, next(batches))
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
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
