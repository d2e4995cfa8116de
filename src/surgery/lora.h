// Low-rank adapters (Hu et al., 2021): a layer computes x W + scale * x A' B', where only A and B are small.
#pragma once

#include "base/function_ref.h"
#include "surgery/linear_layers.h"

namespace gradlet::surgery {

/// An initializer of an exported model that is a weight with its adapter added.
struct Merge {
  std::string result;
  std::string weight;
  std::string down;  // A, [rank, inputs]
  std::string up;    // B, [outputs, rank]
  double scale;
  bool isStoredByOutput;
};

struct Adapters {
  std::vector<std::string> weights;
  /// The model without the adapters' nodes, but for those beside quantized weights, which cannot be merged.
  onnx::Model merged;
  std::vector<Merge> merges;
};

/// Layers that share a weight share an adapter.
Adapters addAdapters(onnx::Model& model, FunctionRef<bool(const LinearLayer&)> isTarget, int64_t rank, double scale,
                     uint64_t seed);

}  // namespace gradlet::surgery
