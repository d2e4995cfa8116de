// Finds steps that can share a dispatch, because no row needs anything that is computed for another row.
#include <algorithm>

#include "wgsl/kernels.h"

namespace gradlet::wgsl {
namespace {

constexpr size_t kMostSteps = 8;
/// A few long rows would keep only a few workgroups busy with maps that could use them all.
constexpr int64_t kLongestOfFewRows = 4096;
constexpr int64_t kManyRows = 128;

/// The bytes that a step touches through one view.
struct Access {
  int32_t buffer;
  int64_t begin;
  int64_t end;
  /// Row r stays within that many bytes from begin + r * rowSize. It is 0 if there is no such number.
  int64_t rowSize;
  bool writes;
};

/// How far the walk goes back from its first element, and how far on.
std::pair<int64_t, int64_t> reachOf(const plan::Walk& walk) {
  std::pair<int64_t, int64_t> reach{0, 0};
  for (const auto& [size, stride] : walk) (stride < 0 ? reach.first : reach.second) += int64_t{size - 1} * stride;
  return reach;
}

int64_t rowStrideOf(plan::Walk walk, int64_t rows) {
  if (walk.empty() || walk[0].size % rows != 0) return 0;
  walk[0].size /= static_cast<plan::Index>(rows);
  const int64_t stride = int64_t{walk[0].size} * walk[0].stride;
  const auto [back, on] = reachOf(walk);
  return back == 0 && on < stride ? stride : 0;
}

Access accessOf(const plan::View& view, int64_t rows, bool writes) {
  const auto size = static_cast<int64_t>(sizeOf(view.type));
  const auto start = static_cast<int64_t>(view.start.offset);
  const auto [back, on] = reachOf(view.walk);
  return {view.start.buffer, start + back * size, start + (on + 1) * size, rowStrideOf(view.walk, rows) * size, writes};
}

std::vector<Access> accessesOf(const plan::MapProgram& program, int64_t rows) {
  std::vector<Access> accesses;
  accesses.reserve(program.inputs.size() + program.outputs.size() + 1);
  for (const plan::View& input : program.inputs) accesses.push_back(accessOf(input, rows, false));
  for (const plan::Output& output : program.outputs) accesses.push_back(accessOf(output.view, rows, true));
  return accesses;
}

/// Empty unless the step works on the rows of `first`.
std::vector<Access> accessesOf(const plan::Kernel& kernel, const plan::Reduce& first) {
  const plan::Index rows = first.outer;
  if (const auto* map = std::get_if<plan::Map>(&kernel)) {
    if (map->count % rows == 0 && map->count / rows <= first.length) return accessesOf(map->program, rows);
  }
  const auto* reduce = std::get_if<plan::Reduce>(&kernel);
  if (reduce == nullptr || reduce->inner != 1 || reduce->outer != rows || reduce->length > first.length) return {};
  std::vector<Access> accesses = accessesOf(reduce->program, rows);
  accesses.push_back(accessOf({reduce->type, reduce->output, {{rows, 1}}}, rows, true));
  return accesses;
}

bool clash(const Access& a, const Access& b) {
  const bool overlap = a.buffer == b.buffer && a.begin < b.end && b.begin < a.end;
  return overlap && (a.writes || b.writes) && (a.rowSize == 0 || a.rowSize != b.rowSize || a.begin != b.begin);
}

}  // namespace

size_t addRowSteps(Target& target, std::span<const plan::Step> steps) {
  const auto* first = std::get_if<plan::Reduce>(&steps[0].kernel);
  if (first == nullptr || first->inner != 1) return 0;
  const size_t most = first->outer < kManyRows && first->length > kLongestOfFewRows ? 1 : kMostSteps;
  std::vector<const plan::Kernel*> members;
  std::vector<Access> earlier;
  for (const plan::Step& step : steps.first(std::min(steps.size(), most))) {
    const std::vector<Access> accesses = accessesOf(step.kernel, *first);
    const auto clashes = [&](const Access& access) {
      return std::ranges::any_of(earlier, [&](const Access& other) { return clash(access, other); });
    };
    if (accesses.empty() || (first->outer > 1 && std::ranges::any_of(accesses, clashes))) break;
    earlier.insert(earlier.end(), accesses.begin(), accesses.end());
    members.push_back(&step.kernel);
  }
  while (!addRowKernel(target, members)) members.pop_back();
  return members.size();
}

}  // namespace gradlet::wgsl
