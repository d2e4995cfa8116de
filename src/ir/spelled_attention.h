// Attention as exporters spell it: a product, element-wise work, a softmax, and a second product.
#pragma once

#include "ir/ops.h"

namespace gradlet::ir {

/// `weights` times `values` by blocks, if that is attention over a long sequence. Otherwise an empty value.
Value recognizeAttention(Value weights, Value values);

}  // namespace gradlet::ir
