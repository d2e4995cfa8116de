// Finds steps that can share a dispatch, because no row needs anything that is computed for another row.
#include <algorithm>

#include "wgsl/kernels.h"

namespace gradlet::wgsl {
namespace {

constexpr size_t kMostSteps = 8;
/// A few long rows would keep only a few workgroups busy with maps that could use them all.
constexpr int64_t kLongestOfFewRows = 4096;
constexpr int64_t kManyRows = 128;

bool worksOnRowsOf(const plan::Kernel& kernel, const plan::Reduce& first) {
  const plan::Index rows = first.outer;
  if (const auto* map = std::get_if<plan::Map>(&kernel))
    return map->count % rows == 0 && map->count / rows <= first.length;
  const auto* reduce = std::get_if<plan::Reduce>(&kernel);
  return reduce != nullptr && reduce->inner == 1 && reduce->outer == rows && reduce->length <= first.length;
}

bool clash(const Access& a, const Access& b) {
  return a.conflictsWith(b) && (a.rowSize == 0 || a.rowSize != b.rowSize || a.begin != b.begin);
}

}  // namespace

size_t addRowSteps(Target& target, std::span<const plan::Step> steps) {
  const auto* first = std::get_if<plan::Reduce>(&steps[0].kernel);
  if (first == nullptr || first->inner != 1) return 0;
  const size_t most = first->outer < kManyRows && first->length > kLongestOfFewRows ? 1 : kMostSteps;
  std::vector<const plan::Kernel*> members;
  std::vector<Access> earlier;
  for (const plan::Step& step : steps.first(std::min(steps.size(), most))) {
    if (!worksOnRowsOf(step.kernel, *first)) break;
    const std::vector<Access> accesses = accessesOf(step.kernel, first->outer);
    // A step that needs nothing from the others, as in the norm of many tensors, can run beside them instead.
    const auto isNeeded = [&](const Access& other) {
      return other.writes && std::ranges::any_of(accesses, [&](const Access& own) { return own.conflictsWith(other); });
    };
    if (first->outer == 1 && !members.empty() && std::ranges::none_of(earlier, isNeeded)) break;
    const auto clashes = [&](const Access& access) {
      return std::ranges::any_of(earlier, [&](const Access& other) { return clash(access, other); });
    };
    if (first->outer > 1 && std::ranges::any_of(accesses, clashes)) break;
    earlier.insert(earlier.end(), accesses.begin(), accesses.end());
    members.push_back(&step.kernel);
  }
  while (!addRowKernel(target, members)) members.pop_back();
  return members.size();
}

}  // namespace gradlet::wgsl
