"""Makes one-node models from the operator schemas of the onnx package and ONNX Runtime. Usage: schemas.py FOLDER

Each sets one input, output or attribute: first all those of the schemas, and then one of each kind that they lack.
"""

import re
import sys
from pathlib import Path

import onnx
from encoding import encode_bytes, write_cases
from onnx import AttributeProto, helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

OLDEST_OPSET = 7
PAGE = Path(__file__).parents[2] / "docs/operators.md"
STAND_INS = {
    "INT": 0,
    "FLOAT": 1.0,
    "STRING": "",
    "INTS": [1],
    "FLOATS": [1.0],
    "STRINGS": ["Tanh"],
    "TENSOR": helper.make_tensor("", onnx.TensorProto.FLOAT, [1], [1]),
    "SPARSE_TENSOR": onnx.SparseTensorProto(),
    "GRAPH": helper.make_graph([], "empty", [], []),
    "TYPE_PROTO": helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, []),
}


def listed_operators():
    for domain, names in re.findall(r"^\| .+? \| ([a-z.]+) (\|.*)", PAGE.read_text(), re.MULTILINE):
        for name in re.findall(r"\w+", names):
            yield "" if domain == "default" else domain, name


def schemas_by_operator():
    """Every version from the oldest opset on. ONNX Runtime speaks only for what the standard lacks."""
    found = {}
    for schemas in (get_all_operator_schema(), onnx.defs.get_all_schemas_with_history()):
        own = {}
        for schema in sorted(schemas, key=lambda schema: schema.since_version):
            if schema.since_version <= OLDEST_OPSET:
                own[schema.domain, schema.name] = []
            own.setdefault((schema.domain, schema.name), []).append(schema)
        found |= own
    return found


def sample_of(attribute):
    default = AttributeProto.FromString(attribute._default_value)
    return default if default.name else helper.make_attribute(attribute.name, STAND_INS[attribute.type.name])


def model_with(domain, operator, input_index=None, output_index=0, attribute=None):
    inputs = [] if input_index is None else [""] * input_index + ["x"]
    node = helper.make_node(operator, inputs, [""] * output_index + ["y"], domain=domain)
    node.attribute.extend([attribute] if attribute else [])
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in "xy")
    opsets = {domain: 1, "": onnx.defs.onnx_opset_version()}
    graph = helper.make_graph([node], "probe", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()])


def parts_of(schemas):
    """Each part's name, whether a schema has it, and the argument of `model_with` that sets it."""
    for kind in ("input", "output"):
        slots = max((getattr(schema, f"{kind}s") for schema in schemas), key=len)
        for index, slot in enumerate(slots):
            yield slot.name, True, {f"{kind}_index": index}
        is_variadic = bool(slots) and slots[-1].option.name == "Variadic"
        yield f"a further {kind}", is_variadic, {f"{kind}_index": len(slots) + 20 * is_variadic}
    for name, attribute in {key: value for schema in schemas for key, value in schema.attributes.items()}.items():
        yield name, True, {"attribute": sample_of(attribute)}
    yield "a further attribute", False, {"attribute": helper.make_attribute("further", 0)}


def make_probes():
    schemas = schemas_by_operator()
    for domain, operator in listed_operators():
        # Only ONNX Runtime's training build has the schemas of its training operators.
        for name, is_known, part in parts_of(schemas[domain, operator]) if (domain, operator) in schemas else []:
            model = encode_bytes(model_with(domain, operator, **part).SerializeToString())
            yield {"name": f"{domain}.{operator}: {name}".lstrip("."), "isKnown": is_known, "model": model}


if __name__ == "__main__":
    write_cases(sys.argv[1], "schemas", list(make_probes()))
