// Attention a few queries at a time, so that its memory grows with the length and not with its square.
#pragma once

#include "base/function_ref.h"
#include "ir/ops.h"

namespace gradlet::ir {

/// A run of queries, and the run of keys that they can see.
struct AttentionBlock {
  int64_t firstQuery = 0;
  int64_t queryCount = 0;
  int64_t firstKey = 0;
  /// Where the keys of each block so far end, this one's last.
  Ints keyEnds;

  int64_t keyCount() const { return keyEnds.back() - firstKey; }
  /// The queries are on the axis before the last.
  Value queriesOf(Value x) const { return sliceAxis(x, -2, firstQuery, queryCount); }
  Value keysOf(Value x, int64_t axis) const;
  /// Of anything that broadcasts against the scores.
  Value scoresOf(Value x) const;
};

/// Whether scores of this shape, [..., queries, keys], are large enough for blocks.
bool hasBlocks(Value scores);

/// Joins what `attendBlock` gives for each block. `bias` is optional, and stands for what is added to the scores:
/// blocks of keys that it rules out are skipped.
Value attendByBlocks(Value scores, Value bias, FunctionRef<Value(const AttentionBlock&)> attendBlock);

}  // namespace gradlet::ir
