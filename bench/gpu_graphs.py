"""Writes the graphs of the GPU's workloads, without weights or data, so that they travel. Usage: gpu_graphs.py FOLDER

bench/gpu/data.ts makes the rest where the benchmark runs.
"""

import json
import sys
import warnings
from pathlib import Path

import onnx
import torch
from networks import GPU_WORKLOADS, NETWORKS, build
from prepare import describe_workload, export


def write_graph(name: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    network = build(name)
    export(name, network, folder / "model.onnx", opset_version=17, export_params=False)
    model = onnx.load(folder / "model.onnx")
    del model.graph.input[1:]
    weights = dict(network.named_parameters())
    offset = 0
    for key, weight in weights.items():
        tensor = model.graph.initializer.add(name=key, data_type=onnx.TensorProto.FLOAT, dims=weight.shape)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for entry, value in (("location", "weights.bin"), ("offset", offset), ("length", weight.nbytes)):
            tensor.external_data.add(key=entry, value=str(value))
        offset += weight.nbytes
    for key, buffer in network.named_buffers():
        if buffer.is_floating_point():
            model.graph.initializer.append(onnx.numpy_helper.from_array(buffer.numpy(), key))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    (folder / "weights.json").write_text(json.dumps({key: list(value.shape) for key, value in weights.items()}))
    spreads = [[value.numel(), value.mean().item(), value.std().item()] for value in weights.values()]
    (folder / "spreads.json").write_text(json.dumps(spreads))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    target = Path(sys.argv[1])
    for network_name in NETWORKS.keys() & {network for network, _ in GPU_WORKLOADS.values()}:
        with torch.no_grad():
            write_graph(network_name, target / network_name)
    (target / "workloads.json").write_text(json.dumps([describe_workload(*item) for item in GPU_WORKLOADS.items()]))
