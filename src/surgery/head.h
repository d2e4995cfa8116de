// Gives a model a new end: pooled features, and a last layer on them.
#pragma once

#include "format/model.h"

namespace gradlet::surgery {

enum class Pool : uint8_t { None, Mean, First };

/// Whether the batch's axis holds the tokens too, as it does where an exporter flattens for a matmul.
enum class Merged : uint8_t { No, BatchFirst, TokensFirst };

struct Head {
  /// The value that it reads, with its type and a shape that it can have.
  std::string from;
  DType type;
  Shape shape;
  /// One further axis holds tokens. Several hold the positions of an image, which are averaged.
  int64_t batchAxis = 0;
  int64_t featureAxis = 1;
  Merged merged = Merged::No;
  Pool pool = Pool::None;
  bool normalizes = false;
  /// 0 for no layer.
  int64_t outputs = 0;

  bool hasTokens() const { return shape.size() == 3 || merged != Merged::No; }
};

inline const char* headOutputName(int64_t outputs) { return outputs > 0 ? "logits" : "embedding"; }

/// Leaves the model with no outputs, and with only what the values `kept` and the pooling need.
void cutForHead(onnx::Model& model, Pool pool, std::vector<std::string> kept);

/// Gives such a model its one output. Returns the names of the new weights.
std::vector<std::string> addHead(onnx::Model& model, Head head, uint64_t seed);

}  // namespace gradlet::surgery
