#include "wgsl/accesses.h"

namespace gradlet::wgsl {
namespace {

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

}  // namespace

std::vector<Access> accessesOf(const plan::Kernel& kernel, int64_t rows) {
  const auto* reduce = std::get_if<plan::Reduce>(&kernel);
  const plan::MapProgram& program = reduce != nullptr ? reduce->program : std::get<plan::Map>(kernel).program;
  std::vector<Access> accesses;
  accesses.reserve(program.inputs.size() + program.outputs.size() + 1);
  for (const plan::View& input : program.inputs) accesses.push_back(accessOf(input, rows, false));
  for (const plan::Output& output : program.outputs) accesses.push_back(accessOf(output.view, rows, true));
  if (reduce != nullptr)
    accesses.push_back(accessOf({reduce->type, reduce->output, {{reduce->outer * reduce->inner, 1}}}, rows, true));
  return accesses;
}

}  // namespace gradlet::wgsl
