"""Fetches a pretrained model from Hugging Face into a folder, as model.onnx. Usage: fetch_model.py NAME FOLDER

Those that are published only as safetensors go through PyTorch's stock exporter.
"""

import logging
import shutil
import sys
import warnings
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download

DYNAMIC = torch.export.Dim.DYNAMIC


class Logits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.model(input_ids=input_ids, use_cache=False).logits
        return logits


def export(model: torch.nn.Module, name: str, example: torch.Tensor, free_axes: list[int], folder: Path) -> None:
    shapes = [dict.fromkeys(free_axes, DYNAMIC)]
    path = folder / "model.onnx"
    torch.onnx.export(
        model.eval(),
        (example,),
        path,
        input_names=[name],
        output_names=["logits"],
        dynamic_shapes=shapes,
        verbose=False,
    )


def fetch(name: str, folder: Path) -> None:
    if name.startswith("timm/"):
        export(
            timm.create_model(f"hf_hub:{name}", pretrained=True),
            "image",
            torch.zeros(2, 3, 224, 224),
            [0, 2, 3],
            folder,
        )
        return
    for file in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(hf_hub_download(name, file), folder)
    if name.startswith("Xenova/"):
        shutil.copy(hf_hub_download(name, "onnx/model.onnx"), folder)
    else:
        model = Logits(transformers.AutoModelForCausalLM.from_pretrained(name))
        export(model, "input_ids", torch.zeros(2, 8, dtype=torch.int64), [0, 1], folder)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    fetch(sys.argv[1], Path(sys.argv[2]))
