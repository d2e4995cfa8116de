"""Runs the onnx checker, with its strict inference of shapes, on models that come as JSON. Prints the complaints."""

import base64
import json
import sys

import onnx

if __name__ == "__main__":
    complaints = {}
    for name, model in json.load(sys.stdin).items():
        try:
            onnx.checker.check_model(base64.b64decode(model), full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            complaints[name] = str(error)
    json.dump(complaints, sys.stdout)
