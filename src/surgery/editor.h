// Adds nodes and weights to a model, in the forms that its opset has.
#pragma once

#include "format/flatten.h"

namespace gradlet::surgery {

/// Nodes go to the end of a graph, so the model needs `sortNodes` afterwards.
class Editor {
 public:
  /// `seed` decides the random weights.
  Editor(onnx::Model& model, uint64_t seed) : model_(model), target_(&model), names_(model), seed_(seed) {}

  /// Later nodes go into `graph`, which is the model's own or lies inside it, and are named after `prefix`.
  void moveTo(onnx::Graph& graph, std::string prefix);

  // These return the name of the new value.
  std::string add(std::string op, std::vector<std::string> inputs, std::vector<onnx::Attribute> attributes = {});
  std::string addReduceMean(std::string input, const Ints& axes);
  /// The size of the first axis of `input`, as a vector of one int64.
  std::string addRowCount(std::string input);
  std::string addConstant(Tensor value);
  std::string addWeight(const std::string& name, Tensor value);

  /// Uniform within 1 / sqrt(inputs) of zero, as PyTorch starts a linear layer.
  Tensor randomWeights(DType type, Shape shape, int64_t inputs);
  std::string freshName(const std::string& wanted) { return names_.take(wanted); }
  onnx::Node& latestNode() { return target_->nodes.back(); }
  /// The latest node's result takes this name.
  void nameResult(std::string name) { latestNode().outputs[0] = std::move(name); }

 private:
  onnx::Model& model_;
  onnx::Graph* target_;
  onnx::NameSource names_;
  std::string prefix_;
  uint64_t seed_;
};

/// Gives a value another name, wherever it stands.
void renameValue(onnx::Model& model, const std::string& from, const std::string& to);

}  // namespace gradlet::surgery
