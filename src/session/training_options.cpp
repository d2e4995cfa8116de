#include "session/training_options.h"

#include "base/error.h"
#include "format/node_order.h"

namespace gradlet {
namespace {

NamePatterns parsePatterns(const Option& list) {
  NamePatterns patterns;
  for (const Option& item : list.items()) {
    if (item.isText()) {
      patterns.push_back({item.text(), true, {item.text()}});
      continue;
    }
    if (!item["pattern"].isText()) item.reject("a name or a regular expression");
    NamePattern& pattern = patterns.emplace_back(NamePattern{item["pattern"].text(), false, {}});
    for (const Option& match : item["matches"].items()) pattern.matches.push_back(match.text());
  }
  return patterns;
}

std::optional<double> nonNegative(const Option& option) {
  return option.exists() ? std::optional(option.number(0, 0)) : std::nullopt;
}

void parseClassOptions(const Option& option, LossOptions& loss) {
  loss.classes = {.classAxis = option["classAxis"].integer(1),
                  .ignoreIndex = option["ignoreIndex"].integer(-100),
                  .labelSmoothing = option["labelSmoothing"].number(0, 0, 1)};
  if (!option["weight"].exists()) return;
  const std::vector<Option> weights = option["weight"].items();
  loss.classWeights = Tensor(DType::Float32, {std::ssize(weights)});
  for (int64_t i = 0; i < std::ssize(weights); ++i) loss.classWeights.setNumber(i, weights[i].number(0, 0));
}

LossOptions parseLoss(const Option& option) {
  const Option type = option.isText() ? option : option["type"];
  LossOptions loss{.type = static_cast<LossType>(type.choice(
                       {"crossEntropy", "causalLanguageModel", "mse", "l1", "huber", "bceWithLogits", "output"}))};
  std::vector<std::string> members{"type", "output", "scale"};
  if (loss.type != LossType::Output) {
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
  return loss;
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

OptimizerOptions parseOptimizer(const Option& option) {
  enum Type : uint8_t { kAdamW, kAdam, kSgd };
  const Option typeOption = option.isText() ? option : option["type"];
  const Type type = typeOption.exists() ? static_cast<Type>(typeOption.choice({"adamw", "adam", "sgd"})) : kAdamW;
  OptimizerOptions optimizer{.isSgd = type == kSgd, .clipNorm = nonNegative(option["clipNorm"])};
  optimizer.learningRate = option["learningRate"].number(optimizer.learningRate, 0);

  std::vector<std::string> members{"type", "learningRate", "weightDecay", "clipNorm", "groups"};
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

int64_t positiveCount(const Option& option) {
  if (!option.exists()) option.reject("a whole number above 0");
  return option.integer(0, 1, 1 << 24);
}

HeadOptions parseHead(const Option& option) {
  option.allowOnly({"from", "outputs", "pool"});
  const size_t pool = option["pool"].exists() ? 1 + option["pool"].choice({"mean", "first"}) : 0;
  return {option["from"].text(""), positiveCount(option["outputs"]), static_cast<surgery::Pool>(pool)};
}

LoraOptions parseLora(const Option& option) {
  option.allowOnly({"rank", "alpha", "targets"});
  LoraOptions lora{.rank = positiveCount(option["rank"])};
  lora.alpha = option["alpha"].number(static_cast<double>(lora.rank), 0);
  if (option["targets"].exists()) lora.targets = parsePatterns(option["targets"]);
  return lora;
}

}  // namespace

std::vector<std::string> requireMatches(const NamePattern& pattern, std::span<const std::string> names,
                                        std::string_view option, std::string_view kind) {
  const onnx::NameSet known(names.begin(), names.end());
  std::vector<std::string> matches = pattern.matches;
  std::erase_if(matches, [&](const std::string& name) { return !known.contains(name); });
  if (matches.empty()) {
    fail(ErrorCode::InvalidArgument, "'", pattern.source, "' in the option '", option, "' matches no ", kind,
         ". The nearest names are ", quotedList(nearestNames(pattern.source, names)), ".");
  }
  return matches;
}

void requireValue(const onnx::Model& model, const std::string& name, std::string_view option) {
  std::vector<std::string> names = onnx::namesOf(model.inputs);
  for (const onnx::Node& node : model.nodes) names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  requireMatches({name, true, {name}}, names, option, "value of the model");
}

TrainingOptions parseTrainingOptions(const OptionTree& tree) {
  const Option root(tree);
  root.allowOnly(
      {"loss", "trainable", "frozen", "optimizer", "schedule", "outputs", "head", "lora", "batchNorm", "seed"});
  TrainingOptions options{.frozen = parsePatterns(root["frozen"]),
                          .optimizer = parseOptimizer(root["optimizer"]),
                          .schedule = Schedule::parse(root["schedule"])};
  for (const Option& loss : root["loss"].items()) options.losses.push_back(parseLoss(loss));
  if (options.losses.empty()) root["loss"].reject("a loss such as 'crossEntropy' or 'mse'");
  if (root["trainable"].exists()) options.trainable = parsePatterns(root["trainable"]);
  for (const Option& output : root["outputs"].items()) options.outputs.push_back(output.text());
  if (root["head"].exists()) options.head = parseHead(root["head"]);
  if (root["lora"].exists()) options.lora = parseLora(root["lora"]);
  if (root["batchNorm"].exists()) {
    options.batchNorm = root["batchNorm"].choice({"frozen", "update"}) == 0 ? lower::BatchNormMode::Frozen
                                                                            : lower::BatchNormMode::Update;
  }
  if (root["seed"].exists()) options.seed = root["seed"].integer(0);
  return options;
}

}  // namespace gradlet
