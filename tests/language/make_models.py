"""Writes tiny random language models, and optimum's exports of them. It runs in the optimum environment, whose older
transformers writes configurations as hubs have them. Usage: make_models.py FOLDER [ARCHITECTURE...]"""

import logging
import sys
import warnings
from pathlib import Path

import torch
from optimum.exporters.onnx import onnx_export_from_model
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

BLOCK = 32
SPECIAL_TOKENS = ["<end>", "<user>", "<assistant>", "<pad>"]
TEMPLATE = (
    "{% for m in messages %}<{{ m.role }}>{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)
COMMON = {
    "vocab_size": 256 + len(SPECIAL_TOKENS),
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 512,
    "bos_token_id": 256,
    "eos_token_id": 256,
    "pad_token_id": 259,
}
GROUPED = {"intermediate_size": 96, "num_key_value_heads": 2}
WINDOWED = GROUPED | {"head_dim": 16, "sliding_window": 40, "query_pre_attn_scalar": 24}
ARCHITECTURES = {
    "llama": ("llama", GROUPED | {"tie_word_embeddings": True}),
    "qwen2": ("qwen2", GROUPED | {"tie_word_embeddings": False}),
    "qwen3": ("qwen3", GROUPED | {"tie_word_embeddings": True, "head_dim": 32}),
    "gemma2": ("gemma2", WINDOWED | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 6.0}),
    "gemma3": ("gemma3_text", WINDOWED | {"layer_types": ["sliding_attention", "full_attention"]}),
    # genai's builder writes an epsilon of 1e-6 for Phi, whatever the configuration says.
    "phi": (
        "phi",
        {"intermediate_size": 96, "num_attention_heads": 2, "partial_rotary_factor": 0.5, "layer_norm_eps": 1e-6},
    ),
    "phi3": ("phi3", GROUPED | {"original_max_position_embeddings": 512}),
    "gpt2": ("gpt2", {"attn_pdrop": 0, "embd_pdrop": 0, "resid_pdrop": 0}),
}


def exact_in_four_bits(shape, size):
    """Each block holds multiples of its scale, of which one is -8, so that symmetric quantization loses nothing."""
    codes = torch.randint(-7, 8, (shape.numel() // BLOCK, BLOCK))
    codes.scatter_(1, torch.randint(BLOCK, (len(codes), 1)), -8)
    signs = 2 * torch.randint(2, (len(codes), 1)) - 1
    return (codes * signs * torch.randint(4, 8, (len(codes), 1)) * size).reshape(shape)


def make_model(name):
    """Its weights are the same numbers in float32, float16 and 4 bits, so one set of expected values serves all."""
    kind, settings = ARCHITECTURES[name]
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **COMMON | settings))
    for path, weight in model.named_parameters():
        if weight.dim() == 1:
            weight.data = (weight + 0.1 * torch.randn_like(weight)).half().float()
        else:
            # With a large tied embedding, a model would only ever repeat its last token.
            weight.data = exact_in_four_bits(weight.shape, 2**-9 if "embed" in path or "wte" in path else 2**-7)
    return model


def make_tokenizer():
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    tokens = {"eos_token": "<end>", "bos_token": "<end>", "unk_token": "<end>", "pad_token": "<pad>"}
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, chat_template=TEMPLATE, **tokens)


def export(folder, name, precision, dtype):
    # Only the eager attention has Gemma 2's softcap.
    attention = "eager" if name == "gemma2" else None
    model = AutoModelForCausalLM.from_pretrained(folder / "hf", dtype=dtype, attn_implementation=attention)
    task = "text-generation-with-past"
    onnx_export_from_model(model, folder / f"optimum-{precision}", task=task, do_validation=False)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    for name in sys.argv[2:] or ARCHITECTURES:
        folder = Path(sys.argv[1]) / name
        make_model(name).save_pretrained(folder / "hf")
        make_tokenizer().save_pretrained(folder / "hf")
        export(folder, name, "fp32", torch.float32)
        # optimum's float16 exports of these two mix types, so convert_models.py makes them, as hubs do.
        if name not in ("phi", "gpt2"):
            export(folder, name, "fp16", torch.float16)
