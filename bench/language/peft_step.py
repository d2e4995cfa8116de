"""Times a LoRA step in PyTorch with PEFT on one thread, and writes its batch for the gradlet command.

Usage: peft_step.py MODEL LENGTH plain|checkpointing BATCH.npz
"""

import json
import resource
import statistics
import sys
import time

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM


def main(folder: str, length: str, variant: str, batch_path: str) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    ids = 1 + np.arange(int(length), dtype=np.int64)[None] * 7919 % 40000
    np.savez(batch_path, input_ids=ids, attention_mask=np.ones_like(ids), labels=ids)
    base = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, use_cache=False)
    if variant == "checkpointing":
        base.gradient_checkpointing_enable({"use_reentrant": False})
    model = get_peft_model(base, LoraConfig(r=8, lora_alpha=8, target_modules=["q_proj", "v_proj"])).train()
    optimizer = torch.optim.AdamW([parameter for parameter in model.parameters() if parameter.requires_grad])
    tokens = torch.from_numpy(ids)
    times = []
    for _ in range(3):
        start = time.perf_counter()
        model(input_ids=tokens, attention_mask=torch.ones_like(tokens), labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        times.append(time.perf_counter() - start)
    # macOS counts bytes, and Linux kibibytes.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"seconds": statistics.mean(times[1:]), "peak": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
