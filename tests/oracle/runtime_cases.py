"""Forms of operators that onnxruntime-web lacks, run by ONNX Runtime for Python. Usage: runtime_cases.py FOLDER

The float input `x` of each is a weight, whose slope along one direction is measured by finite differences.
"""

import sys

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from encoding import encode_array, encode_bytes, write_cases
from onnx import helper, numpy_helper

STEP = 4e-3
random = np.random.default_rng(0)


def noise(*shape):
    return random.uniform(-1, 1, shape).astype(np.float32)


def microsoft(operator, inputs, outputs="y", **attributes):
    names = [name.strip("_") for name in inputs.split()]
    return helper.make_node(operator, names, outputs.split(), domain="com.microsoft", **attributes)


def tabular(operator, inputs="x", outputs="y", **attributes):
    return helper.make_node(operator, inputs.split(), outputs.split(), domain="ai.onnx.ml", **attributes)


def attention_cases():
    heads = {"num_heads": 2, "kv_num_heads": 1}
    angles = noise(12, 8) * 3
    tables = {"cos": np.cos(angles), "sin": np.sin(angles)}
    for batch, count, total in [(2, 3, 3), (2, 1, 4), (1, 2, 5)]:
        values = {
            "x": noise(batch, count, 32),
            **{name: noise(batch, count, 16) for name in "kv"},
            **{name: noise(batch, 1, total - count, 16) for name in ("past_k", "past_v")},
            "none": noise(batch, 0, 16),
            "last": np.full(batch, total - 1, np.int32),
            "total": np.array(total, np.int32),
            "positions": random.integers(0, 8, (batch, count)),
            **tables,
        }
        place = f"with {count} of {total} tokens"
        rotary = {**heads, "do_rotary": 1}
        inputs = "x k v past_k past_v last total cos sin"
        yield (
            f"position_ids {place}",
            [microsoft("GroupQueryAttention", f"{inputs} positions", "y a b", **rotary)],
            values,
        )
        first = microsoft("GroupQueryAttention", inputs, "hidden keys values", **rotary)
        second = microsoft("GroupQueryAttention", "hidden none none keys values last total cos sin", "y a b", **rotary)
        yield f"a shared cache {place}", [first, second], values


def quantized_cases():
    data = (noise(5, 32) * 8).astype(ml_dtypes.float8_e4m3fn)
    for block_size, shape, axis in [(0, (5, 1), 1), (0, (1, 1), 1), (16, (1, 2), 1), (0, (1, 32), 0), (0, (1, 1), 0)]:
        node = microsoft("GatherBlockQuantized", "data ids scales", block_size=block_size, quantize_axis=axis)
        values = {"data": data, "ids": np.array([[4, 0], [-2, 4]]), "scales": noise(*shape)}
        yield f"float8 rows in blocks of {block_size} along {axis}, with scales {shape}", [node], values
    values = {"x": noise(2, 16), "b": np.zeros((0, 1, 8), np.uint8), "scales": noise(0, 1), "bias": noise(3)}
    for inputs in ("x b scales", "x b scales _ _ bias"):
        node = microsoft("MatMulNBits", inputs, K=16, N=3, bits=4, block_size=16)
        yield f"MatMulNBits with an empty B: {inputs}", [node], values


def tabular_cases():
    x = {"x": noise(3, 4)}
    holes = {"x": np.where(noise(3, 4) < 0, np.nan, noise(3, 4))}
    yield "Scaler", [tabular("Scaler", offset=noise(4).tolist(), scale=noise(4).tolist())], x
    yield "Scaler of integers", [tabular("Scaler", "n", offset=[1.5], scale=[2.0])], {"n": np.array([[1, -4]])}
    for norm in ("MAX", "L1", "L2"):
        yield f"Normalizer {norm}", [tabular("Normalizer", norm=norm)], {"x": noise(3, 4) + 0.7}
        yield f"Normalizer {norm} of zeros", [tabular("Normalizer", "n", norm=norm)], {"n": noise(2, 3) * 0}
    yield (
        "Imputer of NaN",
        [tabular("Imputer", imputed_value_floats=[1.0, 2, 3, 4], replaced_value_float=np.nan)],
        holes,
    )
    yield (
        "Imputer of integers",
        [tabular("Imputer", "n", imputed_value_int64s=[7], replaced_value_int64=-1)],
        {"n": np.array([[1, -1], [-1, 0]])},
    )
    yield "Binarizer", [tabular("Binarizer", "n", threshold=0.25)], {"n": noise(3, 4)}
    yield "ArrayFeatureExtractor", [tabular("ArrayFeatureExtractor", "x ids")], {**x, "ids": np.array([3, 0, 3])}
    yield (
        "ArrayFeatureExtractor of a vector",
        [tabular("ArrayFeatureExtractor", "n ids")],
        {"n": np.array([5, 7], np.int32), "ids": np.array([[1], [0], [1]])},
    )
    yield "FeatureVectorizer", [tabular("FeatureVectorizer", "x n", inputdimensions=[3, 2])], {**x, "n": noise(3, 1)}
    for zeros, codes in [(1, [[3], [4]]), (0, [[3], [9]])]:
        yield (
            f"OneHotEncoder, zeros={zeros}",
            [tabular("OneHotEncoder", "n", cats_int64s=[9, 1, 3], zeros=zeros)],
            {"n": np.array(codes)},
        )
    linear = {"coefficients": noise(12).tolist(), "intercepts": noise(3).tolist()}
    yield "LinearRegressor", [tabular("LinearRegressor", targets=3, **linear)], x
    for transform in ("NONE", "LOGISTIC", "SOFTMAX"):
        settings = {"classlabels_ints": [4, 8, 6], "post_transform": transform, **linear}
        yield f"LinearClassifier {transform}", [tabular("LinearClassifier", "x", "label y", **settings)], x
        yield f"its labels, {transform}", [tabular("LinearClassifier", "n", "y scores", **settings)], {"n": noise(6, 4)}


def build(nodes, values):
    used = {name for node in nodes for name in node.input}
    constants = [numpy_helper.from_array(array, name) for name, array in values.items() if name in used]
    graph = helper.make_graph(nodes, "case", [], [onnx.ValueInfoProto(name="y")], constants)
    opsets = [helper.make_opsetid(*opset) for opset in [("", 23), ("com.microsoft", 1), ("ai.onnx.ml", 1)]]
    return helper.make_model(graph, ir_version=11, opset_imports=opsets).SerializeToString()


def run(nodes, values):
    return onnxruntime.InferenceSession(build(nodes, values)).run(None, {})[0]


def record(name, nodes, values):
    y = run(nodes, values)
    tensors, slope = {"y": y}, 0
    if "x" in values:
        direction, target = noise(*values["x"].shape), noise(*y.shape)
        ahead, behind = (run(nodes, {**values, "x": values["x"] + step * direction}) for step in (STEP, -STEP))
        slope = float(np.mean((ahead - target) ** 2.0 - (behind - target) ** 2.0)) / (2 * STEP)
        tensors |= {"direction": direction, "target": target}
    tensors = {key: encode_array(array) for key, array in tensors.items()}
    return {"name": name, "model": encode_bytes(build(nodes, values)), "tensors": tensors, "slope": slope}


if __name__ == "__main__":
    cases = [*attention_cases(), *quantized_cases(), *tabular_cases()]
    write_cases(sys.argv[1], "runtime_cases", [record(*case) for case in cases])
