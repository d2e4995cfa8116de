// The option 'loss'.
#pragma once

#include "base/option_tree.h"
#include "format/model.h"
#include "train/losses.h"

namespace gradlet {

/// Those before Output have a target.
enum class LossType : uint8_t {
  CrossEntropy,
  CausalLanguageModel,
  Mse,
  L1,
  Huber,
  BceWithLogits,
  Output,
  Contrastive,
  Model
};

/// The feed that the option 'weighted' adds.
constexpr std::string_view kWeightsFeed = "weights";
constexpr char kRuleForWeights[] = "The 'weights' must be finite and not negative";

struct LossOptions {
  LossType type = LossType::Output;
  std::string output;  // empty for the default
  std::string target;  // empty if the loss needs none
  double scale = 1;
  bool isWeighted = false;
  double huberDelta = 1;
  double temperature = 1;
  train::ClassOptions classes;
  bool isClassAxisGiven = false;
  Tensor classWeights;
  std::shared_ptr<const onnx::Model> model;

  bool hasClasses() const { return type == LossType::CrossEntropy || type == LossType::CausalLanguageModel; }
};

LossOptions parseLoss(const Option& option);

}  // namespace gradlet
