"""Records what transformers and PEFT compute with the models of make_models.py. Usage: record.py FOLDER"""

import base64
import json
import logging
import sys
import warnings
from pathlib import Path

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM

PAD, IGNORED = 259, -100
STEPS = 3
PROMPT_LENGTHS, NEW_TOKENS = (1, 7, 50), 12
ATTENTION_TARGETS = {"phi3": ["qkv_proj"], "gpt2": ["c_attn"]}


def make_batch(lengths, side="right", ignored=0.0):
    """`ignored` is the share of each row that is a prompt."""
    ids = torch.randint(256, (len(lengths), max(lengths)))
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    mask = mask.flip(1) if side == "left" else mask
    positions = (mask.cumsum(1) - 1).clamp(min=0) * mask
    # A row's first token is never a label, as only padding could predict it.
    counts = (mask == 1) & (positions > ignored * torch.tensor(lengths)[:, None])
    ids = ids.where(mask == 1, PAD)
    return {"input_ids": ids, "attention_mask": mask, "position_ids": positions, "labels": ids.where(counts, IGNORED)}


def make_batches():
    torch.manual_seed(1)
    return {
        "plain": make_batch([9]),
        "right": make_batch([12, 7, 10]),
        "left": make_batch([12, 7, 10], "left"),
        "ignored": make_batch([24, 17], ignored=0.7),
        "long": make_batch([300]),
        "longLeft": make_batch([290, 131], "left", 0.4),
    }


def load(folder):
    return AutoModelForCausalLM.from_pretrained(folder / "hf", attn_implementation="eager", dtype=torch.float32).eval()


def encode(tensor):
    return {"dims": list(tensor.shape), "bytes": base64.b64encode(tensor.numpy().tobytes()).decode()}


@torch.no_grad()
def continue_greedily(model, prompt):
    """`margin` is the least lead of a chosen token's logit, which tells whether rounding could change the choice."""
    ids, margin = list(prompt), float("inf")
    for _ in range(NEW_TOKENS):
        best = model(input_ids=torch.tensor([ids])).logits[0, -1].topk(2)
        ids.append(best.indices[0].item())
        margin = min(margin, (best.values[0] - best.values[1]).item())
    return {"prompt": prompt, "tokens": ids[len(prompt) :], "margin": margin}


@torch.no_grad()
def describe(model, batches):
    prompts = [batches["long"]["input_ids"][0, :length].tolist() for length in PROMPT_LENGTHS]
    return {
        "logits": encode(model(**batches["plain"]).logits),
        "loss": {name: model(**batch).loss.item() for name, batch in batches.items()},
        "greedy": [continue_greedily(model, prompt) for prompt in prompts],
    }


def rate_for(model):
    """A tied model's small logits make small gradients."""
    return 1.0 if model.config.tie_word_embeddings else 0.05


def train(model, batch):
    """The loss before each step of plain SGD, and after the last."""
    optimizer = torch.optim.SGD([weight for weight in model.parameters() if weight.requires_grad], rate_for(model))
    losses = []
    for _ in range(STEPS + 1):
        loss = model(**batch).loss
        losses.append(loss.item())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return losses


def record_adapter(folder, name, targets, batches):
    torch.manual_seed(2)
    model = get_peft_model(load(folder), LoraConfig(r=4, lora_alpha=8, target_modules=targets, task_type="CAUSAL_LM"))
    for path, weight in model.named_parameters():
        if "lora_B" in path:
            weight.data.normal_(std=0.05)
    model.save_pretrained(folder / name)
    adapted = [path for path, module in model.named_modules() if hasattr(module, "lora_A")]
    return describe(model, batches) | {
        "targets": sorted({path.rpartition(".")[2] for path in adapted}),
        "size": model.get_nb_trainable_parameters()[0],
        "losses": {
            kind: train(PeftModel.from_pretrained(load(folder), folder / name, is_trainable=True).eval(), batch)
            for kind, batch in batches.items()
        },
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    batches = make_batches()
    listed = {name: {key: value.tolist() for key, value in batch.items()} for name, batch in batches.items()}
    for folder in sorted(path.parent for path in Path(sys.argv[1]).glob("*/hf")):
        targets = {"all": "all-linear", "attention": ATTENTION_TARGETS.get(folder.name, ["q_proj", "v_proj"])}
        adapters = {name: record_adapter(folder, f"adapter-{name}", each, batches) for name, each in targets.items()}
        expected = describe(load(folder), batches) | {
            "batches": listed,
            "rate": rate_for(load(folder)),
            "adapters": adapters,
        }
        (folder / "expected.json").write_text(json.dumps(expected))
