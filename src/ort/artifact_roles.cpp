#include "ort/artifact_roles.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "format/node_order.h"

namespace gradlet {
namespace {

using onnx::NameSet;

constexpr std::string_view kBufferSuffix = "_grad.accumulation.buffer";

/// The name without its gradient suffix; empty if it has none.
std::string_view ownerOfGradient(std::string_view name) {
  for (const std::string_view suffix :
       {kBufferSuffix, std::string_view("_grad.accumulation.out"), std::string_view("_grad")}) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return {};
}

bool isOptimizerNode(const onnx::Node& node) {
  return node.opType == "AdamWOptimizer" || node.opType == "SGDOptimizerV2";
}

enum class GraphKind : uint8_t { Training, Forward, Optimizer };

void requireKind(const onnx::Model& model, GraphKind expected, std::string_view slot) {
  static constexpr std::array<std::string_view, 3> kNames{"a training graph", "an eval or inference graph",
                                                          "an optimizer graph"};
  GraphKind kind = GraphKind::Forward;
  if (std::ranges::count(model.inputs, kResetFlag, &onnx::ValueInfo::name) > 0) kind = GraphKind::Training;
  if (std::ranges::any_of(model.nodes, isOptimizerNode)) kind = GraphKind::Optimizer;
  const bool wantsPlainModel = expected == GraphKind::Training && kind == GraphKind::Forward;
  require(kind == expected, "The file given as the ", slot, " is ", kNames[static_cast<size_t>(kind)], ", not ",
          kNames[static_cast<size_t>(expected)], ".", wantsPlainModel ? " To train a plain model, use fromModel." : "");
}

std::optional<Shape> fixedShapeOf(const onnx::ValueInfo& input) {
  if (!input.shape) return std::nullopt;
  Shape shape;
  for (const onnx::Dimension& dimension : *input.shape) {
    if (dimension.size < 0) return std::nullopt;
    shape.push_back(dimension.size);
  }
  return shape;
}

void requireFit(const Parameter& parameter, const onnx::ValueInfo& input, std::string_view graph) {
  const Tensor& value = parameter.value;
  const Shape declared = fixedShapeOf(input).value_or(value.shape());
  require(input.type == value.type() && declared == value.shape(), "The checkpoint was made for another model: its '",
          input.name, "' is ", value.type(), value.shape(), ", but the ", graph, " needs ", input.type, declared, ".");
}

template <class Stored>
auto indexByName(Stored& checkpoint) {
  std::unordered_map<std::string_view, decltype(checkpoint.parameters.data())> index;
  for (auto& parameter : checkpoint.parameters) index[parameter.name] = &parameter;
  return index;
}

/// Names like "onnx::sub_output::12", which the generator gives to the values of a loss.
bool isGeneratedName(std::string_view name) { return name.starts_with("onnx::") && name.rfind("::") > 4; }

/// The values that depend on `sources`, and those themselves.
NameSet descendantsOf(const onnx::Model& model, NameSet sources) {
  for (const onnx::Node& node : model.nodes) {
    if (std::ranges::any_of(node.inputs,
                            [&](const std::string& input) { return !input.empty() && sources.contains(input); })) {
      sources.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  return sources;
}

}  // namespace

GraphRoles rolesInTrainingGraph(const onnx::Model& model, Checkpoint& checkpoint) {
  requireKind(model, GraphKind::Training, "training model");
  const auto stored = indexByName(checkpoint);
  GraphRoles roles;
  NameSet withBuffer;
  for (const onnx::ValueInfo& input : model.inputs) {
    const std::string_view owner = ownerOfGradient(input.name);
    if (const auto found = stored.find(input.name); found != stored.end()) {
      Tensor& value = found->second->value;
      if (checkpoint.isNominal && value.size() == 0) {
        const std::optional<Shape> shape = fixedShapeOf(input);
        if (!shape)
          fail(ErrorCode::InvalidGraph, "The checkpoint is nominal, and the training model does not fix the shape of '",
               input.name, "'.");
        value = Tensor(value.type(), *shape);
      }
      requireFit(*found->second, input, "training model");
      roles.parameters.push_back(input.name);
    } else if (stored.contains(owner) || input.name.ends_with(kBufferSuffix)) {
      require(stored.contains(owner), "The checkpoint was made for another model: it has no parameter '", owner, "'.");
      require(stored.at(owner)->trainable, "The checkpoint was made for another training model: it has '", owner,
              "' frozen.");
      withBuffer.insert(owner);
      roles.gradientBuffers.push_back({input.name, std::string(owner)});
    } else if (input.name != kResetFlag) {
      roles.feeds.push_back(input);
    }
  }
  for (const std::string& name : roles.parameters) {
    require(!stored.at(name)->trainable || withBuffer.contains(name),
            "The checkpoint was made for another training model: '", name,
            "' is trainable in it, but has no gradient in the graph.");
  }
  for (const onnx::ValueInfo& output : model.outputs) {
    if (!stored.contains(ownerOfGradient(output.name))) roles.outputs.push_back(output.name);
  }
  if (roles.outputs.empty()) fail(ErrorCode::InvalidGraph, "The training model has no loss among its outputs.");
  return roles;
}

GraphRoles rolesInEvalGraph(const onnx::Model& model, const Checkpoint& checkpoint, const GraphRoles& training) {
  requireKind(model, GraphKind::Forward, "eval model");
  const auto stored = indexByName(checkpoint);
  const NameSet inUse(training.parameters.begin(), training.parameters.end());
  GraphRoles roles{.outputs = onnx::namesOf(model.outputs)};
  for (const onnx::ValueInfo& input : model.inputs) {
    if (!inUse.contains(input.name)) {
      roles.feeds.push_back(input);
      continue;
    }
    requireFit(*stored.at(input.name), input, "eval model");
    roles.parameters.push_back(input.name);
  }
  require(!roles.parameters.empty() || inUse.empty(),
          "The eval model was made for another model: it takes none of the checkpoint's parameters as inputs.");
  return roles;
}

size_t checkOptimizerGraph(const onnx::Model& model) {
  requireKind(model, GraphKind::Optimizer, "optimizer model");
  if (std::ranges::count_if(model.nodes, isOptimizerNode) > 1) {
    fail(ErrorCode::InvalidGraph, "The optimizer model has more than one optimizer node.");
  }
  // SGD does not use its one moment, but ONNX Runtime expects it in a checkpoint.
  return std::ranges::find_if(model.nodes, isOptimizerNode)->opType == "AdamWOptimizer" ? 2 : 1;
}

std::vector<std::string> findPredictions(const onnx::Model& model, const GraphRoles& roles) {
  if (roles.outputs.size() > 1) return {roles.outputs.begin() + 1, roles.outputs.end()};

  // The generator puts the loss's own inputs last, and its built-in losses name them so.
  NameSet targets;
  for (size_t i = 1; i < roles.feeds.size(); ++i) {
    const std::string& name = roles.feeds[i].name;
    if (name.starts_with("labels") || name.starts_with("target")) targets.insert(name);
  }
  if (targets.empty() && roles.feeds.size() > 1) targets.insert(roles.feeds.back().name);
  NameSet features;
  for (const onnx::ValueInfo& feed : roles.feeds) {
    if (!targets.contains(feed.name)) features.insert(feed.name);
  }
  const NameSet fromTargets = descendantsOf(model, targets);
  const NameSet fromFeatures = descendantsOf(model, features);
  const auto isInLoss = [&](const std::string& name) {
    return name == roles.outputs[0] || fromTargets.contains(name) || isGeneratedName(name);
  };

  std::vector<std::string> predictions;
  for (const onnx::Node* node : onnx::ancestryOf(model, roles.outputs).nodes) {
    if (std::ranges::none_of(node->outputs, isInLoss)) continue;
    for (const std::string& input : node->inputs) {
      const bool isPrediction = fromFeatures.contains(input) && !features.contains(input) && !isInLoss(input);
      if (!input.empty() && isPrediction && std::ranges::count(predictions, input) == 0) predictions.push_back(input);
    }
  }
  return predictions;
}

}  // namespace gradlet
