"""Runs one of Flower's strategies for each job file that a test writes, and records what was exchanged."""

import base64
import itertools
import json
import time
import traceback
from pathlib import Path

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord
from flwr.common import FitIns, GetParametersIns, ndarrays_to_parameters
from flwr.server.compat.grid_client_proxy import GridClientProxy
from flwr.serverapp import ServerApp, strategy

app = ServerApp()


def read_array(entry):
    array = np.frombuffer(base64.b64decode(entry["bytes"]), entry["type"]).reshape(entry["dims"])
    return Array(array.astype(entry.get("sendAs", entry["type"]), order=entry.get("order", "C")))


def write_arrays(record):
    arrays = {name: array.numpy() for name, array in record.items()}
    return [
        [name, {"type": array.dtype.name, "dims": array.shape, "bytes": base64.b64encode(array.tobytes()).decode()}]
        for name, array in arrays.items()
    ]


def write_reply(message):
    reply = {"nodeId": str(message.metadata.src_node_id)}
    if message.has_error():
        return reply | {"error": message.error.reason}
    arrays = write_arrays(message.content.array_records.get("arrays", {}))
    return reply | {"records": list(message.content), "arrays": arrays, "metrics": dict(message.content["metrics"])}


class RecordingGrid:
    """By default it looks for replies more often than Flower's own, to keep the tests short."""

    def __init__(self, grid, poll_seconds):
        self.grid, self.poll_seconds, self.exchanges = grid, poll_seconds, []
        self.get_node_ids, self.get_nodes = grid.get_node_ids, grid.get_nodes

    def send_and_receive(self, messages, timeout):
        awaited, replies = set(self.grid.push_messages(messages)), []
        deadline = time.monotonic() + timeout
        while awaited and time.monotonic() < deadline:
            time.sleep(self.poll_seconds)
            replies += self.grid.pull_messages(awaited)
            awaited -= {reply.metadata.reply_to_message_id for reply in replies}
        if replies:
            self.exchanges.append([write_reply(reply) for reply in replies])
        return replies


def call_as_older_strategy(call, grid, run_id):
    """The strategies of flwr.server.strategy reach a node through this class."""
    node = GridClientProxy(next(iter(grid.get_node_ids())), grid, run_id)
    if call == "fit":
        node.fit(FitIns(ndarrays_to_parameters([np.zeros((6, 3), "float32"), np.zeros(3, "float32")]), {}), None, 1)
    else:
        node.get_parameters(GetParametersIns({}), None, 0)


def run(job, grid, run_id):
    while len(list(grid.get_node_ids())) != job["nodes"]:
        time.sleep(0.1)
    if "olderCall" in job:
        return call_as_older_strategy(job["olderCall"], grid, run_id)
    settings = {"min_train_nodes": 1, "min_evaluate_nodes": 1, "min_available_nodes": 1}
    settings |= {"fraction_evaluate": float(job.get("evaluates", False))} | job.get("settings", {})
    chosen = getattr(strategy, job.get("strategy", "FedAvg"))(**settings)
    if "privacy" in job:
        wrapper, limits = job["privacy"]
        chosen = getattr(strategy, wrapper)(chosen, noise_multiplier=0, num_sampled_clients=job["nodes"], **limits)
    recording, models = RecordingGrid(grid, job.get("pollSeconds", 0.1)), []
    chosen.start(
        recording,
        ArrayRecord({name: read_array(entry) for name, entry in job["arrays"]}),
        num_rounds=job.get("rounds", 1),
        timeout=job.get("timeout", 3600),
        train_config=ConfigRecord(job.get("config", {})),
        evaluate_fn=lambda _, arrays: models.append(write_arrays(arrays)),
    )
    return {"exchanges": recording.exchanges, "models": models}


@app.main()
def main(grid, context):
    folder = Path(context.run_config["folder"])
    for number in itertools.count():
        while not (folder / f"job-{number}.json").exists():
            time.sleep(0.05)
        try:
            result = run(json.loads((folder / f"job-{number}.json").read_text()), grid, context.run_id)
        except Exception:
            result = {"failure": traceback.format_exc()}
        (folder / "result.draft").write_text(json.dumps(result))
        (folder / "result.draft").rename(folder / f"result-{number}.json")
