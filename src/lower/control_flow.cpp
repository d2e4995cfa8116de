// If takes the branch that its condition picks, and the loops unroll. What is left is one flat graph, which
// serves the runs that take the same path.
#include <algorithm>

#include "format/node_order.h"
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

bool isTrue(Value condition) {
  require(condition.size() == 1, "a condition must be a single value, but it has shape ", condition.shape());
  return condition.builder().demand(condition).number(0) != 0;
}

Contents contentsOf(const NodeContext& node, size_t begin, size_t end) {
  Contents contents;
  for (size_t i = begin; i < end; ++i) contents.push_back(node.content(i));
  return contents;
}

void setOutputs(const NodeContext& node, const Contents& contents) {
  for (size_t i = 0; i < contents.size(); ++i) node.setOutput(i, contents[i]);
}

/// The state that a body carries along, and the slices that it yields besides.
class Iteration {
 public:
  /// The body's first `skipped` outputs are neither.
  Iteration(const NodeContext& node, Contents state, size_t skipped)
      : node_(node), body_(node.graph("body")), state_(std::move(state)), skipped_(skipped) {
    require(body_.outputs.size() >= skipped + state_.size(), "its body has too few outputs");
    slices_.resize(body_.outputs.size() - skipped - state_.size());
  }

  const Contents& state() const { return state_; }
  size_t stackCount() const { return slices_.size(); }

  /// Calls the body with the state between `before` and `after`, and returns all its outputs.
  Contents advance(Contents before, const Contents& after) {
    before.insert(before.end(), state_.begin(), state_.end());
    before.insert(before.end(), after.begin(), after.end());
    Contents results = node_.lowering().call(body_, before);
    size_t next = skipped_;
    for (Content& carried : state_) carried = results[next++];
    for (Values& slices : slices_) slices.push_back(results[next++].asTensor());
    return results;
  }

  Value stacked(size_t index, int64_t axis) const {
    if (!slices_[index].empty()) return stack(slices_[index], axis);
    // The body never ran, so only its declaration tells what it would have given.
    const onnx::ValueInfo& declared = body_.outputs[skipped_ + state_.size() + index];
    Shape shape{0};
    for (const onnx::Dimension& dimension : declared.shape.value_or(std::vector<onnx::Dimension>()))
      shape.push_back(std::max<int64_t>(dimension.size, 0));
    const DType type = declared.type == DType::Undefined ? DType::Float32 : declared.type;
    return moveAxis(node_.constant(Tensor(type, shape)), 0, axis);
  }

 private:
  const NodeContext& node_;
  const onnx::Graph& body_;
  Contents state_;
  size_t skipped_;
  std::vector<Values> slices_;
};

void If(const NodeContext& node) {
  setOutputs(node, node.lowering().call(node.graph(isTrue(node.input(0)) ? "then_branch" : "else_branch"), {}));
}

/// Whether the body computes its condition from neither the round nor the state, so that it cannot change its mind.
bool hasFixedCondition(const onnx::Graph& body) {
  const onnx::NameSet sources = onnx::ancestryOf(body, std::span(&body.outputs[0].name, 1)).values;
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    if (i != 1 && sources.contains(body.inputs[i].name)) return false;
  }
  return true;
}

void Loop(const NodeContext& node) {
  constexpr int64_t kMostTestedRounds = 4096;
  constexpr int64_t kRoundsPerStop = 32;
  Builder& builder = node.builder();
  const onnx::Graph& body = node.graph("body");
  Iteration iteration(node, contentsOf(node, 2, node.node().inputs.size()), 1);
  Value goesOn = node.hasInput(1) ? node.input(1) : builder.scalar(DType::Bool, 1);
  for (int64_t round = 0, count = node.integerInput(0, INT64_MAX); round < count && isTrue(goesOn); ++round) {
    const Contents results = iteration.advance(
        {Content::tensor(builder.scalar(DType::Int64, static_cast<double>(round))), Content::tensor(goesOn)}, {});
    if (node.hasInput(1)) goesOn = results[0].asTensor();
    if (round == 0 && goesOn.node().isConstant && isTrue(goesOn) && (!node.hasInput(1) || hasFixedCondition(body)))
      node.lowering().requireRoomForCalls(body, count - 1);
    if (goesOn.node().isConstant || round % kRoundsPerStop != kRoundsPerStop - 1) continue;
    require(round < kMostTestedRounds, "it has not ended after ", kMostTestedRounds, " rounds");
    // Testing the condition computes everything since the last known values, so the state is made known at times.
    for (const Content& carried : iteration.state()) {
      for (const Value value : carried.items) builder.demand(value);
    }
  }
  Contents outputs = iteration.state();
  for (size_t i = 0; i < iteration.stackCount(); ++i) outputs.push_back(Content::tensor(iteration.stacked(i, 0)));
  setOutputs(node, outputs);
}

/// `inputs` are the states and then the scanned values. So is the result.
Contents scan(const NodeContext& node, Contents inputs) {
  const auto entryOf = [&](const char* list, size_t index) {
    const Ints entries = node.ints(list);
    return index < entries.size() ? entries[index] : 0;
  };
  const int64_t scannedCount = node.integer("num_scan_inputs");
  require(scannedCount > 0 && scannedCount <= std::ssize(inputs), "its num_scan_inputs is ", scannedCount);
  Values scanned;
  for (size_t i = 0; const Content& input : std::span(inputs).last(scannedCount)) {
    const Value x = moveAxis(input.asTensor(), entryOf("scan_input_axes", i), 0);
    scanned.push_back(entryOf(node.opset() < 9 ? "directions" : "scan_input_directions", i++) != 0 ? flip(x, 0) : x);
    require(x.size(0) == scanned[0].size(0), "its scanned inputs differ in length");
  }
  inputs.resize(inputs.size() - scannedCount);

  Iteration iteration(node, std::move(inputs), 0);
  node.lowering().requireRoomForCalls(node.graph("body"), scanned[0].size(0));
  for (int64_t time = 0; time < scanned[0].size(0); ++time) {
    Contents slices;
    for (const Value x : scanned) slices.push_back(Content::tensor(pick(x, 0, time)));
    iteration.advance({}, slices);
  }
  Contents outputs = iteration.state();
  for (size_t i = 0; i < iteration.stackCount(); ++i) {
    const int64_t axis = entryOf("scan_output_axes", i);
    const Value stacked = iteration.stacked(i, axis);
    outputs.push_back(Content::tensor(entryOf("scan_output_directions", i) != 0 ? flip(stacked, axis) : stacked));
  }
  return outputs;
}

/// In opset 8, everything has a batch axis first, and each example may have a length of its own.
void scanBatch(const NodeContext& node) {
  const Contents inputs = contentsOf(node, 1, node.node().inputs.size());
  require(!inputs.empty(), "it has no inputs");
  const Value last = inputs.back().asTensor();
  const Ints lengths = node.hasInput(0) ? node.intsInput(0) : Ints(last.size(0), last.size(1));
  require(std::ssize(lengths) == last.size(0), "it needs one length for each example");
  const int64_t stateCount = std::ssize(inputs) - node.integer("num_scan_inputs");
  std::vector<Values> outputs(node.graph("body").outputs.size());
  for (int64_t example = 0; example < std::ssize(lengths); ++example) {
    Contents own;
    for (const Content& input : inputs) {
      const Value x = pick(input.asTensor(), 0, example);
      own.push_back(Content::tensor(std::ssize(own) < stateCount ? x : sliceAxis(x, 0, 0, lengths[example])));
    }
    for (int64_t i = 0; const Content& output : scan(node, own)) {
      const Value y = output.asTensor();
      outputs[i].push_back(i < stateCount ? y : padAxis(y, 0, 0, last.size(1) - y.size(0)));
      ++i;
    }
  }
  require(!lengths.empty(), "its batch is empty");
  for (size_t i = 0; i < outputs.size(); ++i) node.setOutput(i, stack(outputs[i], 0));
}

void Scan(const NodeContext& node) {
  if (node.opset() < 9) return scanBatch(node);
  setOutputs(node, scan(node, contentsOf(node, 0, node.node().inputs.size())));
}

void SequenceMap(const NodeContext& node) {
  const size_t length = node.sequenceInput(0).size();
  std::vector<Values> outputs(node.graph("body").outputs.size());
  for (size_t position = 0; position < length; ++position) {
    Contents arguments = contentsOf(node, 0, node.node().inputs.size());
    for (Content& argument : arguments) {
      if (argument.kind != Content::Kind::Sequence) continue;
      require(argument.items.size() == length, "its sequences differ in length");
      argument = Content::tensor(argument.items[position]);
    }
    for (size_t i = 0; const Content& result : node.lowering().call(node.graph("body"), arguments))
      outputs[i++].push_back(result.asTensor());
  }
  for (size_t i = 0; i < outputs.size(); ++i) node.setSequenceOutput(i, std::move(outputs[i]));
}

void checkBody(const NodeSettings& node) { node.graph("body"); }

void checkBranches(const NodeSettings& node) {
  node.graph("then_branch");
  node.graph("else_branch");
}

}  // namespace

Operators controlOperators() {
  static constexpr Operator kOperators[] = {
      {"If", If, "cond -> outputs...", "else_branch then_branch", checkBranches},
      {"Loop", Loop, "M cond v_initial... -> v_final_and_scan_outputs...", "body", checkBody},
      {"Scan", Scan, "sequence_lens initial_state_and_scan_inputs... -> final_state_and_scan_outputs...",
       "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
       checkBody},
      {"SequenceMap", SequenceMap, "input_sequence additional_inputs... -> out_sequence...", "body", checkBody},
  };
  return kOperators;
}

}  // namespace gradlet::lower
