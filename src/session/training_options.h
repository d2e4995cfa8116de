// How to train a plain model: the options of fromModel, checked, with their defaults filled in.
#pragma once

#include "lower/lowering.h"
#include "session/option_tree.h"
#include "session/schedule.h"
#include "surgery/head.h"
#include "train/losses.h"
#include "train/optimizers.h"

namespace gradlet {

/// An exact name, or a regular expression. The engine has no regex library, so the host lists its matches.
struct NamePattern {
  std::string source;
  bool isExact = true;
  std::vector<std::string> matches;
};

using NamePatterns = std::vector<NamePattern>;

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

struct ParameterGroup {
  NamePatterns match;
  std::optional<double> learningRate;
  std::optional<double> weightDecay;
};

struct OptimizerOptions {
  bool isSgd = false;
  double learningRate = 0.001;
  train::AdamOptions adam;
  train::SgdOptions sgd;
  std::optional<double> clipNorm;
  std::vector<ParameterGroup> groups;

  size_t momentCount() const {
    if (!isSgd) return 2;
    return sgd.momentum != 0 ? 1 : 0;
  }
};

struct HeadOptions {
  std::string from;  // empty to replace the last linear layer
  int64_t outputs = 0;
  surgery::Pool pool = surgery::Pool::None;
};

struct LoraOptions {
  int64_t rank = 0;
  double alpha = 0;
  std::optional<NamePatterns> targets;
};

struct TrainingOptions {
  std::vector<LossOptions> losses;
  std::optional<NamePatterns> trainable;
  NamePatterns frozen;
  OptimizerOptions optimizer;
  Schedule schedule;
  std::vector<std::string> outputs;
  std::optional<HeadOptions> head;
  std::optional<LoraOptions> lora;
  lower::BatchNormMode batchNorm = lower::BatchNormMode::AsInGraph;
  std::optional<int64_t> seed;
};

TrainingOptions parseTrainingOptions(const OptionTree& tree);

/// Those of `names` that `pattern` matches. Fails with the nearest names if there are none; `option` and
/// `kind` (such as "initializer") word that error.
std::vector<std::string> requireMatches(const NamePattern& pattern, std::span<const std::string> names,
                                        std::string_view option, std::string_view kind);
/// The same for the exact name of a value of the model.
void requireValue(const onnx::Model& model, const std::string& name, std::string_view option);

}  // namespace gradlet
