// Reverse-mode differentiation of a graph of primitives.
#pragma once

#include "ir/builder.h"

namespace gradlet::grad {

/// Adds the gradients of the sum of `loss` with respect to each of `variables`, to the same graph.
/// A variable that the loss does not depend on gets an empty Value.
ir::Values gradients(ir::Value loss, const ir::Values& variables);

}  // namespace gradlet::grad
