"""Makes each network's training artifacts with ONNX Runtime's own generator. Usage: artifacts.py FOLDER"""

import json
import logging
import sys
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime.training import artifacts

if __name__ == "__main__":
    logging.disable(logging.INFO)
    onnxruntime.set_default_logger_severity(3)
    for source in Path(sys.argv[1]).glob("*/for_generator.onnx"):
        model = onnx.load(source)
        names = [initializer.name for initializer in model.graph.initializer]
        settings = json.loads((source.parent / "generator.json").read_text())
        frozen = [name for name in names if ".running_" in name or name in settings["frozen"]]
        artifacts.generate_artifacts(
            model,
            requires_grad=[name for name in names if name not in frozen],
            frozen_params=frozen,
            loss=artifacts.LossType.CrossEntropyLoss,
            optimizer=artifacts.OptimType.SGD if settings["usesSgd"] else artifacts.OptimType.AdamW,
            artifact_directory=source.parent,
        )
        if settings["usesSgd"]:
            # onnxruntime-web refuses the generator's SGD graph unless its flag is declared as a scalar.
            optimizer = onnx.load(source.parent / "optimizer_model.onnx")
            optimizer.graph.output[0].type.tensor_type.shape.ClearField("dim")
            onnx.save(optimizer, source.parent / "optimizer_model.onnx")
