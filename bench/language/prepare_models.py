"""Makes the files of SmolLM2 that hubs ship, each in a folder of its own, and skips those that are there already.

Usage, in the python environment: prepare_models.py FOLDER [NAME...]. The default is what the benchmarks of 135M need.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
from huggingface_hub import hf_hub_download
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

ROOT = Path(__file__).resolve().parents[2]
SETTINGS = ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"]


def download(model: str, out: Path) -> None:
    for name in [*SETTINGS, "model.safetensors"]:
        hf_hub_download(f"HuggingFaceTB/{model}", name, local_dir=out)


def export_with_optimum(source: Path, out: Path) -> None:
    environment = subprocess.check_output([ROOT / "tools/environment.sh", "optimum"], text=True).strip()
    command = [f"{environment}/bin/optimum-cli", "export", "onnx", "--task", "text-generation-with-past"]
    subprocess.run([*command, "-m", source, out], check=True)


def quantize(source: Path, out: Path) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(source / "model.onnx"), block_size=32, is_symmetric=True)
    quantizer.process()
    shutil.copytree(source, out, ignore=shutil.ignore_patterns("model.onnx*"))
    onnx.save(quantizer.model.model, out / "model.onnx")


def lay_out_as_hub(source: Path, out: Path) -> None:
    shutil.copytree(source, out, ignore=shutil.ignore_patterns("model.onnx*"))
    (out / "onnx").mkdir()
    (out / "onnx/model.onnx").hardlink_to(source / "model.onnx")


def export_with_genai(source: Path, precision: str, out: Path) -> None:
    # PyTorch comes first, or the builder's package would load a system C++ library that is too old for it.
    script = "import runpy, torch; runpy.run_module('onnxruntime_genai.models.builder', run_name='__main__')"
    command = [sys.executable, "-c", script, "-p", precision, "-e", "cpu", "--extra_options", "hf_token=false"]
    with tempfile.TemporaryDirectory() as cache:
        subprocess.run([*command, "-i", source, "-o", out, "-c", cache], check=True)


def prepare(folder: Path, name: str) -> Path:
    recipes: dict[str, Callable[[Path], None]] = {
        "hf": lambda out: download("SmolLM2-135M-Instruct", out),
        "genai-int4": lambda out: export_with_genai(prepare(folder, "hf"), "int4", out),
        "genai-fp32": lambda out: export_with_genai(prepare(folder, "hf"), "fp32", out),
        "optimum": lambda out: export_with_optimum(prepare(folder, "hf"), out),
        "optimum-q4": lambda out: quantize(prepare(folder, "optimum"), out),
        "hub": lambda out: lay_out_as_hub(prepare(folder, "optimum"), out),
        "1.7b-hf": lambda out: download("SmolLM2-1.7B-Instruct", out),
        "1.7b-genai-int4": lambda out: export_with_genai(prepare(folder, "1.7b-hf"), "int4", out),
    }
    if name not in recipes:
        sys.exit(f"There is no recipe for '{name}'. The names are {', '.join(recipes)}.")
    if not (folder / name).exists():
        # A folder gets its name only when it is whole, so an interrupted run leaves nothing that looks finished.
        unfinished = folder / f"{name}.unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        recipes[name](unfinished)
        unfinished.rename(folder / name)
    return folder / name


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for wanted in sys.argv[2:] or ["hf", "genai-int4", "genai-fp32", "optimum", "optimum-q4"]:
        prepare(Path(sys.argv[1]).resolve(), wanted)
