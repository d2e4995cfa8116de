// The linear modules of the PyTorch model that a file came from, which is what PEFT names adapters after.
#pragma once

#include "surgery/linear_layers.h"

namespace gradlet::surgery {

/// Most are one layer. But an exporter may fuse several modules into one layer, or part one into several.
struct Module {
  /// The `count` outputs of a layer from `start` on, which are the module's from `ownStart` on.
  struct Piece {
    size_t layer;
    int64_t start;
    int64_t ownStart;
    int64_t count;
  };

  /// Such as "model.layers.0.self_attn.q_proj".
  std::string path;
  std::vector<Piece> pieces;
  bool isWholeLayer = false;

  int64_t outputSize() const { return pieces.back().ownStart + pieces.back().count; }
};

/// One for each of the model's `layers`, in their order. onnxruntime-genai writes Llama's three projections and Phi-3's
/// one alike, so for its files the other reading is listed too, and modules overlap.
std::vector<Module> findModules(const onnx::Model& model, std::span<const LinearLayer> layers);

}  // namespace gradlet::surgery
