"""Prints the loss of a model with an adapter, by PEFT. Usage: peft_loss.py BATCH_JSON (MODEL ADAPTER)..."""

import json
import sys

import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

batch = {name: torch.tensor(rows) for name, rows in json.loads(sys.argv[1]).items()}
losses = []
for base, adapter in zip(sys.argv[2::2], sys.argv[3::2], strict=True):
    model = AutoModelForCausalLM.from_pretrained(base, attn_implementation="eager", dtype=torch.float32)
    losses.append(PeftModel.from_pretrained(model, adapter).eval()(**batch).loss.item())
print(json.dumps(losses))
