// What the shaders for matrix products share: their sizes, and how their results leave.
#pragma once

#include "wgsl/blocks.h"
#include "wgsl/target.h"

namespace gradlet::wgsl {

/// A workgroup loads this many steps of the sum into its memory at a time.
constexpr int64_t kTileDepth = 16;

struct Product {
  const plan::MatMul& step;
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  /// The epilogue, or else a plain store.
  plan::MapProgram after;
  Reading reading = Reading::ByFours;
  /// A product with few results and a long sum, as a weight's gradient is, is cut into parts along the sum.
  int64_t parts = 1;
  int64_t partDepth = depth;

  int64_t count() const { return batches * rows * columns; }
};

/// Defines the product's sizes, and deliver(part, position, results) for the first `lanes` of the results.
void defineDelivery(Target& target, Shader& shader, const Product& product, int64_t lanes);
/// The same, and deliverRow(part, batch, row, column, results), which leaves out what lies beyond the edges.
void defineRowDelivery(Target& target, Shader& shader, const Product& product);

void addTiled(Target& target, const Product& product, Tiling tiling);
/// With few rows, as in generating a token, each weight is read once.
void addFewRows(Target& target, const Product& product);
/// With one row or one column, as in a depthwise convolution, there is nothing to share in workgroup memory.
void addDirect(Target& target, const Product& product);

}  // namespace gradlet::wgsl
