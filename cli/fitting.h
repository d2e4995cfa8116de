// The loop over a data set. It makes the same calls as the JavaScript package's `fit`, so each can resume the other.
#pragma once

#include <functional>

#include "dataset.h"
#include "position.h"

namespace gradlet::cli {

struct BatchedData {
  Dataset data;
  Batching batching;
};

struct Fitting {
  TrainingSession& session;
  const BatchedData& training;
  const std::optional<BatchedData>& validation;
  size_t accumulate;
  bool shuffles;
  Position position;

  uint64_t stepsPerEpoch() const { return (training.batching.count + accumulate - 1) / accumulate; }

  /// Makes the steps that are left of the current epoch. It throws Interrupted only between steps.
  void trainEpoch(const std::function<void()>& afterStep);
  /// Scores the validation data, and moves on to the next epoch.
  void endEpoch();
};

}  // namespace gradlet::cli
