// Keeps the best k positions of each row in a heap, which lies in the result's own memory.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/scalar_math.h"
#include "cpu/kernels.h"
#include "cpu/thread_pool.h"

namespace gradlet::cpu {
namespace {

bool isBelow(DType type, Scalar a, Scalar b) {
  if (isFloat(type)) return a.real < b.real || (std::isnan(b.real) && !std::isnan(a.real));
  return applyScalar(ScalarOp::Less, type, a, b, {}).integer != 0;
}

void selectInRow(const plan::TopK& step, const std::byte* values, std::span<int64_t> best) {
  const auto comesBefore = [&](int64_t a, int64_t b) {
    const Scalar first = loadScalar(step.type, values, static_cast<Index>(step.wantsLargest ? b : a));
    const Scalar second = loadScalar(step.type, values, static_cast<Index>(step.wantsLargest ? a : b));
    return isBelow(step.type, first, second) || (a < b && !isBelow(step.type, second, first));
  };
  std::iota(best.begin(), best.end(), 0);
  std::ranges::make_heap(best, comesBefore);
  for (Index position = step.k; position < step.size; ++position) {
    if (!comesBefore(position, best.front())) continue;
    std::ranges::pop_heap(best, comesBefore);
    best.back() = position;
    std::ranges::push_heap(best, comesBefore);
  }
  std::ranges::sort_heap(best, comesBefore);
}

}  // namespace

void runKernel(const plan::TopK& step, const Context& context) {
  parallelRanges(step.rows, 1, int64_t{step.rows} * step.size * 8, [&](Index begin, Index end, Workspace&) {
    for (Index row = begin; row < end; ++row) {
      selectInRow(step, context.at(step.values) + row * step.size * sizeOf(step.type),
                  {context.at<int64_t>(step.positions) + row * step.k, static_cast<size_t>(step.k)});
    }
  });
}

}  // namespace gradlet::cpu
