"""Exports a model that Hugging Face has only as safetensors, in transformers.js's layout.

Usage: fetch_model.py NAME FOLDER
"""

import logging
import shutil
import sys
import warnings
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download

DYNAMIC = torch.export.Dim.DYNAMIC


class Logits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.model(x).logits
        return logits


def fetch(name: str, folder: Path) -> None:
    config = transformers.AutoConfig.from_pretrained(name)
    if config.architectures[0].endswith("ForImageClassification"):
        model = transformers.AutoModelForImageClassification.from_pretrained(name)
        files = ["preprocessor_config.json"]
        input_name, example, free_axes = "pixel_values", torch.zeros(2, 3, 224, 224), [0]
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, use_cache=False, dtype=torch.float32)
        files = ["tokenizer.json", "tokenizer_config.json", "generation_config.json"]
        input_name, example, free_axes = "input_ids", torch.zeros(2, 8, dtype=torch.int64), [0, 1]
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    for file in ["config.json", *files]:
        shutil.copy(hf_hub_download(name, file), folder)
    torch.onnx.export(
        Logits(model).eval(),
        (example,),
        folder / "onnx/model.onnx",
        input_names=[input_name],
        output_names=["logits"],
        dynamic_shapes=[dict.fromkeys(free_axes, DYNAMIC)],
        external_data=False,
        verbose=False,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    fetch(sys.argv[1], Path(sys.argv[2]))
