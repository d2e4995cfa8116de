"""Writes the data of one part of the benchmark, and prints other software's results on it as JSON.

Usage: baselines.py tables FOLDER | pictures PHOTOS MODEL | pairs PAIRS_FILE
"""

import csv
import json
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SPLITS = 3


def tables(folder: Path) -> dict[str, list[float]]:
    """The accuracy, or the mean absolute error, of a scaled MLP on each split of each set."""
    scores: dict[str, list[float]] = {}
    for name in ("wine", "breast_cancer", "digits", "diabetes"):
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        for seed in range(SPLITS):
            strata = None if name == "diabetes" else y
            x_train, x_test, y_train, y_test = train_test_split(x, y, stratify=strata, random_state=seed)
            for part, table in (("train", np.c_[x_train, y_train]), ("test", np.c_[x_test, y_test])):
                with (folder / f"{name}-{seed}-{part}.csv").open("w", newline="") as file:
                    csv.writer(file).writerows([[*(f"x{at}" for at in range(x.shape[1])), "target"], *table.tolist()])
            if name == "diabetes":
                network = MLPRegressor(random_state=seed, early_stopping=True)
                network = TransformedTargetRegressor(network, transformer=StandardScaler())
            else:
                network = MLPClassifier(random_state=seed)
            predicted = make_pipeline(StandardScaler(), network).fit(x_train, y_train).predict(x_test)
            results = abs(predicted - y_test) if name == "diabetes" else predicted == y_test
            scores.setdefault(name, []).append(float(results.mean()))
    return scores


def pictures(photos: Path, model: Path) -> float:
    """The best accuracy of logistic regression on the scaled features of a ResNet, with C of 0.01, 0.1 or 1."""
    import onnx
    import onnxruntime
    from PIL import Image

    graph = onnx.load(model / "onnx/model.onnx")
    features = [node for node in graph.graph.node if node.op_type == "Gemm"][-1].input[0]
    graph.graph.output.append(onnx.ValueInfoProto(name=features))
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    config = json.loads((model / "preprocessor_config.json").read_text())

    def features_of(path: Path) -> Any:  # noqa: ANN401
        resized = Image.open(path).convert("RGB").resize((256, 256), Image.Resampling.BICUBIC)
        pixels = (np.asarray(resized)[16:240, 16:240] / 255 - config["image_mean"]) / config["image_std"]
        return session.run([features], {"pixel_values": pixels.transpose(2, 0, 1)[None].astype(np.float32)})[0][0]

    parts = [sorted((photos / part).glob("*/*.png")) for part in ("train", "test")]
    training, test = (([features_of(path) for path in paths], [path.parent.name for path in paths]) for paths in parts)
    probes = (make_pipeline(StandardScaler(), LogisticRegression(C=c, max_iter=500)) for c in (0.01, 0.1, 1))
    return max(float(probe.fit(*training).score(*test)) for probe in probes)


def pairs(file: Path) -> list[float]:
    """The losses of batches of 16 pairs, with no dropout, which the ONNX file lacks too."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

    examples = json.loads(file.read_text())
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu").eval()
    optimizer = torch.optim.AdamW(model.parameters(), 5e-5, weight_decay=0)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - 16 * step / len(examples))
    losses = []
    for start in range(0, len(examples), 16):
        columns = [[pair[side] for pair in examples[start : start + 16]] for side in ("anchor", "positive")]
        loss = MultipleNegativesRankingLoss(model)([model.preprocess(texts) for texts in columns], None)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        losses.append(float(loss))
    return losses


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts: dict[str, Any] = {"tables": tables, "pictures": pictures, "pairs": pairs}
    print(json.dumps(parts[sys.argv[1]](*map(Path, sys.argv[2:]))))
