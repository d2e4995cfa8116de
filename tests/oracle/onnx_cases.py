"""Collects the onnx package's operator test cases whose values a Tensor can hold. Usage: onnx_cases.py FOLDER"""

import sys
from pathlib import Path

import onnx
from encoding import encode_array, encode_bytes, write_cases

TYPES = {"bool", "float32", "float64", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}


def read_values(folder, prefix, declared):
    values = {}
    for index, value in enumerate(declared):
        if not value.type.HasField("tensor_type"):
            return None
        array = onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"{prefix}_{index}.pb"))
        if array.dtype.name not in TYPES:
            return None
        values[value.name] = encode_array(array)
    return values


def read_case(folder):
    model = onnx.load(folder / "model.onnx")
    inputs = read_values(folder / "test_data_set_0", "input", model.graph.input)
    outputs = read_values(folder / "test_data_set_0", "output", model.graph.output)
    is_random = "training_dropout" in folder.name and "zero_ratio" not in folder.name
    if inputs is None or outputs is None or is_random:
        return None
    return {
        "name": folder.name,
        "operators": sorted({node.op_type for node in model.graph.node}),
        "model": encode_bytes(model.SerializeToString()),
        "inputs": inputs,
        "outputs": outputs,
    }


if __name__ == "__main__":
    folders = sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir())
    write_cases(sys.argv[1], "onnx_cases", [case for case in map(read_case, folders) if case])
