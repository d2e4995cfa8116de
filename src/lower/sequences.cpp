// Sequences and optional values. They are lists of tensors while lowering, and leave nothing in a plan.
#include <algorithm>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

/// `spare` is 1 where the position may also be the end.
int64_t positionIn(const NodeContext& node, size_t input, int64_t fallback, int64_t spare = 0) {
  const int64_t length = std::ssize(node.sequenceInput(0));
  const int64_t position = node.integerInput(input, fallback);
  require(position >= -length && position < length + spare, "the position ", position, " is outside a sequence of ",
          length);
  return position < 0 ? position + length : position;
}

void SequenceAt(const NodeContext& node) { node.setOutput(node.sequenceInput(0)[positionIn(node, 1, 0)]); }
void SequenceConstruct(const NodeContext& node) { node.setSequenceOutput(0, node.inputs()); }
void SequenceEmpty(const NodeContext& node) { node.setSequenceOutput(0, {}); }

void SequenceErase(const NodeContext& node) {
  Values items = node.sequenceInput(0);
  items.erase(items.begin() + positionIn(node, 1, -1));
  node.setSequenceOutput(0, std::move(items));
}

void SequenceInsert(const NodeContext& node) {
  Values items = node.sequenceInput(0);
  items.insert(items.begin() + positionIn(node, 2, std::ssize(items), 1), node.input(1));
  node.setSequenceOutput(0, std::move(items));
}

void SequenceLength(const NodeContext& node) {
  node.setOutput(node.builder().scalar(DType::Int64, static_cast<double>(node.sequenceInput(0).size())));
}

void ConcatFromSequence(const NodeContext& node) {
  const Values& items = node.sequenceInput(0);
  require(!items.empty(), "its sequence is empty");
  node.setOutput(node.flag("new_axis") ? stack(items, node.integer("axis")) : concat(items, node.integer("axis")));
}

void SplitToSequence(const NodeContext& node) {
  const Value x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  Ints sizes;
  if (node.hasInput(1) && node.input(1).rank() > 0) {
    sizes = node.intsInput(1);
  } else {
    const int64_t size = node.integerInput(1, 1);
    require(size > 0, "its split must be positive");
    for (int64_t left = x.size(axis); left > 0; left -= size) sizes.push_back(std::min(left, size));
  }
  Values parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    const Value part = sliceAxis(x, axis, start, size);
    parts.push_back(node.hasInput(1) || node.flag("keepdims", true) ? part : withoutAxis(part, axis));
    start += size;
  }
  require(start == x.size(axis), "cannot split ", x.size(axis), " elements into parts of sizes ", sizes);
  node.setSequenceOutput(0, std::move(parts));
}

void Optional(const NodeContext& node) { node.setOutput(0, node.hasInput(0) ? node.content(0) : Content()); }

void OptionalGetElement(const NodeContext& node) {
  require(node.content(0).kind != Content::Kind::Nothing, "its input has no value");
  node.setOutput(0, node.content(0));
}

void OptionalHasElement(const NodeContext& node) {
  const bool has = node.hasInput(0) && node.content(0).kind != Content::Kind::Nothing;
  node.setOutput(node.builder().scalar(DType::Bool, has ? 1 : 0));
}

}  // namespace

Operators sequenceOperators() {
  static constexpr Operator kOperators[] = {
      {"ConcatFromSequence", ConcatFromSequence, "input_sequence", "axis new_axis"},
      {"Optional", Optional, "input", "type"},
      {"OptionalGetElement", OptionalGetElement, "input"},
      {"OptionalHasElement", OptionalHasElement, "(input)"},
      {"SequenceAt", SequenceAt, "input_sequence (position)"},
      {"SequenceConstruct", SequenceConstruct, "inputs..."},
      {"SequenceEmpty", SequenceEmpty, "", "dtype"},
      {"SequenceErase", SequenceErase, "input_sequence (position)"},
      {"SequenceInsert", SequenceInsert, "input_sequence tensor (position)"},
      {"SequenceLength", SequenceLength, "(input_sequence)"},
      {"SplitToSequence", SplitToSequence, "input (split)", "axis keepdims"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
