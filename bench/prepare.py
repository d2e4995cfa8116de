"""Writes each network as ONNX and as bare weights, and each workload's batches. Usage: prepare.py FOLDER"""

import json
import sys
import warnings
from pathlib import Path

import torch
from networks import NETWORKS, WORKLOADS, Block, build
from torch import nn

BATCH_COUNT = 16


def make_inputs(network: str, *counts: int) -> torch.Tensor:
    shape, vocabulary = (*counts, *NETWORKS[network].example_shape), NETWORKS[network].vocabulary
    return torch.randint(vocabulary, shape) if vocabulary else torch.rand(shape)


def write_network(name: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # ONNX Runtime's generator cannot differentiate the LayerNormalization node of opset 17.
    for file, opset in (("model.onnx", 17), ("for_generator.onnx", 14)):
        torch.onnx.export(
            build(name),
            (make_inputs(name, 2),),
            folder / file,
            dynamo=False,
            opset_version=opset,
            training=torch.onnx.TrainingMode.TRAINING,
            do_constant_folding=False,
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": {0: "batch"}, "output": {0: "rows"}},
        )
    weights = dict(build(name).named_parameters())
    (folder / "weights.json").write_text(json.dumps({key: list(value.shape) for key, value in weights.items()}))
    nn.utils.parameters_to_vector(weights.values()).detach().numpy().tofile(folder / "weights.bin")


def count_flops(model: nn.Module, inputs: torch.Tensor) -> int:
    """Products and convolutions, forward and for both gradients. The model's own input needs no gradient."""
    counts = []

    def count(module: nn.Module, arguments: tuple[torch.Tensor], output: torch.Tensor) -> None:
        x = arguments[0]
        if isinstance(module, nn.Linear | nn.Conv2d):
            counts.append(2 * output.numel() * module.weight[0].numel() * (3 if x.requires_grad else 2))
        if isinstance(module, Block):
            counts.append(2 * 2 * x.numel() * x.shape[1] * 3)

    for module in model.modules():
        module.register_forward_hook(count)
    model(inputs)
    return sum(counts)


def write_workload(name: str, folder: Path) -> dict[str, object]:
    network, batch_size = WORKLOADS[name]
    model = build(network)
    inputs = make_inputs(network, BATCH_COUNT, batch_size)
    rows, classes = model(inputs[0]).shape
    inputs.numpy().tofile(folder / f"{name}.inputs")
    torch.randint(classes, (BATCH_COUNT, rows)).numpy().tofile(folder / f"{name}.labels")
    return {
        "name": name,
        "network": network,
        "inputType": inputs.numpy().dtype.name,
        "inputShape": list(inputs.shape[1:]),
        "labelCount": rows,
        "flops": count_flops(model, inputs[0]),
    }


class Product(nn.Module):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return a @ b


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    target = Path(sys.argv[1])
    for network_name in NETWORKS:
        write_network(network_name, target / network_name)
    (target / "workloads.json").write_text(json.dumps([write_workload(name, target) for name in WORKLOADS]))
    matrices = (torch.zeros(512, 512), torch.zeros(512, 512))
    torch.onnx.export(Product(), matrices, target / "product.onnx", dynamo=False, input_names=["a", "b"])
