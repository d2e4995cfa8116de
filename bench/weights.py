"""Writes the models with which bench/weights.ts and bench/large-model.ts measure frozen weights."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

BLOCK = 32
FORMS = ("float32", "float16", "bfloat16", "int8", "int4", "MatMulNBits")
random = np.random.default_rng(0)


class Network:
    """Frozen layers after one trained vector, so that a step is their products and their input gradients."""

    def __init__(self, form: str) -> None:
        self.form = form
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[TensorProto] = []

    def add(self, name: str, kind: int, dims: tuple[int, ...], elements: np.ndarray) -> str:
        self.tensors.append(helper.make_tensor(name, kind, dims, elements.tobytes(), raw=True))
        return name

    def scales(self, name: str, dims: tuple[int, ...], size: float) -> str:
        # Their signs vary, since the codes' mean is not 0 and would grow from layer to layer.
        return self.add(
            f"{name}.scales", TensorProto.FLOAT, dims, random.choice(np.array([-size, size], np.float32), dims)
        )

    def matrix(self, name: str, rows: int, columns: int) -> str:
        """Its elements are about 1 / sqrt(rows), so that values keep their size from layer to layer."""
        dims, size = (rows, columns), rows**-0.5
        if self.form in ("int8", "int4", "MatMulNBits"):
            is_bytes = self.form == "int8"
            codes = np.frombuffer(random.bytes(rows * columns // (1 if is_bytes else 2)), np.uint8)
            stored = self.add(f"{name}.codes", TensorProto.INT8 if is_bytes else TensorProto.INT4, dims, codes)
            scales = self.scales(
                name, (columns,) if is_bytes else (rows // BLOCK, columns), size / (74 if is_bytes else 5)
            )
            blocks = {"axis": 1} if is_bytes else {"axis": 0, "block_size": BLOCK}
            self.nodes.append(
                helper.make_node("DequantizeLinear", [stored, scales], [name], None, None, None, None, **blocks)
            )
            return name
        values = (random.random(dims, np.float32) - 0.5) * np.float32(3.4 * size)
        if self.form == "float32":
            return self.add(name, TensorProto.FLOAT, dims, values)
        if self.form == "float16":
            stored = self.add(f"{name}.weight", TensorProto.FLOAT16, dims, values.astype(np.float16))
        else:
            stored = self.add(
                f"{name}.weight", TensorProto.BFLOAT16, dims, (values.view(np.uint32) >> 16).astype(np.uint16)
            )
        self.nodes.append(helper.make_node("Cast", [stored], [name], to=TensorProto.FLOAT))
        return name

    def layer(self, x: str, name: str, inputs: int, outputs: int) -> str:
        if self.form != "MatMulNBits":
            self.nodes.append(helper.make_node("MatMul", [x, self.matrix(f"{name}.w", inputs, outputs)], [name]))
            return name
        blocks = inputs // BLOCK
        codes = np.frombuffer(random.bytes(inputs * outputs // 2), np.uint8)
        operands = [
            x,
            self.add(f"{name}.codes", TensorProto.UINT8, (outputs, blocks, BLOCK // 2), codes),
            self.scales(name, (outputs * blocks,), inputs**-0.5 / 5),
        ]
        self.nodes.append(
            helper.make_node(
                "MatMulNBits", operands, [name], domain="com.microsoft", K=inputs, N=outputs, block_size=BLOCK
            )
        )
        return name

    def save(self, path: Path, sizes: list[int]) -> None:
        self.tensors.append(numpy_helper.from_array(np.ones(sizes[0], np.float32), "gain"))
        self.nodes.insert(0, helper.make_node("Mul", ["x", "gain"], ["h"]))
        graph = helper.make_graph(
            self.nodes,
            "layers",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", sizes[0]])],
            [helper.make_tensor_value_info(f"layer{len(sizes) - 1}", TensorProto.FLOAT, ["batch", sizes[-1]])],
            self.tensors,
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def write_layers(path: Path, form: str, sizes: list[int]) -> None:
    network, x = Network(form), "h"
    for index in range(1, len(sizes)):
        x = network.layer(x, f"layer{index}", sizes[index - 1], sizes[index])
    network.save(path, sizes)


def write_large(folder: Path, count: int, size: int = 4096) -> None:
    """Each matrix shifts its input by another number of places, so a wrong offset into the file changes the loss.

    Noise is added to its first row, since a matrix of zeros and ones would be taken for a mask.
    """
    noise = random.normal(0, 0.01, (count, size)).astype(np.float32)
    network, x = Network("float32"), "h"
    with (folder / "model.onnx_data").open("wb") as data:
        for index in range(1, count + 1):
            tensor = TensorProto(name=f"w{index}", data_type=TensorProto.FLOAT, dims=[size, size])
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in {"location": "model.onnx_data", "offset": data.tell(), "length": 4 * size * size}.items():
                tensor.external_data.add(key=key, value=str(value))
            matrix = np.zeros((size, size), np.float32)
            matrix[np.arange(size), (np.arange(size) + index) % size] = 1
            matrix[0] += noise[index - 1]
            matrix.tofile(data)
            network.tensors.append(tensor)
            network.nodes.append(helper.make_node("MatMul", [x, tensor.name], [f"layer{index}"]))
            x = f"layer{index}"
    network.save(folder / "model.onnx", [size] * (count + 1))
    write_expected(folder, noise)


def write_expected(folder: Path, noise: np.ndarray) -> None:
    """The losses before and after one step of gradient descent."""
    count, size = noise.shape

    def forward(values: np.ndarray) -> np.ndarray:
        for index in range(count):
            values = np.roll(values, index + 1, axis=1) + values[:, :1] * noise[index]
        return values

    batch = random.random((2, size), np.float32)
    target = 2 * forward(batch)
    np.savez(folder / "batch.npz", x=batch, target=target)
    gradient = 2 * (forward(batch) - target) / batch.size
    for index in reversed(range(count)):
        through_noise = gradient @ noise[index]
        gradient = np.roll(gradient, -index - 1, axis=1)
        gradient[:, 0] += through_noise
    rate = size / 16
    gain = 1 - rate * (gradient * batch).sum(axis=0)
    losses = [float(np.mean((forward(batch * each) - target) ** 2)) for each in (1, gain)]
    expected = {"x": batch.ravel().tolist(), "target": target.ravel().tolist(), "rate": rate, "losses": losses}
    (folder / "expected.json").write_text(json.dumps(expected))


def main(kind: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if kind == "large":
        write_large(folder, 80)
        return
    for form in FORMS:
        # SmolLM2-135M's sizes: 135 million weights, of which the last layer has 28 million.
        write_layers(folder / f"memory-{form}.onnx", form, [576, 1536] * 60 + [576, 49152])
        write_layers(folder / f"speed-{form}.onnx", form, [576, 1536] * 6 + [576])


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
