// The operators of ONNX Runtime's training graphs that update their inputs in place.
#include "lower/families.h"
#include "train/optimizers.h"

namespace gradlet::lower {
namespace {

using namespace ir;

Value scalarInput(const NodeContext& node, size_t index) {
  return node.hasInput(index) ? reshape(node.input(index), {}) : Value();
}

void setUpdatedFlag(const NodeContext& node, Value enabled) {
  node.setOutput(reshape(enabled ? enabled : node.builder().scalar(DType::Bool, 1), {1}));
}

void InPlaceAccumulatorV2(const NodeContext& node) {
  const Value buffer = node.input(0);
  const Value gradient = reshape(node.input(1), buffer.shape());
  const Value overwrites = scalarInput(node, 2);
  const Value updated = overwrites ? select(overwrites, gradient, buffer + gradient) : buffer + gradient;
  node.builder().assign(buffer, updated);
  setUpdatedFlag(node, {});
  node.setOutput(1, updated);
}

void InplaceClipGradNorm(const NodeContext& node) {
  node.setSequenceOutput(0, train::clipGradients(node.sequenceInput(0), node.number("max_norm", 1)));
}

/// The inputs from `first` on are sequences of weights, gradients and `momentCount` moments, then a switch.
void updateEach(const NodeContext& node, size_t first, size_t momentCount,
                FunctionRef<train::Trainee(const train::Trainee&, Value)> update) {
  const Values& weights = node.sequenceInput(first);
  for (size_t i = 1; i < 2 + momentCount; ++i) {
    require(node.sequenceInput(first + i).size() == weights.size(), "its sequences differ in length");
  }
  const Value enabled = scalarInput(node, first + 2 + momentCount);
  std::vector<Values> results(1 + momentCount);
  for (size_t i = 0; i < weights.size(); ++i) {
    train::Trainee old{weights[i], {}};
    for (size_t moment = 0; moment < momentCount; ++moment)
      old.moments.push_back(node.sequenceInput(first + 2 + moment)[i]);
    const train::Trainee updated = assignTrainee(old, update(old, node.sequenceInput(first + 1)[i]), enabled);
    results[0].push_back(updated.weight);
    for (size_t moment = 0; moment < momentCount; ++moment) results[1 + moment].push_back(updated.moments[moment]);
  }
  setUpdatedFlag(node, enabled);
  for (size_t i = 0; i < results.size(); ++i) node.setSequenceOutput(1 + i, std::move(results[i]));
}

void AdamWOptimizer(const NodeContext& node) {
  const int64_t mode = node.integer("adam_mode", 0);
  const train::AdamOptions options{.variant = mode == 0 ? train::AdamVariant::AdamW : train::AdamVariant::HuggingFace,
                                   .beta1 = node.number("alpha", 0.9F),
                                   .beta2 = node.number("beta", 0.999F),
                                   .epsilon = node.number("epsilon", 1e-8),
                                   .weightDecay = node.number("weight_decay", 0.01),
                                   .correctBias = node.flag("correct_bias", true)};
  require(mode == 1 || (mode == 0 && options.correctBias), "adam_mode must be 1, or 0 with correct_bias");
  require(options.beta1 >= 0 && options.beta1 < 1 && options.beta2 >= 0 && options.beta2 < 1,
          "alpha and beta must be at least 0 and below 1");
  updateEach(node, 2, 2, [&](const train::Trainee& old, Value gradient) {
    return adamUpdate(old, gradient, reshape(node.input(0), {}), reshape(node.input(1), {}), options);
  });
}

void SGDOptimizerV2(const NodeContext& node) {
  updateEach(node, 1, 0, [&](const train::Trainee& old, Value gradient) {
    return sgdUpdate(old, gradient, reshape(node.input(0), {}), {});
  });
}

}  // namespace

Operators optimizerOperators() {
  static constexpr Operator kOperators[] = {
      {"AdamWOptimizer", AdamWOptimizer,
       "(lr) (step) (weights) (gradients) (momentums_1) (momentums_2) (update_signal) -> updated_flag updated_weights "
       "updated_momentums_1 updated_momentums_2",
       "adam_mode=0|1 alpha beta correct_bias epsilon weight_decay"},
      {"InPlaceAccumulatorV2", InPlaceAccumulatorV2,
       "(accumulation_buffer) (value) (overwrite_flag) -> updated_flag accumulation_buffer_out"},
      {"InplaceClipGradNorm", InplaceClipGradNorm, "(gradients)", "max_norm norm_type=fro"},
      {"SGDOptimizerV2", SGDOptimizerV2,
       "(lr) (weights) (gradients) (update_signal) -> update_completed updated_weights"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
