// The options of a fit, checked, with their defaults filled in.
#pragma once

#include "training/batching.h"
#include "training/training_session.h"

namespace gradlet {

struct FitOptions {
  struct EarlyStopping {
    int64_t patience = 0;
    double minDelta = 0;
  };

  struct Saving {
    int64_t everySteps = 0;
    double everySeconds = 0;
  };

  /// gradlet.h lists the options, under GradletCreateFit.
  FitOptions(const Option& root, const TrainingSession& session);

  int64_t epochs;
  int64_t accumulate;
  bool shuffles;
  bool reportsSteps;
  bool keepsLosses;
  Batching data;
  std::optional<Batching> validation;
  std::optional<EarlyStopping> earlyStopping;
  std::optional<Saving> saving;
};

}  // namespace gradlet
