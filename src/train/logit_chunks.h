// The last layer of a model with many classes, a few rows at a time, so that all its logits are never in memory.
#pragma once

#include "base/function_ref.h"
#include "ir/ops.h"

namespace gradlet::train {

struct Chunk {
  /// The rows that are not skipped, in their order, and then enough others to fill up. Empty if all rows are taken.
  ir::Value chosenRows;
  int64_t first = 0;
  int64_t count = 0;
  /// [count, classes]
  ir::Value logits;

  /// This chunk's rows of `x`, [rows..., width], as [count, width].
  ir::Value rowsOf(ir::Value x) const;
};

/// Whether the logits are many, have their classes last, and come from products by element-wise work alone.
bool hasChunks(ir::Value logits, int64_t classAxis);

/// Joins what `ofChunk` gives, [count, 1], to the shape of the logits with one class. A row's number must depend on
/// that row alone. Where the bool `isSkipped` holds, it may be 0 instead.
ir::Value mapChunks(ir::Value logits, ir::Value isSkipped, FunctionRef<ir::Value(const Chunk&)> ofChunk);

}  // namespace gradlet::train
