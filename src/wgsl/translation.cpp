#include "wgsl/translation.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "wgsl/kernels.h"
#include "wgsl/library.h"

namespace gradlet::wgsl {
namespace {

std::array<int64_t, 3> gridOf(int64_t workgroups, int64_t limit) {
  const int64_t layers = divideRoundingUp(workgroups, limit * limit);
  if (layers > limit) {
    fail(ErrorCode::RuntimeException, "One step takes ", workgroups, " workgroups, but the GPU runs at most ", limit,
         " along each axis. Try a smaller batch.");
  }
  const int64_t lines = divideRoundingUp(workgroups, limit * layers);
  return {divideRoundingUp(workgroups, lines * layers), lines, layers};
}

}  // namespace

plan::Location Target::scratch(uint64_t size) {
  if (size > limits.bufferSize) {
    fail(ErrorCode::RuntimeException, "One step needs a buffer of ", size, " bytes, but the GPU's hold at most ",
         limits.bufferSize, ". Try a smaller batch.");
  }
  translation.scratchSize = std::max(translation.scratchSize, size);
  return {kScratch};
}

void Target::add(const Shader& shader, int64_t workgroups) {
  const auto [known, isNew] = sourceNumbers.emplace(shader.source(), translation.sources.size());
  if (isNew) translation.sources.push_back(withLibrary(known->first));
  translation.dispatches.push_back({known->second, gridOf(workgroups, limits.workgroupsPerAxis), shader.buffers(),
                                    shader.parameters(workgroups), shader.writesStatus, step});
}

std::optional<Translation> translate(const plan::Plan& plan, const Limits& limits, Placer placer) {
  Target target{limits, placer};
  while (target.step < plan.steps.size()) {
    size_t count = addRowSteps(target, std::span(plan.steps).subspan(target.step));
    if (count == 0) {
      std::visit([&](const auto& kernel) { addKernel(target, kernel); }, plan.steps[target.step].kernel);
      count = 1;
    }
    target.step += count;
  }
  const auto fits = [&](const Dispatch& dispatch) { return dispatch.buffers.size() <= limits.storageBuffers; };
  if (!std::ranges::all_of(target.translation.dispatches, fits)) return std::nullopt;
  return std::move(target.translation);
}

}  // namespace gradlet::wgsl
