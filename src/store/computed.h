// Tensors that are worked out piece by piece as they are read, so that the whole is never in memory.
#pragma once

#include <functional>

#include "base/tensor.h"

namespace gradlet::store {

/// Gives `count` elements, from `first` on.
using Computer = std::function<Tensor(int64_t first, int64_t count)>;

Tensor computed(DType type, Shape shape, Computer compute);
/// It follows later changes to `tensor`. This is `tensor` itself if that has the type already.
Tensor converted(const Tensor& tensor, DType type);

/// Some elements of a tensor that is not packed, as a vector. It does not load the rest.
Tensor readElements(const Tensor& tensor, int64_t first, int64_t count);
/// Brings them all into host memory. A GPU is asked for all of them at once.
void load(std::span<const Tensor> tensors);

}  // namespace gradlet::store
