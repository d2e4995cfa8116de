// What each element-wise operation means, one element at a time, for every type.
// It serves the types and operations that have no vector loop.
#pragma once

#include "base/dtype.h"
#include "base/scalar_op.h"

namespace gradlet {

/// `type` is that of the last operand. The result still has to be narrowed to its own type.
/// Cast and Random are not handled here, because they need more than their operands.
Scalar applyScalar(ScalarOp op, DType type, Scalar a, Scalar b, Scalar c);

}  // namespace gradlet
