// Low-rank adapters (Hu et al., 2021): a layer computes x W + scale * x A' B', where only A and B are small.
#pragma once

#include "surgery/modules.h"

namespace gradlet::surgery {

struct Adapter {
  std::string module;
  std::string down;  // A, [rank, inputs]
  std::string up;    // B, [outputs, rank]
};

/// An initializer of an exported model that is a weight with its adapters added.
struct Merge {
  struct Term {
    Adapter adapter;
    Module::Piece piece;
  };

  std::string result;
  std::string weight;
  bool isStoredByOutput;
  std::vector<Term> terms;
};

struct AdapterSettings {
  int64_t rank;
  /// A float32 scalar. Both models hold this very tensor, so they follow changes to it.
  Tensor scale;
  double dropout;
  uint64_t seed;
};

struct Adapters {
  std::vector<Adapter> list;
  /// The name of the initializer that holds the scale.
  std::string scale;
  /// The model without the adapters' nodes, but for those beside quantized weights, which cannot be merged.
  onnx::Model merged;
  std::vector<Merge> merges;
};

/// `targets` are among the model's modules. Layers that share a weight share an adapter.
Adapters addAdapters(onnx::Model& model, std::span<const Module> targets, const AdapterSettings& settings);

}  // namespace gradlet::surgery
