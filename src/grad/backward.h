// Reverse-mode differentiation of a graph of primitives.
#pragma once

#include "ir/builder.h"

namespace gradlet::grad {

enum class Scaling : uint8_t {
  None,
  /// Gradients pass the products scaled to the range of float16. Each run finds its own scale, from the gradients that
  /// reach the first product, so there is no state to keep and no step to skip.
  ForHalves,
};

/// Given the gradients `seeds` of `outputs`, adds those of `variables` to the same graph.
/// The variables are graph inputs, or come from `isolated`.
ir::Values pullBack(const ir::Values& outputs, const ir::Values& seeds, const ir::Values& variables,
                    Scaling scaling = Scaling::None);

/// The gradients of the sum of `loss`.
ir::Values gradients(ir::Value loss, const ir::Values& variables, Scaling scaling = Scaling::None);

/// `x` as a variable of its own: no simplification looks through it, and no gradient passes it.
/// `role` tells apart two uses of one value.
ir::Value isolated(ir::Value x, int64_t role);

}  // namespace gradlet::grad
