#include "training/loss_options.h"

namespace gradlet {
namespace {

void parseClassOptions(const Option& option, LossOptions& loss) {
  loss.classes = {.classAxis = option["classAxis"].integer(1),
                  .ignoreIndex = option["ignoreIndex"].integer(-100),
                  .labelSmoothing = option["labelSmoothing"].number(0, 0, 1)};
  loss.isClassAxisGiven = option["classAxis"].exists();
  if (!option["weight"].exists()) return;
  const std::vector<Option> weights = option["weight"].items();
  loss.classWeights = Tensor(DType::Float32, {std::ssize(weights)});
  for (int64_t i = 0; i < std::ssize(weights); ++i) loss.classWeights.setNumber(i, weights[i].number(0, 0));
}

}  // namespace

LossOptions parseLoss(const Option& option) {
  const Option type = option.isText() ? option : option["type"];
  LossOptions loss{.type =
                       static_cast<LossType>(type.choice({"crossEntropy", "causalLanguageModel", "mse", "l1", "huber",
                                                          "bceWithLogits", "output", "contrastive", "model"}))};
  std::vector<std::string> members{"type", loss.type == LossType::Model ? "model" : "output", "scale"};
  if (loss.type == LossType::Model) {
    loss.model = std::static_pointer_cast<const onnx::Model>(option["model"].attachment());
    if (!loss.model) option["model"].reject("the model that computes the loss");
  } else if (loss.type != LossType::Output) {
    members.emplace_back("weighted");
  }
  if (loss.type == LossType::Contrastive) members.emplace_back("temperature");
  if (loss.type < LossType::Output) {
    members.emplace_back("target");
    loss.target = option["target"].text(loss.hasClasses() ? "labels" : "target");
  }
  if (loss.type == LossType::CrossEntropy) members.emplace_back("classAxis");
  if (loss.hasClasses()) {
    members.insert(members.end(), {"ignoreIndex", "labelSmoothing", "weight"});
    parseClassOptions(option, loss);
  }
  if (loss.type == LossType::Huber) members.emplace_back("delta");
  if (!option.isText()) option.allowOnly(members);
  loss.output = option["output"].text("");
  loss.scale = option["scale"].number(1);
  loss.huberDelta = option["delta"].number(1, 0);
  loss.isWeighted = option["weighted"].flag(false);
  loss.temperature = option["temperature"].number(0.05);
  if (loss.temperature <= 0) option["temperature"].reject("a number above 0");
  return loss;
}

}  // namespace gradlet
