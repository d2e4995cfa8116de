// One gradient rule per primitive and composite, each written in ordinary operations.
#pragma once

#include "ir/builder.h"

namespace gradlet::grad {

/// What `gradient`, the gradient of `output`, contributes to its input number `index`. Empty means zero.
ir::Value inputGradient(ir::Value output, ir::Value gradient, size_t index);

/// The same for a Map.
ir::Value mapInputGradient(ir::Value output, ir::Value gradient, size_t index);

}  // namespace gradlet::grad
