"""Passes arrays and files to the tests, inside JSON."""

import base64
import json
from pathlib import Path


def encode_bytes(data):
    return base64.b64encode(data).decode()


def encode_array(array):
    return {"type": array.dtype.name, "dims": list(array.shape), "bytes": encode_bytes(array.tobytes())}


def write_cases(folder, name, cases):
    Path(folder).mkdir(parents=True, exist_ok=True)
    (Path(folder) / f"{name}.json").write_text(json.dumps(cases))
