// One function per kind of step. None of them allocates or throws.
#pragma once

#include <optional>

#include "cpu/simd/routines.h"
#include "plan/plan.h"

namespace gradlet::cpu {

/// What a kernel needs besides its step.
struct Context {
  const Routines& routines;
  std::span<std::byte* const> buffers;

  template <class T = std::byte>
  T* at(plan::Location location) const {
    return reinterpret_cast<T*>(buffers[location.buffer] + location.offset);
  }
};

void runKernel(const plan::Map& step, const Context& context);
void runKernel(const plan::Reduce& step, const Context& context);
void runKernel(const plan::MatMul& step, const Context& context);
/// Only for the role Output.
void runKernel(const plan::Attention& step, const Context& context);
void runKernel(const plan::Decode& step, const Context& context);
void runKernel(const plan::Gather& step, const Context& context);
void runKernel(const plan::Scatter& step, const Context& context);
void runKernel(const plan::TopK& step, const Context& context);
void runKernel(const plan::Winograd& step, const Context& context);
void runKernel(const plan::MaxPool& step, const Context& context);
void runKernel(const plan::MaxPoolGrad& step, const Context& context);

/// Whether the product suits `multiplyFewRows`, which packs nothing.
bool hasFewRows(const plan::MatMul& step);
void multiplyFewRows(const plan::MatMul& step, const Context& context);

/// Writes `count` codes as floats, from number `first` on.
void widen(DType type, const std::byte* codes, Index first, Index count, float* to, const Routines& routines);
/// Writes `count` consecutive elements, from `offset` on.
void decode(const plan::Encoded& source, Index offset, Index count, float* to, const Context& context);

/// The position of the first value that fails the check.
std::optional<Index> findViolation(const plan::Check& step, const Context& context);

}  // namespace gradlet::cpu
