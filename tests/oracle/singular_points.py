"""PyTorch's results where a function's exported spelling is not finite. Usage: singular_points.py FOLDER

Each exporter writes one model with an output for each function, whose argument is a weight of the same name.
"""

import io
import logging
import sys
import warnings

import onnx
import torch
from encoding import encode_array, encode_bytes, write_cases
from onnx import numpy_helper
from torch.nn import functional

# A row of zeros, a constant row, two equal rows, and a zero among other numbers.
ZEROS = torch.tensor([[0, 0, 0, 0], [0.5, 0.5, 0.5, 0.5], [1, -2, 0, 3], [1, -2, 0, 3], [2, 0.25, -1, 0]])
FAR = torch.tensor([[-200, 0, 0.5, 150], [-120, -130, -300, -121], [120, 119, -5, 30], [-20, 20, 1, -1]])
LABELS = torch.tensor([[1, 0, 0.3, 0], [0, 1, 1, 0.5], [0, 1, 0, 0], [1, 0, 1, 0]])

# Each is PyTorch's function, its argument, and then what is exported if that is spelled otherwise.
BOTH = {
    "cdist_by_product": (lambda x: torch.cdist(x, x, compute_mode="use_mm_for_euclid_dist"), ZEROS),
    "pairwise_distance": (lambda x: functional.pairwise_distance(x[:4], x[1:], eps=0), ZEROS),
    "norm": (lambda x: x.norm(dim=1), ZEROS),
    "norm_3": (lambda x: x.norm(3, 1), ZEROS),
    "norm_1_5": (lambda x: x.norm(1.5, 1), ZEROS),
    "norm_0_5": (lambda x: x.norm(0.5, 1), ZEROS),
    "matrix_norm": (lambda x: torch.linalg.matrix_norm(x.reshape(5, 2, 2)), ZEROS),
    "std": (lambda x: x.std(1), ZEROS),
    "std_transposed": (lambda x: x.T.std(0, unbiased=False), ZEROS),
    "lp_pool": (lambda x: functional.lp_pool1d(x[None], 2, 2), ZEROS),
    "normalize": (lambda x: functional.normalize(x, eps=1e-3), ZEROS),
    "atan2": (lambda x: torch.atan2(x[:, 1], x[:, 2].abs()), ZEROS),
    "logsigmoid": (functional.logsigmoid, FAR),
    "logsigmoid_transposed": (lambda x: functional.logsigmoid(x.T), FAR),
    "log_softmax": (lambda x: x.log_softmax(0), FAR),
    "softplus": (lambda x: functional.softplus(x, 2), FAR),
    "logsumexp": (lambda x: x.logsumexp(1), FAR),
    "mish": (functional.mish, FAR),
    "bce_with_logits": (lambda x: functional.binary_cross_entropy_with_logits(x, LABELS, reduction="none"), FAR),
    "log_of_softmax": (lambda x: x.T.log_softmax(0), FAR, lambda x: x.T.softmax(0).log()),
    "softplus_by_hand": (functional.softplus, FAR, lambda x: x.exp().log1p()),
    "logsigmoid_by_hand": (functional.logsigmoid, FAR, lambda x: (1 / (1 + (-x).exp())).log()),
    "logsumexp_by_hand": (lambda x: x.logsumexp(1), FAR, lambda x: x.exp().sum(1).log()),
    "log_softmax_by_hand": (lambda x: x.log_softmax(1), FAR, lambda x: (x.exp() / x.exp().sum(1, True)).log()),
}
TORCHSCRIPT = {"cdist": (lambda x: torch.cdist(x, x), ZEROS)}
DYNAMO = {
    "spectrum": (lambda x: torch.fft.rfft(x[::2]).abs(), ZEROS),
    "angle": (lambda x: torch.complex(x[:, 2].abs(), x[:, 1]).angle(), ZEROS),
    "sinc": (torch.sinc, ZEROS),
    "logaddexp": (lambda x: torch.logaddexp(x[:2], x[2:]), FAR),
    "logaddexp2": (lambda x: torch.logaddexp2(x[:2], x[2:]), FAR),
    "logcumsumexp": (lambda x: x.logcumsumexp(1), FAR),
    "soft_margin": (
        lambda x: functional.softplus(-x),
        FAR,
        lambda x: functional.soft_margin_loss(x, torch.ones_like(x), reduction="none"),
    ),
}

# What tf2onnx 1.17 writes for Keras's functions, with x for the argument and y for the result.
TF2ONNX = {
    "norm": (lambda x: x.norm(dim=1, keepdim=True), ZEROS, "s = Mul(x, x) t = ReduceSum(s, axes) y = Sqrt(t)"),
    "std": (
        lambda x: x.std(1, unbiased=False, keepdim=True),
        ZEROS,
        "m = ReduceMean<axes=[1]>(x) d = Sub(x, m) s = Mul(d, d) v = ReduceMean<axes=[1]>(s) y = Sqrt(v)",
    ),
    "magnitude": (
        lambda x: torch.complex(x[:, :2], x[:, 2:]).abs().reshape(-1, 2),
        ZEROS,
        "re, im = Split<axis=1>(x) a = Pow(re, two) b = Pow(im, two) s = Add(a, b) "
        "t = Transpose(s) u = Sqrt(t) y = Transpose(u)",
    ),
    "divide_no_nan": (
        lambda x: torch.where(x == 0, 0, 2 / torch.where(x == 0, 1, x)),
        ZEROS,
        "none = Equal(x, zero) q = Div(two, x) y = Where(none, zero, q)",
    ),
    "log_sigmoid": (functional.logsigmoid, FAR, "n = Neg(x) s = Softplus(n) y = Neg(s)"),
    "softplus": (functional.softplus, FAR, "e = Exp(x) y = Log1p(e)"),
    "log_of_softmax": (
        lambda x: x.log_softmax(1),
        FAR,
        "m = ReduceMax<axes=[1]>(x) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, axes) r = Reciprocal(s) "
        "p = Mul(e, r) y = Log(p)",
    ),
}


class Functions(torch.nn.Module):
    def __init__(self, functions):
        super().__init__()
        self.functions = [(*rest, function)[0] for function, _, *rest in functions.values()]

    def forward(self, *arguments):
        return tuple(function(x) for function, x in zip(self.functions, arguments, strict=True))


def export(functions, dynamo):
    arguments = tuple(x.clone() for _, x, *_ in functions.values())
    names = {"input_names": list(functions), "output_names": [f"{name}.y" for name in functions]}
    if dynamo:
        return torch.onnx.export(Functions(functions).eval(), arguments, verbose=False, **names).model_proto
    file = io.BytesIO()
    torch.onnx.export(Functions(functions), arguments, file, dynamo=False, opset_version=17, **names)
    return onnx.load_from_string(file.getvalue())


def parse(name, nodes):
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 15]>
        spelled (float[m, n] x) => (float[p, q] y)
        <int64[1] axes = {{1}}, float two = {{2}}, float zero = {{0}}> {{ {nodes} }}""")
    for node in model.graph.node:
        node.input[:] = [name if value == "x" else value for value in node.input]
    model.graph.node[-1].output[0] = model.graph.output[0].name = f"{name}.y"
    return model


def record(name, function, point):
    x = point.clone().requires_grad_()
    y = function(x)
    target = y.detach() + torch.rand(y.shape) + 0.5
    functional.mse_loss(y, target).backward()
    assert y.isfinite().all() and x.grad.isfinite().all(), name
    tensors = {"y": y, "target": target, "gradient": x.grad}
    return {"name": name, "tensors": {key: encode_array(value.detach().numpy()) for key, value in tensors.items()}}


def describe(exporter, model, functions):
    del model.graph.input[:]
    model.graph.initializer.extend(numpy_helper.from_array(x.numpy(), name) for name, (_, x, *_) in functions.items())
    records = [record(name, function, x) for name, (function, x, *_) in functions.items()]
    return {"exporter": exporter, "model": encode_bytes(model.SerializeToString()), "functions": records}


def describe_all():
    yield describe("TorchScript", export(BOTH | TORCHSCRIPT, dynamo=False), BOTH | TORCHSCRIPT)
    yield describe("dynamo", export(BOTH | DYNAMO, dynamo=True), BOTH | DYNAMO)
    for name, case in TF2ONNX.items():
        yield describe("tf2onnx", parse(name, case[2]), {name: case})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.manual_seed(0)
    write_cases(sys.argv[1], "singular_points", list(describe_all()))
