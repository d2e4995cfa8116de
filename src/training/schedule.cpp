#include "training/schedule.h"

#include <algorithm>
#include <numbers>

namespace gradlet {

Schedule Schedule::parse(const Option& option) {
  if (!option.exists()) return {};
  option.allowOnly({"type", "warmupSteps", "totalSteps"});
  const Schedule schedule{.type = option["type"].choice({"linear", "cosine"}) == 0 ? Type::Linear : Type::Cosine,
                          .warmupSteps = option["warmupSteps"].integer(0, 0),
                          .totalSteps = option["totalSteps"].integer(0, 0)};
  if (schedule.totalSteps < std::max<int64_t>(schedule.warmupSteps, 1))
    option["totalSteps"].reject("at least 1 and at least warmupSteps");
  return schedule;
}

double Schedule::factorAfter(int64_t completedSteps) const {
  if (type == Type::Constant) return 1;
  if (completedSteps < warmupSteps) return static_cast<double>(completedSteps) / static_cast<double>(warmupSteps);
  if (completedSteps >= totalSteps) return 0;
  const double progress =
      static_cast<double>(completedSteps - warmupSteps) / static_cast<double>(totalSteps - warmupSteps);
  return type == Type::Linear ? 1 - progress : (1 + std::cos(std::numbers::pi * progress)) / 2;
}

}  // namespace gradlet
