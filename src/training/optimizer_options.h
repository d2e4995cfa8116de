// The option 'optimizer'.
#pragma once

#include "model/name_pattern.h"
#include "train/optimizers.h"

namespace gradlet {

struct ParameterGroup {
  NamePatterns match;
  std::optional<double> learningRate;
  std::optional<double> weightDecay;
};

struct OptimizerOptions {
  bool isSgd = false;
  /// Of a table, only the rows that have a gradient change, and only their moments.
  bool isSparse = false;
  double learningRate = 0.001;
  train::AdamOptions adam;
  train::SgdOptions sgd;
  std::optional<double> clipNorm;
  std::vector<ParameterGroup> groups;

  /// As checkpoints record it.
  std::string_view kind() const {
    if (isSgd) return sgd.momentum != 0 ? "sgd with momentum" : "sgd";
    return adam.variant == train::AdamVariant::Adam ? "adam" : "adamw";
  }

  size_t momentCount() const {
    if (!isSgd) return 2;
    return sgd.momentum != 0 ? 1 : 0;
  }
};

OptimizerOptions parseOptimizer(const Option& option);

}  // namespace gradlet
