#include "training/loss_models.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "format/flatten.h"
#include "model/records.h"
#include "model/weights.h"

namespace gradlet {
namespace {

using Names = std::vector<std::string>;

bool isInput(const onnx::Model& model, const std::string& name) {
  return std::ranges::count(model.inputs, name, &onnx::ValueInfo::name) > 0;
}

/// Gives the values of a loss the names that they have in the joined model.
class Renaming {
 public:
  explicit Renaming(const onnx::Model& model) : taken_(model) {}

  /// An input keeps its name. Returns whether the model has a value of that name.
  bool addInput(const std::string& name) {
    names_[name] = name;
    return taken_.take(name) != name;
  }

  /// Any other value keeps its name if that is free.
  void apply(std::string& name) {
    if (name.empty()) return;
    std::string& own = names_[name];
    if (own.empty()) own = taken_.take(name) == name ? name : taken_.take("loss." + name);
    name = own;
  }

  void apply(onnx::Node& node) {
    for (Names* list : {&node.inputs, &node.outputs, &node.captured}) {
      for (std::string& name : *list) apply(name);
    }
    for (onnx::Attribute& attribute : node.attributes) {
      for (onnx::Graph& inner : attribute.graphs) {
        for (onnx::ValueInfo& input : inner.inputs) apply(input.name);
        for (onnx::ValueInfo& output : inner.outputs) apply(output.name);
      }
    }
  }

 private:
  onnx::NameSource taken_;
  std::unordered_map<std::string, std::string> names_;
};

void addFeeds(onnx::Model& model, const onnx::Model& loss, Renaming& renaming) {
  bool readsModel = false;
  for (const onnx::ValueInfo& input : loss.inputs) {
    if (!renaming.addInput(input.name)) model.inputs.push_back(input);
    readsModel = readsModel || !isInput(model, input.name);
  }
  require(readsModel, "The loss reads nothing that the model computes. Its inputs are ",
          quotedList(onnx::namesOf(loss.inputs)), ", and the model's outputs are ",
          quotedList(onnx::namesOf(model.outputs)), ".");
}

/// The joined graph would hide which tensors are the loss's weights, so they are found in its own file, and recorded.
Names addTensors(onnx::Model& model, const onnx::Model& loss, Renaming& renaming) {
  const InitializerRoles roles = findInitializerRoles(loss, std::span(&loss.outputs[0].name, 1));
  const Records records(model);
  Names weights(records.listedParameters.begin(), records.listedParameters.end());
  Names constants(records.listedConstants.begin(), records.listedConstants.end());
  Names added;
  for (const onnx::Initializer& source : loss.initializers) {
    onnx::Initializer& initializer = model.initializers.emplace_back(source);
    renaming.apply(initializer.name);
    // A session changes its parameters in place, and the options may make further sessions.
    if (isFloat(source.value.type())) initializer.value = source.value.clone();
    (roles.weights.contains(source.name) ? weights : constants).push_back(initializer.name);
    added.push_back(initializer.name);
  }
  listInMetadata(model, weights, constants);
  return added;
}

void addNodes(onnx::Model& model, onnx::Model loss, Renaming& renaming) {
  for (onnx::Node* node : allNodesOf(loss)) {
    node->name = "loss/" + node->label();
    node->opset = loss.opsetVersion(node->domain);
    renaming.apply(*node);
  }
  for (onnx::Node& node : loss.nodes) model.nodes.push_back(std::move(node));
}

}  // namespace

Names joinLossModels(AdaptedModel& adapted, TrainingOptions& options) {
  Names added;
  for (LossOptions& loss : options.losses) {
    if (!loss.model) continue;
    const auto joined = std::make_shared<onnx::Model>(*adapted.trained);
    Renaming renaming(*joined);
    addFeeds(*joined, *loss.model, renaming);
    for (const std::string& name : addTensors(*joined, *loss.model, renaming)) added.push_back(name);
    addNodes(*joined, *loss.model, renaming);
    loss.type = LossType::Output;
    loss.output = loss.model->outputs[0].name;
    renaming.apply(loss.output);
    adapted.trained = joined;
  }
  if (!options.selection.trainable && !added.empty()) options.selection.frozen.push_back({"loss", false, added});
  return added;
}

Names addedTensorNames(const onnx::Model& model, const OptionTree& tree) {
  TrainingOptions options = parseTrainingOptions(tree);
  AdaptedModel adapted = adaptModel(model, options.adaptation);
  Names names = joinLossModels(adapted, options);
  names.insert(names.end(), adapted.newWeights.begin(), adapted.newWeights.end());
  return names;
}

void requireDeclaredInputs(const onnx::Model& loss, lower::Lowering& lowering) {
  // Broadcasting would let a feed with one row, or of another rank, pass for a whole batch.
  std::vector<onnx::Dimension> named;
  for (const onnx::ValueInfo& input : loss.inputs) {
    if (!input.shape || (lowering.producerOf(input.name) == nullptr && !isInput(lowering.model(), input.name)))
      continue;
    const ir::Value value = lowering.value(input.name);
    Shape expected;
    for (const onnx::Dimension& dimension : *input.shape) {
      const auto axis = std::ssize(expected);
      const auto earlier = std::ranges::find(named, dimension.symbol, &onnx::Dimension::symbol);
      int64_t size = earlier == named.end() ? dimension.size : earlier->size;
      if (size < 0) {
        size = axis < value.rank() ? value.size(axis) : 1;
        if (!dimension.symbol.empty()) named.push_back({size, dimension.symbol});
      }
      expected.push_back(size);
    }
    require(value.shape() == expected && isFloat(value.type()) == isFloat(input.type), "The loss takes '", input.name,
            "' as ", input.type, expected, ", but it is ", value.type(), value.shape(), ".");
  }
}

}  // namespace gradlet
