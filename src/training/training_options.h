// How to train a plain model: the options of fromModel, checked, with their defaults filled in.
#pragma once

#include "lower/lowering.h"
#include "model/adaptation_options.h"
#include "model/parameter_selection.h"
#include "training/loss_options.h"
#include "training/optimizer_options.h"
#include "training/schedule.h"

namespace gradlet {

struct TrainingOptions {
  std::vector<LossOptions> losses;
  SelectionOptions selection;
  OptimizerOptions optimizer;
  Schedule schedule;
  std::vector<std::string> outputs;
  std::vector<std::string> inputGradients;
  AdaptationOptions adaptation;
  lower::BatchNormMode batchNorm = lower::BatchNormMode::AsInGraph;
  std::optional<int64_t> seed;
};

TrainingOptions parseTrainingOptions(const OptionTree& tree);

}  // namespace gradlet
