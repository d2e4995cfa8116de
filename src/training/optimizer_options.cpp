#include "training/optimizer_options.h"

namespace gradlet {
namespace {

std::optional<double> nonNegative(const Option& option) {
  return option.exists() ? std::optional(option.number(0, 0)) : std::nullopt;
}

void parseAdam(const Option& option, train::AdamOptions& adam) {
  adam.weightDecay = option["weightDecay"].number(adam.variant == train::AdamVariant::AdamW ? 0.01 : 0, 0);
  adam.epsilon = option["epsilon"].number(adam.epsilon, 0);
  if (!option["betas"].exists()) return;
  const std::vector<Option> betas = option["betas"].items();
  if (betas.size() != 2) option["betas"].reject("a list of two numbers");
  for (const Option& beta : betas) {
    if (beta.number(1, 0, 1) == 1) beta.reject("below 1");
  }
  adam.beta1 = betas[0].number(0);
  adam.beta2 = betas[1].number(0);
}

}  // namespace

OptimizerOptions parseOptimizer(const Option& option) {
  enum Type : uint8_t { kAdamW, kAdam, kSgd };
  const Option typeOption = option.isText() ? option : option["type"];
  const Type type = typeOption.exists() ? static_cast<Type>(typeOption.choice({"adamw", "adam", "sgd"})) : kAdamW;
  OptimizerOptions optimizer{
      .isSgd = type == kSgd, .isSparse = option["sparse"].flag(false), .clipNorm = nonNegative(option["clipNorm"])};
  optimizer.learningRate = option["learningRate"].number(optimizer.learningRate, 0);

  std::vector<std::string> members{"type", "learningRate", "weightDecay", "clipNorm", "groups", "sparse"};
  if (type == kSgd) {
    members.insert(members.end(), {"momentum", "nesterov"});
    optimizer.sgd = {.momentum = option["momentum"].number(0, 0),
                     .weightDecay = option["weightDecay"].number(0, 0),
                     .nesterov = option["nesterov"].flag(false)};
    if (optimizer.sgd.nesterov && optimizer.sgd.momentum == 0) option["momentum"].reject("above 0 for nesterov");
  } else {
    members.insert(members.end(), {"betas", "epsilon"});
    optimizer.adam.variant = type == kAdam ? train::AdamVariant::Adam : train::AdamVariant::AdamW;
    parseAdam(option, optimizer.adam);
  }
  if (!option.isText()) option.allowOnly(members);

  for (const Option& group : option["groups"].items()) {
    group.allowOnly({"match", "learningRate", "weightDecay"});
    if (!group["match"].exists()) group["match"].reject("names or regular expressions");
    optimizer.groups.push_back(
        {parsePatterns(group["match"]), nonNegative(group["learningRate"]), nonNegative(group["weightDecay"])});
  }
  return optimizer;
}

}  // namespace gradlet
