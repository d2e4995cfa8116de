// The kernel that looks for bad indices and for numbers that are not finite.
#include <algorithm>
#include <atomic>
#include <cfloat>
#include <cmath>

#include "cpu/kernels.h"
#include "cpu/thread_pool.h"

namespace gradlet::cpu {

std::optional<Index> findViolation(const plan::Check& step, const Context& context) {
  if (step.type == DType::Float32) {
    const auto* values = context.at<const float>(step.values);
    std::atomic<bool> allFinite = true;
    parallelRanges(step.count, kBlockLength, step.count / 4, [&](Index begin, Index end, Workspace&) {
      if (!context.routines.allWithin(values + begin, end - begin, FLT_MAX)) allFinite = false;
    });
    if (allFinite) return std::nullopt;
    return std::find_if(values, values + step.count, [](float value) { return !std::isfinite(value); }) - values;
  }
  for (Index i = 0; i < step.count; ++i) {
    const int64_t value = loadScalar(DType::Int64, context.at(step.values), i).integer;
    if ((value < step.low || value >= step.high) && value != step.exempt) return i;
  }
  return std::nullopt;
}

}  // namespace gradlet::cpu
