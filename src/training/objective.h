// A plain model with its losses, as the train and eval steps see it.
#pragma once

#include "training/recipe.h"

namespace gradlet {

class Objective {
 public:
  Objective(const AdaptedModel& adapted, const TrainingOptions& options, const SessionOptions& sessionOptions);

  const onnx::Model& model() const { return *model_; }
  /// The model's, then those of the losses, then the optional ones.
  const std::vector<onnx::ValueInfo>& inputs() const { return inputs_; }
  size_t optionalInputCount() const { return optionalInputCount_; }
  /// The values of the model that the losses read, and those with the further outputs.
  const std::vector<std::string>& lossInputs() const { return lossInputs_; }
  const std::vector<std::string>& targets() const { return targets_; }

  /// The positions of the inputs whose gradients a train step returns.
  const std::vector<size_t>& differentiatedInputs() const { return differentiatedInputs_; }

  std::vector<std::string> outputNames() const;
  /// Those, and then the gradients of the inputs.
  std::vector<std::string> trainOutputNames() const;
  /// The value that generating takes for the logits.
  std::string logitsName() const;
  /// The model's outputs, without a loss that it computes itself: that would need labels.
  std::vector<std::string> predictionNames() const;

  /// `isPart` says that the batch is one of several. Only then are a graph's own terms and the accuracy worked out.
  LoweredLoss build(lower::Lowering& lowering, Scope& scope, const TrainingState& state, bool isPart) const;

  /// See Recipe::describeLossFeeds.
  std::vector<onnx::ValueInfo> describeLossFeeds(std::span<const std::optional<Shape>> knownShapes) const;

 private:
  const LossOptions* firstClassLoss() const;
  size_t feedIndex(const std::string& name) const;

  std::shared_ptr<const onnx::Model> model_;
  std::vector<LossOptions> losses_;
  std::vector<std::string> extraOutputs_;
  std::vector<std::string> lossInputs_;
  std::vector<std::string> targets_;
  std::vector<onnx::ValueInfo> inputs_;
  size_t optionalInputCount_ = 0;
  std::vector<size_t> differentiatedInputs_;
  /// A loss that the model computes was written for a batch of one.
  bool hasLossForEachRow_;
};

}  // namespace gradlet
