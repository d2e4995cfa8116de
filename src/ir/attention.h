// Scaled dot-product attention and rotary embedding, on [batch, heads, time, features].
#pragma once

#include "ir/ops.h"

namespace gradlet::ir {

/// [batch, time, heads * features] as [batch, heads, time, features], and back.
Value splitHeads(Value x, int64_t heads);
Value mergeHeads(Value x);

struct AttentionInputs {
  Value query;
  /// These may have fewer heads, each of which then serves a group of the query's.
  Value key;
  Value value;
  double scale = 0;    // 0 for 1 / sqrt(features)
  double softcap = 0;  // 0 for none
  /// Optional. It is added to the scores, [batch, heads, queries, keys].
  Value bias;
  /// Optional: one more score for each head, which takes its share of the softmax and adds nothing.
  Value sink;

  void addBias(Value term) { bias = bias ? bias + term : term; }
  /// Hides the scores where the bool `isAllowed` is false.
  void allowOnly(Value isAllowed);
  /// int64 positions that broadcast against the scores.
  Value queryPositions() const;
  Value keyPositions() const;
};

struct Attention {
  Value output;  // zero for a query that may see no key
  // The stages of the scores.
  Value scaled;
  Value capped;
  Value biased;
  Value weights;
};

Attention attend(const AttentionInputs& inputs);

/// Turns pairs of the leading features. `cosines` and `sines` broadcast against [batch, heads, time, pairs].
/// A pair is two neighbours if `isInterleaved`, and otherwise one feature from each half.
Value rotate(Value x, Value cosines, Value sines, bool isInterleaved);

}  // namespace gradlet::ir
