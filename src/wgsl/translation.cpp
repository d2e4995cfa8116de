#include "wgsl/translation.h"

#include <algorithm>

#include "wgsl/kernels.h"

namespace gradlet::wgsl {

std::optional<Translation> translate(const plan::Plan& plan, Setting& setting, Placer placer) {
  Target target(setting, placer);
  for (size_t index = 0, count = 0; index < plan.steps.size(); index += std::max<size_t>(count, 1)) {
    // If the step before was fused with its neighbours, this one is not beside all of them.
    target.beginStep(index, plan.steps[index].isBesideLast && count == 0);
    count = addRowSteps(target, std::span(plan.steps).subspan(index));
    if (count == 0) std::visit([&](const auto& kernel) { addKernel(target, kernel); }, plan.steps[index].kernel);
  }
  Translation translation = target.finish();
  const auto fits = [&](const Dispatch& dispatch) { return dispatch.buffers.size() <= setting.device.storageBuffers; };
  if (!std::ranges::all_of(translation.dispatches, fits)) return std::nullopt;
  return translation;
}

}  // namespace gradlet::wgsl
