"""Trains the weights of an ONNX file with Flower's FedAvg, and writes the trained file."""

import time

import onnx
from flwr.app import Array, ArrayRecord, ConfigRecord, Context
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from onnx import numpy_helper

app = ServerApp()
no_client = ClientApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    settings = context.run_config
    model = onnx.load(settings["model"])
    weights = [tensor for tensor in model.graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT]

    print(f"Waiting for {settings['num-nodes']} node(s).")
    while len(list(grid.get_node_ids())) < settings["num-nodes"]:
        time.sleep(1)

    ends: list[float] = []

    def time_round(number: int, _arrays: ArrayRecord) -> None:
        ends.append(time.monotonic())
        if number > 0:
            print(f"Round {number} took {ends[-1] - ends[-2]:.1f} s.")

    # Once it has begun, the run goes on with whichever nodes are there.
    result = FedAvg(min_train_nodes=1, min_evaluate_nodes=1, min_available_nodes=1).start(
        grid,
        ArrayRecord({tensor.name: Array(numpy_helper.to_array(tensor)) for tensor in weights}),
        num_rounds=settings["num-rounds"],
        timeout=300,
        train_config=ConfigRecord({"local-epochs": 1, "batch-size": 16, "learning-rate": 0.05}),
        # Flower does not tell nodes that a run has ended, so these count the rounds.
        evaluate_config=ConfigRecord({"num-rounds": settings["num-rounds"]}),
        evaluate_fn=time_round,
    )

    for tensor in weights:
        tensor.CopyFrom(numpy_helper.from_array(result.arrays[tensor.name].numpy(), tensor.name))
    onnx.save(model, settings["output"])
