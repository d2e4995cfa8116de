// The third pass: gives memory to every value that outlives its step.
#pragma once

#include "compile/fusion.h"
#include "compile/options.h"

namespace gradlet::compile {

struct Placement {
  /// By task. Empty for a value that lives only inside its step.
  std::vector<std::optional<plan::Location>> locations;
  /// Results that could not be computed straight into their slots, and are copied there at the end.
  std::vector<Result> deferred;
  std::vector<Tensor> constants;
  uint64_t arenaSize = 0;
  uint64_t liveSize = 0;
};

Placement place(const TaskList& list, const Schedule& schedule, int32_t slotCount, const Options& options);

}  // namespace gradlet::compile
