// How the learning rate changes over the optimizer's steps.
#pragma once

#include "base/option_tree.h"

namespace gradlet {

struct Schedule {
  /// Checkpoints store these numbers.
  enum class Type : uint8_t { Constant = 0, Linear = 1, Cosine = 2 };

  Type type = Type::Constant;
  int64_t warmupSteps = 0;
  int64_t totalSteps = 0;

  /// An option that does not exist is the constant schedule.
  static Schedule parse(const Option& option);

  /// Rises from 0 to 1 over the warm-up, and falls back to 0 at `totalSteps`.
  double factorAfter(int64_t completedSteps) const;
  bool hasEndedAfter(double completedSteps) const { return type != Type::Constant && completedSteps >= totalSteps; }
};

}  // namespace gradlet
