"""Writes tiny models in transformers.js's layout, and the losses of PyTorch on pairs. Usage: make_models.py FOLDER"""

import json
import logging
import sys
import warnings
from pathlib import Path

import torch
from onnxruntime.quantization import quantize_dynamic
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from torch import nn
from torch.nn import functional

WIDTH, HEADS = 32, 2
TEXT = (
    "the a my is where please late parcel courier box ship refund money invoice card bill "
    "password login locked email reset red green blue gold"
)
WORDS = TEXT.split()
TEMPLATE = (
    "{% for m in messages %}<{{ m.role }}>{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj, self.o_proj = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 64), nn.GELU(), nn.Linear(64, WIDTH))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x, allowed, past=None):
        layers = (self.q_proj, self.k_proj, self.v_proj)
        q, k, v = (layer(x).reshape(x.size(0), x.size(1), HEADS, WIDTH // HEADS).transpose(1, 2) for layer in layers)
        if past:
            k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
        scores = (q @ k.transpose(2, 3) / 4).masked_fill(~allowed, -1e9)
        x = x + self.o_proj((scores.softmax(-1) @ v).transpose(1, 2).reshape(x.shape))
        return self.norm(x + self.mlp(x)), k, v


class Encoder(nn.Module):
    def __init__(self, vocabulary):
        super().__init__()
        self.words, self.types, self.block = nn.Embedding(vocabulary, WIDTH), nn.Embedding(2, WIDTH), Block()

    def forward(self, input_ids, attention_mask, token_type_ids):
        x = self.words(input_ids) + 0.1 * self.types(token_type_ids)
        return self.block(x, attention_mask[:, None, None] > 0)[0]


class Decoder(nn.Module):
    def __init__(self, vocabulary):
        super().__init__()
        self.words, self.places, self.block = nn.Embedding(vocabulary, WIDTH), nn.Embedding(128, WIDTH), Block()
        self.lm_head = nn.Linear(WIDTH, vocabulary)

    def forward(self, input_ids, attention_mask, position_ids, key, value):
        earlier = torch.arange(attention_mask.size(1)) <= position_ids[:, None, :, None]
        allowed = earlier & (attention_mask[:, None, None] > 0)
        x, key, value = self.block(self.words(input_ids) + self.places(position_ids), allowed, (key, value))
        return self.lm_head(x), key, value


def write(folder, model, example, inputs, outputs, files):
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    path = folder / "onnx/model.onnx"
    names = {"input_names": list(inputs), "output_names": list(outputs), "dynamic_axes": inputs | outputs}
    torch.onnx.export(model.eval(), example, path, dynamo=False, opset_version=17, **names)
    for name, contents in files.items():
        (folder / name).write_text(contents if isinstance(contents, str) else json.dumps(contents))
    return path


def write_encoder(folder):
    vocabulary = {word: index for index, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS])}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    model, ids, rows = Encoder(len(vocabulary)), torch.ones(2, 5, dtype=torch.int64), {0: "batch", 1: "tokens"}
    files = {
        "config.json": {"model_type": "bert", "max_position_embeddings": 64},
        "tokenizer.json": tokenizer.to_str(),
        "tokenizer_config.json": {"tokenizer_class": "BertTokenizer", "pad_token": "[PAD]", "model_max_length": 64},
    }
    inputs = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], rows)
    path = write(folder, model, (ids, ids, ids), inputs, {"last_hidden_state": rows}, files)
    # With the full range, native ONNX Runtime overflows on processors without VNNI.
    quantize_dynamic(path, path.with_name("model_quantized.onnx"), reduce_range=True)
    return model, tokenizer


def record_pairs(model, tokenizer):
    """Three steps of MultipleNegativesRankingLoss, with the defaults of sentence-transformers' trainer."""
    pairs = [{"anchor": " ".join(WORDS[at : at + 2 + at % 3]), "positive": f"the {WORDS[-at]}"} for at in range(1, 13)]
    tokenizer.enable_padding()

    def embed(texts):
        ids = torch.tensor([encoding.ids for encoding in tokenizer.encode_batch(texts)])
        mask = (ids > 0).long()
        return functional.normalize((model(ids, mask, 0 * ids) * mask[..., None]).sum(1))

    optimizer = torch.optim.AdamW(model.parameters(), 1e-2, weight_decay=0)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / 3)
    losses = []
    for start in range(0, 12, 4):
        anchors, positives = (embed([pair[side] for pair in pairs[start : start + 4]]) for side in pairs[0])
        loss = functional.cross_entropy(20 * anchors @ positives.T, torch.arange(4))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
    return {"pairs": pairs, "losses": losses}


def write_decoder(folder):
    """Returns the loss of one conversation's answers, and of one completion."""
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer.add_special_tokens(["<end>", "<user>", "<assistant>"])
    model, ids = Decoder(tokenizer.get_vocab_size()), torch.ones(1, 3, dtype=torch.int64)
    past, rows, cache = torch.zeros(1, HEADS, 2, WIDTH // HEADS), {0: "batch", 1: "tokens"}, {0: "batch", 2: "past"}
    sizes = {"hidden_size": WIDTH, "num_attention_heads": HEADS, "num_key_value_heads": HEADS, "num_hidden_layers": 1}
    files = {
        "config.json": {"model_type": "llama", "max_position_embeddings": 128, **sizes},
        "tokenizer.json": tokenizer.to_str(),
        "tokenizer_config.json": {"tokenizer_class": "GPT2Tokenizer", "eos_token": "<end>"},
        "chat_template.jinja": TEMPLATE,
    }
    inputs = {"input_ids": rows, "attention_mask": {0: "batch", 1: "total"}, "position_ids": rows}
    inputs |= {f"past_key_values.0.{kind}": cache for kind in ("key", "value")}
    outputs = {"logits": rows} | {f"present.0.{kind}": {0: "batch", 2: "total"} for kind in ("key", "value")}
    write(folder, model, (ids, torch.ones(1, 5, dtype=torch.int64), ids, past, past), inputs, outputs, files)

    def loss_of_answers(*parts):
        encoded = [tokenizer.encode(part).ids for part in parts]
        ids = torch.tensor([[token for part in encoded for token in part]])
        labels = torch.tensor([token if at % 2 else -100 for at, part in enumerate(encoded) for token in part])
        logits = model(ids, torch.ones_like(ids), torch.arange(ids.size(1))[None], past[:, :, :0], past[:, :, :0])[0]
        return functional.cross_entropy(logits[0, :-1], labels[1:]).item()

    chat = ("<user>hi<end><assistant>", "yo<end>", "<user>bye<end><assistant>", "ciao<end>")
    return {"chatLoss": loss_of_answers(*chat), "completionLoss": loss_of_answers("2+2=", "4<end>")}


def write_picture_model(folder):
    layers = [nn.Conv2d(3, 16, 5, 2), nn.ReLU(), nn.Conv2d(16, 24, 3, 2), nn.ReLU()]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(24, 2))
    processor = {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 24}, "resample": 3}
    files = {
        "config.json": {"model_type": "resnet", "id2label": {"0": "old", "1": "older"}},
        "preprocessor_config.json": processor | {"do_normalize": True, "image_mean": [0.4] * 3, "image_std": [0.2] * 3},
    }
    write(folder, model, (torch.zeros(2, 3, 24, 24),), {"pixel_values": {0: "batch"}}, {"logits": {0: "batch"}}, files)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.manual_seed(0)
    root = Path(sys.argv[1])
    expected = record_pairs(*write_encoder(root / "encoder")) | write_decoder(root / "decoder")
    write_picture_model(root / "pictures")
    (root / "expected.json").write_text(json.dumps(expected))
