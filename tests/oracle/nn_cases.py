"""Evaluates the PyTorch side of nn-cases.ts. Reads the cases as JSON from stdin, and prints the results as JSON."""

import base64
import json
import sys
import warnings

import numpy as np
import torch
from encoding import encode_array


class Modules:
    """Stands for torch.nn. It gives the same modules again when an expression is evaluated a second time."""

    def __init__(self):
        self.made, self.initial, self.position = [], {}, 0

    def __getattr__(self, name):
        def make(*arguments, **options):
            if self.position == len(self.made):
                module = getattr(torch.nn, name)(*arguments, **options)
                for key, weight in module.named_parameters():
                    self.initial[key] = weight.detach().clone()
                    # Fresh scales and biases would hide a mistake in how they are used.
                    weight.data += torch.rand_like(weight) * 0.2
                self.made.append(module)
            self.position += 1
            return self.made[self.position - 1]

        return make


def decode(tensor):
    array = np.frombuffer(base64.b64decode(tensor["bytes"]), tensor["type"]).reshape(tensor["dims"])
    return torch.from_numpy(array.copy()).requires_grad_(tensor["type"] == "float32")


def encode(tensors):
    return {name: encode_array(tensor.detach().numpy()) for name, tensor in tensors.items()}


def flatten(result):
    return [leaf for item in result for leaf in flatten(item)] if isinstance(result, tuple | list) else [result]


def evaluate(expression, modules, inputs):
    modules.position = 0
    result = eval(expression, {"torch": torch, "F": torch.nn.functional, "nn": modules, **inputs})
    return {f"y{index}": leaf for index, leaf in enumerate(flatten(result))}


def run_case(expression, encoded_inputs):
    torch.manual_seed(1)
    modules = Modules()
    inputs = {name: decode(tensor) for name, tensor in encoded_inputs.items()}
    outputs = evaluate(expression, modules, inputs)
    weights = {key: weight for module in modules.made for key, weight in module.named_parameters()}
    mixtures = {name: torch.randn_like(y) for name, y in outputs.items() if y.requires_grad}
    if mixtures:
        sum((outputs[name] * mixture).sum() for name, mixture in mixtures.items()).backward()
    gradients = {name: x.grad for name, x in (inputs | weights).items() if x.grad is not None}
    for module in modules.made:
        module.eval()
    return {
        "weights": encode(weights),
        "outputs": encode(outputs),
        "mixtures": encode(mixtures),
        "gradients": encode(gradients),
        "evalOutputs": encode(evaluate(expression, modules, inputs)),
    }


def initial_weights(expression):
    torch.manual_seed(1)
    modules = Modules()
    eval(expression, {"nn": modules})
    return encode(modules.initial)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    request = json.load(sys.stdin)
    results = {
        "cases": {expression: run_case(expression, inputs) for expression, inputs in request["cases"]},
        "initial": {expression: initial_weights(expression) for expression in request["initial"]},
    }
    json.dump(results, sys.stdout)
