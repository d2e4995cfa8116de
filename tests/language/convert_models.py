"""Adds onnxruntime-genai's exports and the 4-bit files to those of make_models.py. Usage: convert_models.py FOLDER"""

import contextlib
import io
import logging
import sys
import tempfile
import warnings
from pathlib import Path

import onnx
import onnxruntime_genai
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16

# The builder is written as a script, which imports its neighbours by their bare names.
sys.path.append(str(Path(onnxruntime_genai.__file__).parent / "models"))
from onnxruntime_genai.models import builder  # noqa: E402

BUILDS = {"fp32": ("fp32", "cpu"), "fp16": ("fp16", "webgpu"), "q4": ("int4", "cpu")}
OTHER_BUILDS = {
    "q4f16": ("int4", "webgpu"),
    "parted": ("fp32", "cpu", "fuse_qkv=false"),
    "fused": ("fp32", "cpu", "fuse_mlp_gate_up=true"),
}


def flatten_rotary_settings(config):
    """The builder expects Gemma 3's two bases where transformers 4 had them."""
    if "full_attention" in config.rope_parameters:
        config.rope_local_base_freq = config.rope_parameters["sliding_attention"]["rope_theta"]
        config.rope_parameters = config.rope_parameters["full_attention"]


def build(folder, name, precision, provider, *options):
    with tempfile.TemporaryDirectory() as cache, contextlib.redirect_stdout(io.StringIO()):
        arguments = (None, str(folder / "hf"), str(folder / f"genai-{name}"), precision, provider, cache)
        settings = builder.parse_extra_options(*arguments, ["hf_token=false", *options])
        flatten_rotary_settings(settings["hf_details"]["hf_config"])
        builder.create_model(*arguments, **settings)


def quantize(folder):
    quantizer = MatMulNBitsQuantizer(onnx.load(folder / "optimum-fp32/model.onnx"), block_size=32, is_symmetric=True)
    quantizer.process()
    (folder / "optimum-q4").mkdir(exist_ok=True)
    onnx.save(quantizer.model.model, folder / "optimum-q4/model.onnx")


def halve(folder):
    model = convert_float_to_float16(onnx.load(folder / "optimum-fp32/model.onnx"), keep_io_types=True)
    (folder / "optimum-fp16").mkdir(exist_ok=True)
    onnx.save(model, folder / "optimum-fp16/model.onnx")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for folder in sorted(path.parent for path in Path(sys.argv[1]).glob("*/hf")):
        quantize(folder)
        if not (folder / "optimum-fp16").exists():
            halve(folder)
        # The builder does not know GPT-2.
        if folder.name == "gpt2":
            continue
        for name, arguments in (BUILDS | (OTHER_BUILDS if folder.name in ("llama", "phi3") else {})).items():
            build(folder, name, *arguments)
