"""Collects the onnx package's operator test cases. Usage: onnx_cases.py FOLDER

The plain ones take and give tensors that a Tensor can hold. The others are wrapped so that they do: their inputs
become part of the model, and their outputs are taken out of sequences and cast to float32.
"""

import sys
import warnings

import numpy as np
import onnx
from encoding import encode_array, encode_bytes, write_cases
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_node_model_tests

TYPES = {"bool", "float32", "float64", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}


def to_array(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [to_array(item) for item in value]
    return None if value is None else np.asarray(value)


def name_values(declared, values):
    return {info.name: to_array(value) for info, value in zip(declared, values, strict=True)}


def is_plain(value):
    return isinstance(value, np.ndarray) and value.dtype.name in TYPES


def is_text(value):
    return any(map(is_text, value)) if isinstance(value, list) else value is not None and value.dtype.kind in "OSU"


def embed_input(graph, name, value):
    if isinstance(value, list):
        parts = [f"{name}.{index}" for index in range(len(value))]
        graph.initializer.extend(map(numpy_helper.from_array, value, parts))
        graph.node.insert(0, helper.make_node("SequenceConstruct" if parts else "SequenceEmpty", parts, [name]))
    elif value is None:
        graph.node.insert(0, helper.make_node("Optional", [], [name]))
    else:
        graph.initializer.append(numpy_helper.from_array(value, name))


def expose_output(graph, name, value):
    if not isinstance(value, list):
        graph.node.append(helper.make_node("Cast", [name], [f"{name}.float"], to=onnx.TensorProto.FLOAT))
        return {f"{name}.float": value.astype(np.float32)}
    graph.node.append(helper.make_node("SequenceLength", [name], [f"{name}.length"]))
    exposed = {f"{name}.length": np.array(len(value))}
    for index, item in enumerate(value):
        graph.initializer.append(numpy_helper.from_array(np.array(index), f"{name}.at{index}"))
        graph.node.append(helper.make_node("SequenceAt", [name, f"{name}.at{index}"], [f"{name}.{index}"]))
        exposed |= expose_output(graph, f"{name}.{index}", item)
    return exposed


def wrap(graph, inputs, outputs):
    for name, value in inputs.items():
        embed_input(graph, name, value)
    exposed = {
        key: array for name, value in outputs.items() for key, array in expose_output(graph, name, value).items()
    }
    del graph.input[:], graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in exposed)
    return {}, exposed


def is_random(name):
    return "bernoulli" in name or ("training_dropout" in name and "zero_ratio" not in name)


def load_cases():
    """Each case's name, model, inputs and outputs."""
    with warnings.catch_warnings(action="ignore"):  # some cases overflow on purpose
        cases = load_node_model_tests()
    for case in sorted(cases, key=lambda case: case.name):
        inputs, outputs = case.data_sets[0]
        inputs, outputs = name_values(case.model.graph.input, inputs), name_values(case.model.graph.output, outputs)
        if not is_random(case.name) and not any(map(is_text, [*inputs.values(), *outputs.values()])):
            yield case.name, case.model, inputs, outputs


def encode_case(name, model, inputs, outputs):
    values = [*inputs.values(), *outputs.values()]
    is_wrapped = not all(map(is_plain, values))
    types = {value.dtype.name for value in values if isinstance(value, np.ndarray)}
    if is_wrapped:
        inputs, outputs = wrap(model.graph, inputs, outputs)
    return {
        "name": name,
        "isWrapped": is_wrapped,
        "types": sorted(types),
        "model": encode_bytes(model.SerializeToString()),
        "inputs": {key: encode_array(value) for key, value in inputs.items()},
        "outputs": {key: encode_array(value) for key, value in outputs.items()},
    }


if __name__ == "__main__":
    write_cases(sys.argv[1], "onnx_cases", [encode_case(*case) for case in load_cases()])
