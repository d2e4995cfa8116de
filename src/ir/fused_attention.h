// Attention as one kernel, whose scores never reach memory. Only a GPU gains from that.
#pragma once

#include "ir/ops.h"

namespace gradlet::ir {

/// The scores are factor * (queries . keys) + bias. A query whose bias is -inf throughout gives zeros.
struct FusedAttention {
  /// [..., lines, features], with the same leading axes.
  Value queries;
  Value keys;
  Value values;
  /// These broadcast against the scores.
  Value factor;
  Value bias;

  /// Whether the builder and the kernel want it.
  bool isPossible() const;
  Value output() const;
};

/// The gradient of input `index` of the Attention composite `marker`.
Value fusedAttentionGradient(Value marker, Value gradient, size_t index);

}  // namespace gradlet::ir
