// Attention as exporters spell it: a product, element-wise work, a softmax, and a second product.
#pragma once

#include "ir/ops.h"

namespace gradlet::ir {

/// `weights` times `values` as one kernel or by blocks, if that is attention and gains from it. Otherwise an empty
/// value.
Value recognizeAttention(Value weights, Value values);

}  // namespace gradlet::ir
