"""Asks the chat example's adapter its questions in PEFT. Usage: chat_in_peft.py BASE_MODEL FOLDER"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

base, folder = sys.argv[1], Path(sys.argv[2])
tokenizer: Any = AutoTokenizer.from_pretrained(base)
model: Any = PeftModel.from_pretrained(
    AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32), folder / "adapter"
)

print("In PEFT:")
for question, expected in json.loads((folder / "answers.json").read_text()).items():
    messages = [{"role": "user", "content": question}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    ids = model.generate(**prompt, max_new_tokens=24, do_sample=False)[0, prompt["input_ids"].shape[1] :]
    answer = tokenizer.decode(ids, skip_special_tokens=True)
    print(f"  {question} {json.dumps(answer)}")
    if answer != expected:
        sys.exit(f"gradlet answered {json.dumps(expected)}.")
