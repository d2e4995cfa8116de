"""A Flower client in NumPy: softmax regression with FedProx's term, behind Flower's own clipping."""

import json
from pathlib import Path

import numpy as np
from flwr.app import Array, ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.clientapp.mod import adaptiveclipping_mod

app = ClientApp()


@app.train(mods=[adaptiveclipping_mod])
def train(message, context):
    data = json.loads(Path(context.node_config["data"]).read_text())
    labels = np.array(data["labels"])
    inputs, config = np.reshape(data["input"], (len(labels), -1)), message.content["config"]
    shared = {name: array.numpy() for name, array in message.content["arrays"].items()}
    own = dict(shared)
    for _ in range(config["local-epochs"]):
        chances = np.exp(inputs @ own["weight"] + own["bias"])
        chances /= chances.sum(axis=1, keepdims=True)
        loss = -np.log(chances[np.arange(len(labels)), labels]).mean()
        slopes = (chances - np.eye(chances.shape[1])[labels]) / len(labels)
        for name, gradient in {"weight": inputs.T @ slopes, "bias": slopes.sum(axis=0)}.items():
            own[name] = own[name] - config["lr"] * (gradient + config["proximal-mu"] * (own[name] - shared[name]))
    arrays = ArrayRecord({name: Array(values.astype(np.float32)) for name, values in own.items()})
    metrics = MetricRecord({"num-examples": len(labels), "train_loss": float(loss)})
    return Message(RecordDict({"arrays": arrays, "metrics": metrics}), reply_to=message)
