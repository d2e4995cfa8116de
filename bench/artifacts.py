"""Makes each network's training artifacts with ONNX Runtime's own generator. Usage: artifacts.py FOLDER"""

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
        artifacts.generate_artifacts(
            model,
            requires_grad=[name for name in names if ".running_" not in name],
            frozen_params=[name for name in names if ".running_" in name],
            loss=artifacts.LossType.CrossEntropyLoss,
            optimizer=artifacts.OptimType.AdamW,
            artifact_directory=source.parent,
        )
