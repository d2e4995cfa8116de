// An ONNX operator is one function and one row in the table of its family's file.
#pragma once

#include "base/error.h"
#include "ir/ops.h"
#include "lower/lowering.h"

namespace gradlet::lower {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 27;

/// What a lowering function sees of its node.
class NodeContext {
 public:
  NodeContext(Lowering& lowering, const onnx::Node& node) : lowering_(lowering), node_(node) {}

  Lowering& lowering() const { return lowering_; }
  ir::Builder& builder() const { return lowering_.builder(); }
  const onnx::Node& node() const { return node_; }
  int64_t opset() const { return lowering_.model().opsetVersion(node_.domain); }

  bool hasInput(size_t index) const { return index < node_.inputs.size() && !node_.inputs[index].empty(); }
  ir::Value input(size_t index) const;
  ir::Value optionalInput(size_t index) const { return hasInput(index) ? input(index) : ir::Value(); }
  /// All of them; there is at least one.
  ir::Values inputs() const;
  const ir::Values& sequenceInput(size_t index) const;

  // These need the input's elements now. A plan that took them from a feed serves only that feed's contents.
  Ints intsInput(size_t index) const { return builder().demand(input(index)).toInts(); }
  double numberInput(size_t index, double fallback) const;
  /// For a list that moved from an attribute to an input in some opset. Empty if the node has neither.
  Ints intsFrom(size_t index, std::string_view attribute) const;

  bool has(std::string_view name) const { return node_.findAttribute(name) != nullptr; }
  const onnx::Attribute& attribute(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback) const { return node_.intAttribute(name, fallback); }
  int64_t integer(std::string_view name) const { return integer(attribute(name).name, 0); }
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  double number(std::string_view name, double fallback) const;
  Ints ints(std::string_view name, const Ints& fallback = {}) const {
    return has(name) ? attribute(name).ints : fallback;
  }
  /// The position of the attribute's text among `choices`. The first is the default.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

  bool wantsOutput(size_t index) const { return index < node_.outputs.size() && !node_.outputs[index].empty(); }
  void setOutput(ir::Value value) const { setOutput(0, value); }
  void setOutput(size_t index, ir::Value value) const { setSequenceOutput(index, {value}); }
  void setSequenceOutput(size_t index, ir::Values values) const;

  std::string describeInputs() const;

 private:
  Lowering& lowering_;
  const onnx::Node& node_;
};

/// Bit i is set if input i is data that a gradient flows into, and not a setting such as a shape or a bound.
using InputMask = uint8_t;
constexpr InputMask kNoInput = 0;
constexpr InputMask kFirstInput = 1;
constexpr InputMask kAllInputs = 0xff;

struct Operator {
  std::string_view name;
  void (*lower)(const NodeContext& node);
  InputMask dataInputs = kAllInputs;

  bool isData(size_t index) const { return (dataInputs >> std::min<size_t>(index, 7) & 1) != 0; }
};

using Operators = std::span<const Operator>;

struct OperatorFamily {
  std::string_view title;
  std::string_view domain;
  Operators (*operators)();
};

std::span<const OperatorFamily> operatorFamilies();
/// Null if the operator is not supported.
const Operator* findOperator(const onnx::Node& node);

}  // namespace gradlet::lower
