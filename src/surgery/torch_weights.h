// Parts the parameters that PyTorch's exporters stored once, by the traces that each exporter leaves.
#pragma once

#include "format/model.h"

namespace gradlet::surgery {

/// The dynamo exporter records the parameters that each node was traced with, even those whose tensor it dropped.
void separateTracedParameters(onnx::Model& model);

/// A layer that two modules share looks like two, and has been parted. The same records join it again. Returns whether
/// there was one.
bool rejoinSharedParameters(onnx::Model& model);

/// The TorchScript exporter reshapes the scales and biases of layers such as GroupNorm, and then merges equal ones.
void separateReshapedParameters(onnx::Model& model);

}  // namespace gradlet::surgery
