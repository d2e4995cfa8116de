#include "training/training_options.h"

namespace gradlet {

TrainingOptions parseTrainingOptions(const OptionTree& tree) {
  const Option root(tree);
  root.allowOnly({"loss", "trainable", "frozen", "optimizer", "schedule", "outputs", "head", "lora", "batchNorm",
                  "keepBatchSize", "seed", "inputGradients", "optimizer.learningRate", "optimizer.weightDecay",
                  "optimizer.momentum", "optimizer.clipNorm"});
  TrainingOptions options{.selection = {.frozen = parsePatterns(root["frozen"])},
                          .optimizer = parseOptimizer(root["optimizer"]),
                          .schedule = Schedule::parse(root["schedule"]),
                          .adaptation = parseAdaptation(root)};
  for (const Option& loss : root["loss"].items()) options.losses.push_back(parseLoss(loss));
  if (options.losses.empty()) root["loss"].reject("a loss such as 'crossEntropy' or 'mse'");
  if (root["trainable"].exists()) options.selection.trainable = parsePatterns(root["trainable"]);
  for (const Option& output : root["outputs"].items()) options.outputs.push_back(output.text());
  for (const Option& input : root["inputGradients"].items()) options.inputGradients.push_back(input.text());
  options.selection.mayTrainNothing = !options.inputGradients.empty();
  if (root["batchNorm"].exists()) {
    options.batchNorm = root["batchNorm"].choice({"frozen", "update"}) == 0 ? lower::BatchNormMode::Frozen
                                                                            : lower::BatchNormMode::Update;
  }
  if (root["seed"].exists()) options.seed = root["seed"].integer(0);
  options.adaptation.seed = options.seed;
  options.adaptation.keptValues = options.outputs;
  for (const LossOptions& loss : options.losses) {
    if (loss.model) options.adaptation.mayRunInTurn = false;
    for (const std::string& name : loss.model ? onnx::namesOf(loss.model->inputs) : std::vector{loss.output})
      options.adaptation.keptValues.push_back(name);
  }
  return options;
}

}  // namespace gradlet
