"""Exports a small BERT, and records a round of FedProx in PyTorch from other weights. Usage: transformer.py FOLDER"""

import io
import sys
import warnings

import torch
import transformers
from encoding import encode_array, encode_bytes, write_cases

EPOCHS, RATE, MU = 3, 0.2, 0.5


def make_model(seed):
    torch.manual_seed(seed)
    sizes = {"vocab_size": 20, "hidden_size": 8, "intermediate_size": 12, "max_position_embeddings": 6}
    no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    config = transformers.BertConfig(num_hidden_layers=2, num_attention_heads=2, num_labels=3, **sizes, **no_dropout)
    model = transformers.BertForSequenceClassification(config).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return model


def encode_state(model):
    return [[name, encode_array(tensor.numpy())] for name, tensor in model.state_dict().items()]


warnings.simplefilter("ignore")
exported, model = io.BytesIO(), make_model(1)
# PyTorch does not train the padding token, 0.
tokens, labels = torch.randint(1, 20, (5, 6)), torch.randint(3, (5,))
torch.onnx.export(make_model(2), (tokens,), exported, dynamo=False, input_names=["tokens"], output_names=["logits"])

before, anchors = encode_state(model), [parameter.detach().clone() for parameter in model.parameters()]
optimizer = torch.optim.SGD(model.parameters(), lr=RATE)
for _ in range(EPOCHS):
    optimizer.zero_grad()
    drift = sum(((now - anchor) ** 2).sum() for now, anchor in zip(model.parameters(), anchors, strict=True))
    (torch.nn.functional.cross_entropy(model(tokens).logits, labels) + MU / 2 * drift).backward()
    optimizer.step()

case = {
    "model": encode_bytes(exported.getvalue()),
    "feeds": {"tokens": encode_array(tokens.numpy()), "labels": encode_array(labels.numpy())},
    "config": {"local-epochs": EPOCHS, "learning-rate": RATE},
    "mu": MU,
    "before": before,
    "after": encode_state(model),
}
write_cases(sys.argv[1], "federated-transformer", case)
