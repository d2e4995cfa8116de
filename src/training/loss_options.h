// The option 'loss'.
#pragma once

#include "base/option_tree.h"
#include "train/losses.h"

namespace gradlet {

enum class LossType : uint8_t { CrossEntropy, CausalLanguageModel, Mse, L1, Huber, BceWithLogits, Output };

struct LossOptions {
  LossType type = LossType::Output;
  std::string output;  // empty for the model's first
  std::string target;  // empty if the loss needs none
  double scale = 1;
  double huberDelta = 1;
  train::ClassOptions classes;
  Tensor classWeights;

  bool hasClasses() const { return type == LossType::CrossEntropy || type == LossType::CausalLanguageModel; }
};

LossOptions parseLoss(const Option& option);

}  // namespace gradlet
