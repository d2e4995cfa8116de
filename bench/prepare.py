"""Writes each network as ONNX and as bare weights, and each workload's batches. Usage: prepare.py FOLDER"""

import json
import math
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from networks import NETWORKS, WORKLOADS, build, prepare_to_train
from onnxruntime.quantization import quantize_dynamic
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

BATCH_COUNT = 16


def make_inputs(network: str, *counts: int) -> torch.Tensor:
    shape, vocabulary = (*counts, *NETWORKS[network].example_shape), NETWORKS[network].vocabulary
    if NETWORKS[network].is_padded:
        lengths = torch.randint(shape[-1] // 4, shape[-1] + 1, (*counts, 1))
        return torch.randint(1, vocabulary, shape) * (torch.arange(shape[-1]) < lengths)
    return torch.randint(vocabulary, shape) if vocabulary else torch.rand(shape)


def export(
    name: str,
    model: nn.Module,
    path: Path,
    *,
    opset_version: int,
    export_params: bool = True,
    is_for_inference: bool = False,
) -> None:
    network = NETWORKS[name]
    example = make_inputs(name, 2 if network.is_trained else 1)
    axes = {"input": {0: "batch"}, "output": {0: "rows"}} if network.is_trained else {}
    if network.takes_any_length:
        example, axes["input"][1] = example[:, :8], "length"
    torch.onnx.export(
        model,
        (example,),
        path,
        dynamo=False,
        opset_version=opset_version,
        export_params=export_params,
        training=torch.onnx.TrainingMode.EVAL if is_for_inference else torch.onnx.TrainingMode.TRAINING,
        do_constant_folding=is_for_inference,
        input_names=["input"],
        output_names=["output"],
        dynamic_axes=axes,
    )


def write_network(name: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # Tracing in training mode moves the running statistics, so both files come from one model.
    model = build(name)
    export(name, model, folder / "model.onnx", opset_version=17)
    export(name, model, folder / "inference.onnx", opset_version=17, is_for_inference=True)
    if NETWORKS[name].lora:
        # The head stands for a new one, which is never quantized.
        quantize_dynamic(folder / "inference.onnx", folder / "int8.onnx", nodes_to_exclude=["/head/Gemm_MatMul"])
    # ONNX Runtime's generator cannot differentiate the LayerNormalization node of opset 17.
    adapted = prepare_to_train(name, build(name))
    export(name, adapted, folder / "for_generator.onnx", opset_version=14)
    frozen = [key for key, value in adapted.named_parameters() if not value.requires_grad]
    (folder / "generator.json").write_text(json.dumps({"frozen": frozen, "usesSgd": NETWORKS[name].uses_sgd}))
    weights = dict(build(name).named_parameters())
    (folder / "weights.json").write_text(json.dumps({key: list(value.shape) for key, value in weights.items()}))
    nn.utils.parameters_to_vector(weights.values()).detach().numpy().tofile(folder / "weights.bin")


def count_conv_gradients(output: list[int], _input: object, filters: list[int], *rest: list[bool], **_: object) -> int:
    """PyTorch's own count ignores groups. The last argument tells which gradients are wanted."""
    return 2 * math.prod(output) * math.prod(filters[1:]) * sum(rest[-1][:2])


def describe_workload(name: str, workload: tuple[str, int]) -> dict[str, Any]:
    """As bench/workloads.ts reads it. The FLOPs are those of the products and convolutions that a step needs."""
    network_name, batch_size = workload
    network = NETWORKS[network_name]
    counter = FlopCounterMode(display=False, custom_mapping={torch.ops.aten.convolution_backward: count_conv_gradients})
    with torch.device("meta"), counter:
        model = prepare_to_train(network_name, network.make())
        for module in model.modules():
            # Sparse tensors cannot be had without data.
            module.sparse = False  # type: ignore[assignment]
        output = model(make_inputs(network_name, batch_size))
        if network.is_trained:
            output.sum().backward()
    return {
        "name": name,
        "network": network_name,
        "inputType": "int64" if network.vocabulary else "float32",
        "inputShape": [batch_size, *network.example_shape],
        "vocabulary": network.vocabulary,
        "labelCount": math.prod(output.shape[:-1]),
        "classCount": math.prod(output.shape[-1:]),
        "trainsHead": network.trains_head,
        "usesSgd": network.uses_sgd,
        "flops": counter.get_total_flops(),
        **({"lora": {"rank": network.lora[0], "targets": network.lora[1]}} if network.lora else {}),
    }


def write_batches(workload: dict[str, Any], folder: Path) -> None:
    torch.manual_seed(2)
    inputs = make_inputs(workload["network"], BATCH_COUNT, workload["inputShape"][0])
    inputs.numpy().tofile(folder / f"{workload['name']}.inputs")
    labels = torch.randint(workload["classCount"], (BATCH_COUNT, workload["labelCount"]))
    labels.numpy().tofile(folder / f"{workload['name']}.labels")


class Product(nn.Module):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return a @ b


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    target = Path(sys.argv[1])
    for network_name in {network for network, _ in WORKLOADS.values()}:
        write_network(network_name, target / network_name)
    workloads = [describe_workload(*item) for item in WORKLOADS.items()]
    for described in workloads:
        write_batches(described, target)
    (target / "workloads.json").write_text(json.dumps(workloads))
    matrices = (torch.zeros(512, 512), torch.zeros(512, 512))
    torch.onnx.export(Product(), matrices, target / "product.onnx", dynamo=False, input_names=["a", "b"])
