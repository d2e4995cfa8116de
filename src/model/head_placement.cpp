#include "model/head_placement.h"

#include <algorithm>

#include "base/detailed_error.h"
#include "format/node_order.h"
#include "lower/operator.h"
#include "model/outputs.h"
#include "runtime/probe.h"
#include "surgery/linear_layers.h"

namespace gradlet {
namespace {

using onnx::Node;
using surgery::Head;
using surgery::Merged;
using surgery::Pool;

/// A layer after which there is no other on the way to the output.
struct LastLayer {
  const Node* node;
  std::string input;
  bool isLinear;
};

struct Ending {
  /// The last first.
  std::vector<LastLayer> layers;
  /// The last node that does more than rearrange, pool or add, if it comes after those.
  const Node* activation = nullptr;
};

Ending findEnding(onnx::Model& model, const std::string& output) {
  const std::vector<surgery::LinearLayer> linear = surgery::findLinearLayers(model);
  onnx::NameSet tables;
  for (const onnx::Initializer& initializer : model.initializers) tables.insert(initializer.name);
  Ending ending;
  onnx::NameSet reached{output};
  auto nextLinear = linear.rbegin();
  for (size_t position = model.nodes.size(); position-- > 0;) {
    const Node& node = model.nodes[position];
    while (nextLinear != linear.rend() && (nextLinear->graph != &model || nextLinear->position > position))
      ++nextLinear;
    if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return reached.contains(name); })) continue;
    const bool isLinear = nextLinear != linear.rend() && nextLinear->position == position;
    const bool isOtherLayer = (surgery::multipliesByWeights(node) && !node.is("MatMul")) || !node.captured.empty() ||
                              node.is("Loop") || (node.is("Gather") && tables.contains(node.input(0)));
    if (isLinear || isOtherLayer) {
      ending.layers.push_back({&node, isLinear ? nextLinear->input : node.input(0), isLinear});
      continue;
    }
    const bool isPlain = surgery::onlyRearranges(node) || node.is("Add") || node.opType.ends_with("Pool") ||
                         node.is("ReduceMean") || node.is("Resize") || node.is("Upsample");
    if (!isPlain && ending.activation == nullptr) ending.activation = &node;
    const lower::Operator* op = lower::findOperator(node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if ((op == nullptr || op->isData(i)) && !node.inputs[i].empty()) reached.insert(node.inputs[i]);
    }
  }
  return ending;
}

/// Release 0.1.0 took the last linear layer, even one inside a block.
std::string lastLinearInput(onnx::Model& model) {
  const onnx::NameSet needed = ancestryOf(model, std::span(&model.outputs[0].name, 1)).values;
  std::string input;
  for (const surgery::LinearLayer& layer : surgery::findLinearLayers(model)) {
    if (layer.graph == &model && needed.contains(layer.node().output())) input = layer.input;
  }
  if (input.empty())
    failOnOption("head.from", "The model has no last linear layer to replace. Name a value in the option 'head.from'.");
  return input;
}

void findBatchAxis(Head& head, const Trial& trial, ir::Value value) {
  const ir::Values& feeds = trial.scope.feeds();
  if (feeds.empty() || feeds[0].rank() == 0) return;
  AxisTracker tracker(AxisTracker::Kind::Batch);
  for (const ir::Value feed : feeds) {
    if (feed.rank() > 0 && feed.size(0) == feeds[0].size(0)) tracker.mark(feed, 0);
  }
  const LogicalAxis rows = tracker.of(value);
  const Shape& shape = head.shape;
  // One row leaves no trace but an axis of size 1.
  const int64_t single = std::ranges::find(shape, 1) - shape.begin();
  const bool isSingle = feeds[0].size(0) == 1;
  const int64_t axis = isSingle ? single % value.rank() : rows.axisIn(shape);
  if (axis < 0) return;
  head.batchAxis = axis;
  if (shape[axis] == feeds[0].size(0) || shape.size() == 3) return;
  const bool isOutermost = isSingle || rows.stride * rows.size == elementCount(shape, axis, value.rank());
  head.merged = isOutermost ? Merged::BatchFirst : Merged::TokensFirst;
}

void findFeatureAxis(Head& head, const onnx::Model& model, ir::Value value) {
  const LogicalAxis features = AxisTracker(AxisTracker::Kind::Features).of(value);
  const int64_t axis = features.size > 1 ? features.axisIn(head.shape) : -1;
  if (value.rank() == 2) {
    head.featureAxis = 1 - head.batchAxis;
  } else if (axis >= 0 && axis != head.batchAxis) {
    head.featureAxis = axis;
  } else {
    // Before the first layer, and in PyTorch's models, the conventions hold.
    const bool isFromTensorFlow = model.producer.ends_with("2onnx");
    if (isFromTensorFlow && features.exists())
      failOnOption("head.featureAxis", "Cannot tell which axis of '", head.from, "' holds the features. Give one of ",
                   withoutAxes(range(0, value.rank()), {head.batchAxis}),
                   " in the option 'head.featureAxis'. The value's shape can be ", head.shape, ".");
    if (isFromTensorFlow) head.featureAxis = value.rank() - 1;
  }
}

}  // namespace

std::string findHeadInput(onnx::Model& model, const HeadOptions& options, Defaults defaults) {
  if (!options.from.empty()) return options.from;
  if (defaults == Defaults::FirstRelease) return lastLinearInput(model);
  std::string output = defaultOutputOf(model);
  const auto [layers, activation] = findEnding(model, output);
  if (layers.empty()) return output;
  const LastLayer& last = layers[0];
  const auto isBesideLast = [&](const LastLayer& layer) { return layer.isLinear && layer.input == layers[0].input; };
  if (std::ranges::all_of(layers, isBesideLast)) return last.input;
  // A layer with a residual connection around it is part of an encoder's block.
  const onnx::NameSet before = ancestryOf(model, std::span(&last.node->output(), 1)).values;
  const auto leadsToLast = [&](const LastLayer& layer) { return before.contains(layer.node->output()); };
  if (std::any_of(layers.begin() + 1, layers.end(), leadsToLast)) return output;
  if (layers.size() == 1) {
    // A convolution may be a classifier too. What follows it tells.
    if (last.node->opType.find("Conv") == std::string::npos || options.outputs == 0) return output;
    if (activation != nullptr) return activation->is("Softmax") || activation->is("Sigmoid") ? last.input : output;
  }
  std::vector<std::string> inputs;
  for (const LastLayer& layer : layers) inputs.push_back(layer.input);
  failOnOption("head.from", "Cannot tell where the head belongs. Give the option 'head.from' one of ",
               quotedList(onnx::namesOf(model.outputs), 8), " to keep the whole model, or one of ",
               quotedList(inputs, 8), " to replace a last layer.");
}

Head describeHead(const onnx::Model& model, const std::string& from, const HeadOptions& options, Defaults defaults) {
  const std::unique_ptr<Trial> trial = findTrial(model, std::span(&from, 1));
  const ir::Value value = trial->lowering.value(from);
  if (!isFloat(value.type()) || value.rank() < 2)
    failOnOption("head.from", "A head needs floats with a batch axis and a feature axis, but '", from, "' is ",
                 value.type(), value.shape(), ".");
  Head head{.from = from,
            .type = value.type(),
            .shape = value.shape(),
            .featureAxis = value.rank() == 3 ? 2 : 1,
            .pool = options.pool,
            .normalizes = options.normalizes,
            .outputs = options.outputs};
  if (defaults == Defaults::Current) findBatchAxis(head, *trial, value);
  if (options.featureAxis) {
    if (*options.featureAxis < -value.rank() || *options.featureAxis >= value.rank())
      failOnOption("head.featureAxis", "The option 'head.featureAxis' is ", *options.featureAxis, ", but '", from,
                   "' has ", value.rank(), " axes.");
    head.featureAxis = normalizeAxis(*options.featureAxis, value.rank());
  } else if (defaults == Defaults::Current) {
    findFeatureAxis(head, model, value);
  }
  if (head.featureAxis == head.batchAxis)
    failOnOption("head.featureAxis", "Axis ", head.batchAxis, " of '", from,
                 "' holds the batch. Give the axis of its features in the option 'head.featureAxis'.");
  if (head.hasTokens()) {
    if (head.outputs == 0 && head.pool == Pool::None)
      failOnOption("head.outputs", "'", from, "' has a vector for each token, so the head needs ",
                   "'head.outputs' for a layer on each, or 'head.pool' to make one embedding of them.");
    return head;
  }
  const bool isImage = value.rank() > 3;
  if (isImage && head.pool == Pool::First)
    failOnOption("head.pool", "The pool 'first' needs [batch, tokens, features], but '", from, "' has shape ",
                 head.shape, ".");
  if (!isImage && head.pool != Pool::None && defaults == Defaults::Current)
    failOnOption("head.pool", "The option 'head.pool' needs tokens, but '", from,
                 "' has one vector for each example. Leave it out, or name a value with tokens in 'head.from'.");
  head.pool = isImage ? Pool::Mean : Pool::None;
  return head;
}

}  // namespace gradlet
