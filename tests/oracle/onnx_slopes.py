"""Measures slopes by finite differences, in the onnx package's own evaluator. Usage: onnx_slopes.py FOLDER

Each float input of each operator case in turn becomes a weight, and the loss is a random mix of the outputs.
"""

import copy
import sys
import warnings

import numpy as np
import onnx
from encoding import encode_array, encode_bytes, write_cases
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_cases import is_plain, load_cases

STEP = 1e-3
LARGEST_INPUT = 1500
ELEMENTS_PER_INPUT = 3
CASES_PER_OPERATOR = 30


def evaluate(evaluator, inputs):
    try:
        return evaluator.run(
            None, {key: x.astype(np.float64) if x.dtype == np.float32 else x for key, x in inputs.items()}
        )
    except (TypeError, RuntimeError):  # the model has float32 constants
        return evaluator.run(
            None, {key: x.astype(np.float32) if x.dtype == np.float64 else x for key, x in inputs.items()}
        )


def measure(evaluator, inputs, name, mixes, random):
    def loss(position, change):
        moved = inputs[name].astype(np.float64)
        moved.flat[position] += change
        outputs = evaluate(evaluator, {**inputs, name: moved})
        return sum(float((outputs[index] * mix.astype(np.float64)).sum()) for index, mix in mixes.items())

    slopes = {}
    middle = loss(0, 0)
    for position in random.permutation(inputs[name].size)[:ELEMENTS_PER_INPUT].tolist():
        left, right = (middle - loss(position, -STEP)) / STEP, (loss(position, STEP) - middle) / STEP
        # They differ at a kink or a jump.
        if abs(left - right) <= 0.02 * abs(left + right) + 1e-3:
            slopes[position] = (left + right) / 2
    return slopes


def with_loss(model, name, weight, mixes):
    model = copy.deepcopy(model)
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(weight, name))
    for index, mix in mixes.items():
        graph.initializer.append(numpy_helper.from_array(mix, f"mix{index}"))
        graph.node.append(helper.make_node("Mul", [graph.output[index].name, f"mix{index}"], [f"mixed{index}"]))
        graph.node.append(helper.make_node("ReduceSum", [f"mixed{index}"], [f"term{index}"], keepdims=0))
    graph.node.append(helper.make_node("Sum", [f"term{index}" for index in mixes], ["total"]))
    del graph.output[:]
    graph.output.append(onnx.ValueInfoProto(name="total"))
    return model


def make_cases(case, model, inputs, outputs):
    random = np.random.default_rng(0)
    node = model.graph.node[-1]
    mixes = {
        index: random.uniform(-1, 1, y.shape).astype(y.dtype)
        for index, y in enumerate(outputs.values())
        if y.dtype.kind == "f" and np.isfinite(y).all()
    }
    for name, value in inputs.items():
        if value.dtype.kind != "f" or not mixes or not 0 < value.size <= LARGEST_INPUT:
            continue
        # A little noise takes the cases' round numbers off their ties.
        weight = np.asarray(value + random.uniform(0.01, 0.04, value.shape), value.dtype)
        try:
            slopes = measure(ReferenceEvaluator(model), {**inputs, name: weight}, name, mixes, random)
        except (ValueError, RuntimeError):  # it decides a shape, or the evaluator cannot run this form
            continue
        if slopes:
            yield {
                "name": f"{case}, in {name}",
                "operator": node.op_type,
                "input": f"{node.op_type} {list(node.input).index(name) if name in node.input else name}",
                "weight": name,
                "model": encode_bytes(with_loss(model, name, weight, mixes).SerializeToString()),
                "feeds": {key: encode_array(x) for key, x in inputs.items() if key != name},
                "slopes": slopes,
            }


def choose_cases():
    by_operator = {}
    for case in load_cases():
        _, model, inputs, outputs = case
        node = model.graph.node[-1]
        is_standard = model.opset_import[0].domain == "" and model.opset_import[0].version >= 7 and node.domain == ""
        is_small = all(is_plain(x) and x.size <= 4 * LARGEST_INPUT for x in [*inputs.values(), *outputs.values()])
        if is_standard and is_small and len(model.graph.node) == 1:
            by_operator.setdefault(node.op_type, []).append(case)
    return [case for cases in by_operator.values() for case in cases[:: 1 + len(cases) // CASES_PER_OPERATOR]]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write_cases(sys.argv[1], "onnx_slopes", [each for case in choose_cases() for each in make_cases(*case)])
