#include "model/batch.h"

#include <algorithm>

#include "base/error.h"
#include "format/node_order.h"
#include "ir/ops.h"
#include "model/weights.h"
#include "runtime/inputs.h"
#include "runtime/probe.h"
#include "surgery/editor.h"
#include "surgery/linear_layers.h"
#include "surgery/own_weights.h"

namespace gradlet {
namespace {

using ir::Value;
using onnx::Node;

constexpr const char* kSymbol = "batch";

/// The first input that has axes decides the batch size. Null if there is none.
const onnx::ValueInfo* leadingInput(const onnx::Model& model) {
  for (const onnx::ValueInfo& input : model.inputs) {
    if (input.shape && !input.shape->empty() && !isOptional(input)) return &input;
  }
  return nullptr;
}

/// The axis of an input that holds the `size` rows, or -1. The state of a recurrent layer has them second.
int64_t batchAxisOf(const onnx::ValueInfo& input, int64_t size) {
  if (!input.shape || input.shape->empty() || isOptional(input)) return -1;
  const std::vector<onnx::Dimension>& shape = *input.shape;
  if (shape[0].size == size || shape[0].size < 0) return 0;
  return shape.size() == 3 && shape[1].size == size ? 1 : -1;
}

void declareBatch(onnx::Model& model, int64_t size, int64_t declared) {
  for (onnx::ValueInfo& input : model.inputs) {
    const int64_t axis = batchAxisOf(input, size);
    if (axis < 0 || !input.shape) continue;
    onnx::Dimension& dimension = (*input.shape)[axis];
    dimension = {declared, dimension.symbol.empty() ? kSymbol : dimension.symbol};
  }
}

/// Tracing turns `x.view(len(x), -1)` into a constant shape, though the inputs declare any batch size.
bool hasTracedBatchOfOne(const onnx::Model& model, std::span<const std::string> targets) {
  onnx::NameSet startsWithOne;
  onnx::NameSet data;
  const auto note = [&](const std::string& name, const Tensor& value) {
    if (value.type() == DType::Int64 && value.size() > 1 && value.number(0) == 1) startsWithOne.insert(name);
  };
  for (const onnx::Initializer& initializer : model.initializers) note(initializer.name, initializer.value);
  for (const onnx::ValueInfo& input : model.inputs) data.insert(input.name);
  bool isSuspect = false;
  for (const Node& node : model.nodes) {
    if (node.is("Constant") && !node.attributes.empty()) note(node.output(), constantOf(node.attributes[0]));
    if (node.is("Shape") ||
        std::ranges::none_of(node.inputs, [&](const std::string& name) { return data.contains(name); }))
      continue;
    data.insert(node.output());
    isSuspect = isSuspect || (node.is("Reshape") && startsWithOne.contains(node.input(1)));
  }
  if (!isSuspect) return false;
  std::vector<Shape> shapes = findTrial(model, targets, {}, 1)->shapes;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (batchAxisOf(model.inputs[i], -1) == 0) shapes[i][0] = 2;
  }
  try {
    Trial(model, shapes).run(targets);
    return false;
  } catch (const Error&) {
    return true;
  }
}

/// A change to one input of a node.
struct Edit {
  size_t node;
  size_t input;
  int64_t axis;
  /// If the input is a shape, it is this one, and its entry for `axis` is to grow with the batch.
  /// Otherwise it is the same for every row, and is to be repeated along `axis`.
  Ints shape;
};

/// Lowers a model at a second batch size beside its own, mends what would not fit, and watches that no rows mix.
class SecondBatchSize {
 public:
  SecondBatchSize(const onnx::Model& model, std::span<const std::string> targets, int64_t size)
      : model_(model),
        weights_(findInitializerRoles(model, targets).weights),
        size_(size),
        otherSize_(size == 2 ? 3 : 2),
        own_(findTrial(model, targets, {}, size)),
        other_(model, otherShapes()) {
    defineInputs(other_.lowering, model.inputs, other_.scope.feeds());
    for (size_t i = 0; i < model.inputs.size(); ++i) {
      if (const int64_t axis = batchAxisOf(model.inputs[i], size); axis >= 0) rows_.mark(other_.scope.feeds()[i], axis);
    }
    for (const Node* node : ancestryOf(model, targets).nodes) lower(*node);
    // A branch or a shape that depends on the data would be chosen once for all rows.
    require(other_.scope.takeBindings().assumptions.empty(), "the path depends on the data");
  }

  const std::vector<Edit>& edits() const { return edits_; }

  void declare(onnx::ValueInfo& output) {
    const Value value = other_.lowering.value(output.name);
    if (!output.shape || std::ssize(*output.shape) != value.rank()) return;
    for (int64_t axis = 0; axis < value.rank(); ++axis) {
      if (value.size(axis) != own_->lowering.value(output.name).size(axis))
        (*output.shape)[axis] = {.symbol = value.size(axis) == otherSize_ ? kSymbol : ""};
    }
  }

 private:
  std::vector<Shape> otherShapes() const {
    std::vector<Shape> shapes = own_->shapes;
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (const int64_t axis = batchAxisOf(model_.inputs[i], size_); axis >= 0) shapes[i][axis] = otherSize_;
    }
    return shapes;
  }

  /// Empty for a sequence, and for an input that is left out.
  static Value tensorIn(Trial& trial, const std::string& name) {
    if (name.empty() || trial.lowering.content(name).kind != lower::Content::Kind::Tensor) return {};
    return trial.lowering.value(name);
  }

  void lower(const Node& node) {
    const size_t firstEdit = edits_.size();
    findEdits(node);
    const std::span<const Edit> edits = std::span(edits_).subspan(firstEdit);
    ir::Values unedited;
    for (const Edit& edit : edits) unedited.push_back(tensorIn(other_, node.inputs[edit.input]));
    for (size_t i = 0; i < edits.size(); ++i)
      other_.lowering.define(node.inputs[edits[i].input], edited(edits[i], unedited[i]));
    other_.lowering.lowerNode(node);
    for (size_t i = 0; i < edits.size(); ++i) other_.lowering.define(node.inputs[edits[i].input], unedited[i]);
    for (const std::string& output : node.outputs) {
      const Value value = tensorIn(other_, output);
      require(!value || (!rows_.of(value).isMixed() && value.rank() == tensorIn(*own_, output).rank()), "rows mix");
    }
  }

  Value edited(const Edit& edit, Value value) const {
    Shape shape = edit.shape.empty() ? value.shape() : edit.shape;
    shape[edit.axis] = shape[edit.axis] / size_ * otherSize_;
    if (edit.shape.empty()) return broadcast(sliceAxis(value, edit.axis, 0, 1), shape);
    return value.builder().constant(Tensor::fromInts(shape));
  }

  void findEdits(const Node& node) {
    Value batched;
    for (const std::string& name : node.inputs) {
      const Value value = tensorIn(other_, name);
      if (!batched && value && rows_.of(value).exists()) batched = value;
    }
    const size_t position = &node - model_.nodes.data();
    if (!batched && node.is("Expand")) repeatBeforeExpanding(position);
    if (!batched) return;
    const LogicalAxis rows = rows_.of(batched);
    const int64_t axis = rows.axisIn(batched.shape());
    if (node.is("Reshape"))
      return scaleShape(position, 1, axisAfterReshape(tensorIn(*own_, node.output()).shape(), {size_, rows.stride}));
    if (node.is("Resize")) return scaleShape(position, 3, node.findAttribute("axes") == nullptr ? axis : -1);
    if (node.is("Expand") && size_ > 1 && axis >= 0)
      return scaleShape(position, 1, axis + tensorIn(other_, node.input(1)).size() - batched.rank());
    // One row broadcasts by itself, but not as a class token that is joined on, or as a recurrent layer's first state.
    const bool isLayer = surgery::multipliesByWeights(node);
    for (size_t i = isLayer ? 5 : 0; i < node.inputs.size() && (isLayer || node.is("Concat") || size_ > 1); ++i) {
      const Value value = tensorIn(other_, node.inputs[i]);
      if (value && value.rank() == batched.rank() && axis >= 0 && batched.size(axis) == otherSize_ &&
          isRepeated(node.inputs[i], value, axis))
        edits_.push_back({position, i, axis});
    }
  }

  /// Tracing leaves a recurrent layer's first state as a constant of the exported size, expanded to the batch's.
  void repeatBeforeExpanding(size_t position) {
    const Node& node = model_.nodes[position];
    const Value value = tensorIn(other_, node.input(0));
    const Ints shape = other_.scope.builder().demand(tensorIn(other_, node.input(1))).toInts();
    for (int64_t axis = 0; size_ > 1 && axis < value.rank() && std::ssize(shape) == value.rank(); ++axis) {
      if (shape[axis] == otherSize_ && isRepeated(node.input(0), value, axis)) edits_.push_back({position, 0, axis});
    }
  }

  /// Whether it has the exported number of rows, and all are the same.
  bool isRepeated(const std::string& name, Value value, int64_t axis) {
    if (rows_.of(value).exists() || value.size(axis) != size_) return false;
    if (size_ == 1 || (value.op() == ir::Op::Broadcast && value.input(0).size(axis) == 1)) return true;
    if (value.op() != ir::Op::Constant || !surgery::isUniform(value.node().constant)) return false;
    // The rows of a weight that starts out uniform part as it trains.
    return std::ranges::none_of(dataAncestorsOf(model_, std::span(&name, 1)),
                                [&](std::string_view read) { return weights_.contains(read); });
  }

  /// One row fits several axes. It takes an axis of its own if it can, and joins the features only if it must.
  static int64_t axisAfterReshape(const Shape& shape, LogicalAxis rows) {
    int64_t best = -1;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (!rows.liesIn(shape, axis)) continue;
      if (shape[axis] == rows.size) return axis;
      if (best < 0 || axis + 1 < std::ssize(shape)) best = axis;
    }
    return best;
  }

  void scaleShape(size_t position, size_t input, int64_t axis) {
    const std::string& name = model_.nodes[position].input(input);
    if (name.empty() || axis < 0) return;
    const auto shapeIn = [&](Trial& trial) { return trial.scope.builder().demand(tensorIn(trial, name)).toInts(); };
    Ints shape = shapeIn(other_);
    // Otherwise the graph works it out from the batch already.
    if (shape == shapeIn(*own_) && axis < std::ssize(shape) && shape[axis] > 0 && shape[axis] % size_ == 0)
      edits_.push_back({position, input, axis, std::move(shape)});
  }

  const onnx::Model& model_;
  onnx::NameSet weights_;
  int64_t size_;
  int64_t otherSize_;
  std::unique_ptr<Trial> own_;
  Trial other_;
  AxisTracker rows_{AxisTracker::Kind::Batch};
  std::vector<Edit> edits_;
};

void applyEdits(onnx::Model& model, const std::vector<Edit>& edits, int64_t size, const std::string& input) {
  onnx::NameSet constants;
  for (const onnx::Initializer& initializer : model.initializers) constants.insert(initializer.name);
  for (const Node& node : model.nodes) {
    if (node.is("Constant")) constants.insert(node.output());
  }
  // A constant shape can leave the batch to be inferred, which needs no further nodes.
  Ints isInferred;
  for (const Edit& edit : edits) {
    const Node& node = model.nodes[edit.node];
    const bool isPlain = node.is("Reshape") && constants.contains(node.input(1));
    isInferred.push_back(isPlain && std::ranges::count(edit.shape, -1) == 0 ? 1 : 0);
  }
  surgery::Editor editor(model, 0);
  editor.moveTo(model, "/batch");
  const auto constant = [&](const Ints& values) { return editor.addConstant(Tensor::fromInts(values)); };
  std::string rows;
  for (size_t i = 0; const Edit& edit : edits) {
    std::string value = model.nodes[edit.node].inputs[edit.input];
    Ints shape = edit.shape;
    if (isInferred[i++] != 0) {
      shape[edit.axis] = -1;
      model.nodes[edit.node].inputs[edit.input] = constant(shape);
      continue;
    }
    if (rows.empty()) rows = editor.addRowCount(input);
    if (shape.empty()) {
      value = editor.add("Gather", {value, editor.add("Tile", {constant({0}), rows})},
                         {onnx::intAttribute("axis", edit.axis)});
    } else {
      // This picks the number of rows for the batch's entry, and the exported number for the others.
      Ints choices(shape.size(), 0);
      choices[edit.axis] = 1;
      const std::string sizes = editor.add("Concat", {constant({size}), rows}, {onnx::intAttribute("axis", 0)});
      value = editor.add("Mul", {value, editor.add("Gather", {sizes, constant(choices)})});
      if (size > 1) value = editor.add("Div", {value, constant({size})});
    }
    model.nodes[edit.node].inputs[edit.input] = value;
  }
}

}  // namespace

BatchSize freeBatchSize(onnx::Model& model, std::span<const std::string> targets) {
  const onnx::ValueInfo* leading = leadingInput(model);
  BatchSize batch{.exported = leading != nullptr && leading->shape ? leading->shape->front().size : 0};
  std::vector<Edit> edits;
  std::vector<onnx::ValueInfo> outputs = model.outputs;
  try {
    if (batch.exported < 0) {
      batch.exported = 0;
      if (hasTracedBatchOfOne(model, targets)) batch.exported = 1;
    }
    if (batch.exported == 0) return batch;
    for (const onnx::ValueInfo& input : model.inputs) {
      // Making up feeds of more than this would cost more than loading the model.
      constexpr double kLargestFeed = 1 << 26;
      double size = 1;
      for (const onnx::Dimension& dimension : input.shape.value_or(std::vector<onnx::Dimension>()))
        size *= static_cast<double>(std::max<int64_t>(dimension.size, 1));
      if (size > kLargestFeed) return batch;
    }
    SecondBatchSize trial(model, targets, batch.exported);
    for (onnx::ValueInfo& output : outputs) trial.declare(output);
    edits = trial.edits();
  } catch (const Error&) {
    // Whatever the cause, the model still runs at its own size, where any error of its own will show.
    return batch;
  }
  applyEdits(model, edits, batch.exported, leading->name);
  sortNodes(model);
  model.outputs = std::move(outputs);
  declareBatch(model, batch.exported, -1);
  for (onnx::ValueInfo& hint : model.hints) hint.shape.reset();
  batch.isFreed = true;
  return batch;
}

void declareRowsInTurn(onnx::Model& model) { declareBatch(model, 1, kRowsInTurn); }

}  // namespace gradlet
