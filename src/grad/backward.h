// Reverse-mode differentiation of a graph of primitives.
#pragma once

#include "ir/builder.h"

namespace gradlet::grad {

/// Given the gradients `seeds` of `outputs`, adds those of `variables` to the same graph.
/// The variables are graph inputs, or come from `isolated`.
ir::Values pullBack(const ir::Values& outputs, const ir::Values& seeds, const ir::Values& variables);

/// The gradients of the sum of `loss`.
ir::Values gradients(ir::Value loss, const ir::Values& variables);

/// `x` as a variable of its own: no simplification looks through it, and no gradient passes it.
/// `role` tells apart two uses of one value.
ir::Value isolated(ir::Value x, int64_t role);

}  // namespace gradlet::grad
