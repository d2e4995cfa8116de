"""Exports ordinary models from Keras and scikit-learn, and records five steps of each framework's own SGD.
It runs in the 'exporters' environment. Usage: exporters.py FOLDER"""

import contextlib
import io
import logging
import os
import sys
import tempfile
import warnings
from pathlib import Path

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import keras
import numpy as np
import skl2onnx
import tensorflow as tf
from encoding import encode_array, encode_bytes, write_cases
from keras import layers
from sklearn._loss import HalfBinomialLoss, HalfMultinomialLoss
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.linear_model._linear_loss import LinearModelLoss
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PowerTransformer, StandardScaler

ROWS = 6
STEPS = 5
RATE = 0.1
random = np.random.default_rng(0)
# tf2onnx drops a bias of zeros. Equal ones it stores once, and those must train apart.
BIAS = {"bias_initializer": keras.initializers.Constant(0.1)}
NORM = {"beta_initializer": keras.initializers.Constant(0.1), "gamma_initializer": keras.initializers.Constant(0.9)}


def floats(*shape):
    return random.normal(size=(ROWS, *shape)).astype(np.float32)


def numbers(count, *shape):
    return random.integers(count, size=(ROWS, *shape)).astype(np.int32)


def measurements():
    """Columns of very different scales, as real tables have."""
    return (floats(4) * [0.01, 1, 30, 500] + [0, 5, -100, 2000]).astype(np.float32)


def dense(units, activation=None):
    return layers.Dense(units, activation, **BIAS)


def normalization(x):
    """tf2onnx turns the statistics of a Normalization layer into inputs of the model."""
    return layers.Rescaling((1 / x.std(0)).tolist(), (-x.mean(0) / x.std(0)).tolist())


class Gate(layers.Layer):
    def build(self, _):
        self.gain = self.add_weight(shape=(), initializer=keras.initializers.Constant(0.5))

    def call(self, x):
        return x + self.gain * keras.ops.tanh(x)


def attention_block(x):
    attended = layers.MultiHeadAttention(2, 3, **BIAS)(x, x)
    return layers.LayerNormalization(**NORM)(x + attended)


def siamese(x):
    shared = dense(4, "tanh")
    return shared(x[:, :3]) * shared(x[:, 3:])


def keras_models():
    """Yields a name, the layers, the input, the wanted output, and the batch size to export with."""
    table = measurements()
    yield (
        "MLP with scaled inputs",
        [normalization(table), dense(5, "tanh"), dense(3, "softmax")],
        table,
        numbers(3),
        None,
    )
    yield "MLP with equal biases", [dense(4, "tanh"), dense(4, "tanh"), dense(4)], floats(4), floats(4), None
    binary = [dense(4), layers.PReLU(keras.initializers.Constant(0.1)), dense(1, "sigmoid")]
    yield "binary classifier", binary, floats(3), numbers(2, 1).astype(np.float32), None
    yield "learned scalar", [dense(3), Gate(), dense(2)], floats(3), floats(2), None
    yield "shared layer", [siamese, dense(2)], floats(6), floats(2), None
    for batch in (None, 1):
        convolutions = [layers.Conv2D(4, 3, padding="same", activation="relu", **BIAS) for _ in range(2)]
        stack = [layers.Rescaling(1 / 255), *convolutions, layers.MaxPool2D(), layers.Flatten(), dense(3, "softmax")]
        yield f"CNN with a batch of {batch}", stack, numbers(256, 6, 6, 3).astype(np.float32), numbers(3), batch
    pixels = [layers.SeparableConv2D(4, 3, activation="tanh", **BIAS), layers.UpSampling2D()]
    pixels.append(layers.Conv2D(3, 1, activation="softmax", **BIAS))
    yield "classes for each pixel", pixels, floats(4, 5, 2), numbers(3, 4, 6), None
    text = [layers.Embedding(9, 4), layers.Conv1D(5, 2, activation="tanh", **BIAS), layers.GlobalAveragePooling1D()]
    yield "text CNN", [*text, dense(3, "softmax")], numbers(9, 5), numbers(3), None
    recurrent = [layers.LSTM(3, return_sequences=True), layers.LSTM(3, return_sequences=True), layers.LSTM(3)]
    yield "stacked LSTMs", [*recurrent, dense(2)], floats(4, 2), floats(2), None
    tagger = [layers.Embedding(9, 4), layers.GRU(3, return_sequences=True, **BIAS), dense(5, "softmax")]
    yield "GRU tagger", tagger, numbers(9, 5), numbers(5, 5), None
    for batch in (None, 1):
        stack = [dense(4), attention_block, layers.GlobalAveragePooling1D(), dense(3, "softmax")]
        yield f"attention with a batch of {batch}", stack, floats(5, 3), numbers(3), batch


def keras_case(name, stack, x, wanted, batch):
    value = source = keras.Input(x.shape[1:], dtype=x.dtype.name, name="x")
    for layer in stack:
        value = layer(value)
    model = keras.Model(source, value)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        model(x)
        path = Path(folder) / "model.onnx"
        model.export(path, "onnx", input_signature=[tf.TensorSpec((batch, *x.shape[1:]), x.dtype, "x")])
        file = path.read_bytes()
    is_binary = stack[-1].activation is keras.activations.sigmoid
    ours, theirs = ("bceWithLogits", "binary_crossentropy") if is_binary else ("mse", "mse")
    if wanted.dtype == np.int32:
        ours, theirs = "crossEntropy", "sparse_categorical_crossentropy"
    model.compile(keras.optimizers.SGD(RATE), theirs, run_eagerly=True)
    losses = []
    for _ in range(STEPS):
        model.reset_metrics()
        losses.append(float(model.train_on_batch(x, wanted)))
    return case(f"Keras: {name}", file, ours, x, wanted, losses, model(x).numpy())


def scikit_learn_cases():
    plain_sgd = {"solver": "sgd", "learning_rate_init": RATE, "momentum": 0, "alpha": 0, "random_state": 0}
    half_mse = {"type": "mse", "scale": 0.5}
    classes = np.arange(ROWS, dtype=np.int32)
    for name, scaler, model, loss, wanted, labels in [
        ("MLP with a scaler", StandardScaler(), MLPClassifier((5, 4), **plain_sgd), "crossEntropy", classes % 3, None),
        ("binary MLP", MinMaxScaler(), MLPClassifier(4, "tanh", **plain_sgd), "crossEntropy", classes % 2, None),
        ("MLP with named classes", StandardScaler(), MLPClassifier(4, **plain_sgd), "crossEntropy", classes % 3, "abc"),
        ("MLP on components", PCA(3, whiten=True), MLPClassifier(4, **plain_sgd), "crossEntropy", classes % 3, None),
        ("MLP on powers", PowerTransformer(), MLPClassifier(4, **plain_sgd), "crossEntropy", classes % 3, None),
        ("MLP regressor", StandardScaler(), MLPRegressor(hidden_layer_sizes=5, **plain_sgd), half_mse, floats(1), None),
    ]:
        x = measurements()
        scaled = scaler.fit_transform(x)
        y = wanted.ravel() if labels is None else np.array(list(labels))[wanted]
        is_classifier = isinstance(model, MLPClassifier)
        model.partial_fit(scaled, y, **({"classes": np.unique(y)} if is_classifier else {}))
        file = skl2onnx.to_onnx(make_pipeline(scaler, model), initial_types=declared(x)).SerializeToString()
        losses = [float(model.partial_fit(scaled, y).loss_) for _ in range(STEPS)]
        outputs = model.predict_proba(scaled) if is_classifier else model.predict(scaled)
        predicted = {"classes": [str(label) for label in model.predict(scaled)]} if is_classifier else {}
        yield case(f"scikit-learn: {name}", file, loss, x, wanted, losses, outputs) | predicted

    # This one takes a step for each row, so it gets a batch of one.
    x, wanted = floats(4)[:1] / 2, floats(1)[:1]
    model = SGDRegressor(penalty=None, learning_rate="constant", eta0=RATE).partial_fit(floats(4), floats())
    file = skl2onnx.to_onnx(model, initial_types=declared(x)).SerializeToString()
    losses = []
    for _ in range(STEPS):
        losses.append(float((model.predict(x) - wanted[0])[0] ** 2 / 2))
        model.partial_fit(x, wanted[0])
    yield case("scikit-learn: linear regressor", file, half_mse, x, wanted, losses, model.predict(x))


def logistic_regression_cases():
    """Its solvers take no plain steps, so scikit-learn's gradient of the same loss does."""
    for labels in (np.array([3, 5, 9]), np.array(list("abc")), np.array([4, 7])):
        x, wanted = floats(4), np.arange(ROWS, dtype=np.int32) % len(labels)
        model = LogisticRegression().fit(floats(4), labels[wanted])
        file = skl2onnx.to_onnx(model, initial_types=declared(x)).SerializeToString()
        base = HalfMultinomialLoss(n_classes=3) if len(labels) > 2 else HalfBinomialLoss()
        objective = LinearModelLoss(base, fit_intercept=True)
        weights = np.column_stack([model.coef_, model.intercept_]).astype(np.float64).squeeze()
        losses = []
        for _ in range(STEPS):
            loss, gradient = objective.loss_gradient(weights, x.astype(np.float64), wanted.astype(np.float64))
            losses.append(float(loss))
            weights = weights - RATE * gradient
        model.coef_, model.intercept_ = np.atleast_2d(weights)[:, :-1], np.atleast_2d(weights)[:, -1]
        name = f"scikit-learn: logistic regression of {labels}"
        predicted = {"classes": [str(label) for label in model.predict(x)]}
        yield case(name, file, "crossEntropy", x, wanted, losses, model.predict_proba(x)) | predicted


def one_against_all_case():
    """It learns each class apart, so only the loss of its probabilities is compared, at a rate of 0."""
    x, wanted = floats(4), np.arange(ROWS, dtype=np.int32) % 3
    model = SGDClassifier("log_loss", alpha=1, random_state=0).fit(floats(4), wanted)
    file = skl2onnx.to_onnx(model, initial_types=declared(x)).SerializeToString()
    chances = model.predict_proba(x)
    run = case("scikit-learn: one against all", file, "crossEntropy", x, wanted, [log_loss(wanted, chances)], chances)
    run["options"]["optimizer"]["learningRate"] = 0
    return run | {"classes": [str(label) for label in model.predict(x)]}


def declared(x):
    return [("x", skl2onnx.common.data_types.FloatTensorType([None, x.shape[1]]))]


def case(name, file, loss, x, wanted, losses, outputs):
    return {
        "name": name,
        "model": encode_bytes(file),
        "options": {"loss": loss, "optimizer": {"type": "sgd", "learningRate": RATE}},
        "feeds": {"x": encode_array(x), "labels" if wanted.dtype == np.int32 else "target": encode_array(wanted)},
        "losses": losses,
        "outputs": outputs.ravel().tolist(),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    keras.utils.set_random_seed(0)
    cases = [*scikit_learn_cases(), *logistic_regression_cases(), *(keras_case(*model) for model in keras_models())]
    cases.append(one_against_all_case())
    write_cases(sys.argv[1], "exporters", cases)
