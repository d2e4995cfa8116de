// The flags that stand for options of fromModel. The engine checks their values and holds their defaults.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gradlet::cli {

struct OptionFlag {
  enum class Kind : uint8_t { Text, Number, Switch, Numbers, Patterns };

  std::string_view name;
  std::string_view key;
  Kind kind;
  // The rest is for --help.
  std::string_view group;
  std::string_view placeholder;
  std::string_view help;
};

constexpr std::string_view kLossGroup = "Loss";
constexpr std::string_view kAdaptationGroup = "New head and adapters";

// clang-format off
constexpr auto kOptionFlags = [] {
  using enum OptionFlag::Kind;
  constexpr std::string_view kWeights = "What trains";
  constexpr std::string_view kOptimizer = "Optimizer";
  return std::to_array<OptionFlag>({
    {"--loss", "loss.type", Text, kLossGroup, "TYPE",
     "crossEntropy or causalLanguageModel, which read 'labels'; mse, l1, huber or bceWithLogits, which read 'target'; "
     "contrastive, for rows in pairs; or output, if the model computes its own"},
    {"--loss-model", "loss.model", Text, kLossGroup, "FILE", "An .onnx file that computes the loss, in place of --loss"},
    {"--loss-output", "loss.output", Text, kLossGroup, "NAME", "The value that the loss reads (the first output)"},
    {"--class-axis", "loss.classAxis", Number, kLossGroup, "N", "For crossEntropy (1)"},
    {"--ignore-index", "loss.ignoreIndex", Number, kLossGroup, "N", "The label that does not count (-100)"},
    {"--label-smoothing", "loss.labelSmoothing", Number, kLossGroup, "X", "From 0 to 1 (0)"},
    {"--class-weights", "loss.weight", Numbers, kLossGroup, "X,X,...", "One for each class"},
    {"--huber-delta", "loss.delta", Number, kLossGroup, "X", "For huber (1)"},
    {"--temperature", "loss.temperature", Number, kLossGroup, "X", "For contrastive (0.05)"},
    {"--weighted", "loss.weighted", Switch, kLossGroup, "", "Weigh each example by the array 'weights'"},

    {"--trainable", "trainable", Patterns, kWeights, "PATTERN",
     "Train only this: a weight's name, or else a regular expression. Repeat it for more"},
    {"--frozen", "frozen", Patterns, kWeights, "PATTERN", "Do not train this. Repeat it for more"},
    {"--batch-norm", "batchNorm", Text, kWeights, "MODE", "frozen or update (as the graph says)"},

    {"--head-outputs", "head.outputs", Number, kAdaptationGroup, "N", "Add a linear layer with this many outputs"},
    {"--head-from", "head.from", Text, kAdaptationGroup, "NAME",
     "The value that it reads (the input of the last linear layer, which it replaces)"},
    {"--head-pool", "head.pool", Text, kAdaptationGroup, "MODE", "mean or first, over the tokens"},
    {"--lora-rank", "lora.rank", Number, kAdaptationGroup, "N", "Add low-rank adapters"},
    {"--lora-alpha", "lora.alpha", Number, kAdaptationGroup, "X", "They are scaled by alpha / rank (the rank)"},
    {"--lora-targets", "lora.targets", Patterns, kAdaptationGroup, "PATTERN",
     "The layers that get them (all). Repeat it for more"},

    {"--optimizer", "optimizer.type", Text, kOptimizer, "TYPE", "adamw, adam or sgd (adamw)"},
    {"--learning-rate", "optimizer.learningRate", Number, kOptimizer, "X", "The rate that a schedule scales (0.001)"},
    {"--weight-decay", "optimizer.weightDecay", Number, kOptimizer, "X", "As in PyTorch (0.01 for adamw, or else 0)"},
    {"--betas", "optimizer.betas", Numbers, kOptimizer, "X,X", "For adamw and adam (0.9,0.999)"},
    {"--epsilon", "optimizer.epsilon", Number, kOptimizer, "X", "For adamw and adam (1e-8)"},
    {"--momentum", "optimizer.momentum", Number, kOptimizer, "X", "For sgd (0)"},
    {"--nesterov", "optimizer.nesterov", Switch, kOptimizer, "", "For sgd with momentum"},
    {"--clip-norm", "optimizer.clipNorm", Number, kOptimizer, "X", "The largest norm of all gradients together"},
    {"--schedule", "schedule.type", Text, kOptimizer, "TYPE", "linear or cosine, down to 0 (a constant rate)"},
    {"--warmup-steps", "schedule.warmupSteps", Number, kOptimizer, "N", "Steps in which the rate rises from 0 (0)"},
    {"--total-steps", "schedule.totalSteps", Number, kOptimizer, "N", "Where the schedule ends (with the last epoch)"},
    {"--seed", "seed", Number, kOptimizer, "N", "Makes new weights, dropout and shuffling repeat (from the clock)"},
  });
}();
// clang-format on

}  // namespace gradlet::cli
