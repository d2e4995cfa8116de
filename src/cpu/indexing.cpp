// Gather and its adjoint. The executor has vouched for the indices.
#include <cstring>

#include "base/scalar_math.h"
#include "cpu/kernels.h"
#include "cpu/thread_pool.h"

namespace gradlet::cpu {
namespace {

/// The row of the table that belongs to row `row` of [outer * count].
Index tableRow(const plan::Indexing& step, const Context& context, Index row) {
  const int64_t index = loadScalar(DType::Int64, context.at(step.indices), row % step.count).integer;
  return row / step.count * step.size + static_cast<Index>(index);
}

int64_t costOf(const plan::Indexing& step) { return int64_t{step.outer} * step.count * (step.inner / 4 + 8); }

}  // namespace

void runKernel(const plan::Gather& step, const Context& context) {
  const size_t rowSize = step.inner * sizeOf(step.type);
  parallelRanges(step.outer * step.count, 1, costOf(step), [&](Index begin, Index end, Workspace&) {
    for (Index row = begin; row < end; ++row) {
      const Index source = tableRow(step, context, row);
      if (step.encoded) {
        decode(*step.encoded, source * step.inner, step.inner, context.at<float>(step.rows) + row * step.inner,
               context);
      } else {
        std::memcpy(context.at(step.rows) + row * rowSize, context.at(step.table) + source * rowSize, rowSize);
      }
    }
  });
}

void runKernel(const plan::Scatter& step, const Context& context) {
  const size_t rowSize = step.inner * sizeOf(step.type);
  if (step.op == ScalarOp::Copy) {
    for (Index row = step.outer * step.count; row-- > 0;)
      std::memcpy(context.at(step.table) + tableRow(step, context, row) * rowSize,
                  context.at(step.rows) + row * rowSize, rowSize);
    return;
  }
  // Indices may repeat, so threads share only the outer axis.
  parallelRanges(step.outer, 1, costOf(step), [&](Index begin, Index end, Workspace&) {
    std::memset(context.at(step.table) + begin * step.size * rowSize, 0, (end - begin) * step.size * rowSize);
    if (step.identityBytes != 0) {
      const size_t width = sizeOf(step.type);
      for (size_t at = begin * step.size * rowSize; at < end * step.size * rowSize; at += width)
        std::memcpy(context.at(step.table) + at, &step.identityBytes, width);
    }
    for (Index row = begin * step.count; row < end * step.count; ++row) {
      std::byte* sums = context.at(step.table) + tableRow(step, context, row) * rowSize;
      const std::byte* terms = context.at(step.rows) + row * rowSize;
      if (step.type == DType::Float32) {
        context.routines.reduceEachColumn(step.op, reinterpret_cast<float*>(sums),
                                          reinterpret_cast<const float*>(terms), 1, step.inner, true);
        continue;
      }
      for (Index i = 0; i < step.inner; ++i) {
        storeScalar(
            step.type, sums, i,
            applyScalar(step.op, step.type, loadScalar(step.type, sums, i), loadScalar(step.type, terms, i), {}));
      }
    }
  });
}

}  // namespace gradlet::cpu
