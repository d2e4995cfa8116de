// An ONNX operator is one function and one row in the table of its family's file.
#pragma once

#include <algorithm>

#include "base/error.h"
#include "ir/ops.h"
#include "lower/lowering.h"
#include "lower/signature.h"

namespace gradlet::lower {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 29;

template <class... Parts>
void refuseIf(bool condition, const Parts&... reason) {
  if (condition) fail(ErrorCode::NotImplemented, reason...);
}

/// No size or position is larger, so nothing changes, and the product of two cannot overflow.
inline int64_t saturated(int64_t value) { return std::clamp(value, -kMaxElements - 1, kMaxElements + 1); }
Ints saturated(Ints values);

/// The standard cannot stop a gradient, so gradlet/nn marks its `detach` by the name of the node.
inline bool isDetach(const onnx::Node& node) { return node.is("Identity") && node.name.ends_with("gradlet.detach"); }

struct Operator;

/// What can be known of a node before any shapes are. Its integers come saturated.
/// Names are plain pointers, which take far less WebAssembly at each of the many calls than views do.
class NodeSettings {
 public:
  NodeSettings(const onnx::Model& model, const onnx::Node& node);

  const onnx::Node& node() const { return node_; }
  /// The row of its operator, or null if that is not supported.
  const Operator* row() const { return row_; }
  int64_t opset() const { return node_.opset != 0 ? node_.opset : model_.opsetVersion(node_.domain); }
  bool hasInput(size_t index) const { return !node_.input(index).empty(); }
  bool wantsOutput(size_t index) const { return !node_.output(index).empty(); }

  bool has(const char* name) const { return node_.findAttribute(name) != nullptr; }
  const onnx::Attribute& attribute(const char* name) const;
  int64_t integer(const char* name, int64_t fallback) const { return saturated(node_.intAttribute(name, fallback)); }
  int64_t integer(const char* name) const { return integer(attribute(name).name.c_str(), 0); }
  bool flag(const char* name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  double number(const char* name, double fallback) const;
  Ints ints(const char* name, const Ints& fallback = {}) const;
  /// The position of the attribute's value among those that the operator's row lists. The first is the default.
  size_t choice(const char* name) const;
  /// Whether the attribute is there and is this text.
  bool chooses(const char* name, const char* value) const;
  const onnx::Graph& graph(const char* name) const;

  /// Refuses any input, output or attribute that the operator's row does not list.
  void requireKnownParts() const;

 private:
  const onnx::Model& model_;
  const onnx::Node& node_;
  const Operator* row_;
};

/// What a lowering function sees of its node.
class NodeContext : public NodeSettings {
 public:
  NodeContext(Lowering& lowering, const onnx::Node& node) : NodeSettings(lowering.model(), node), lowering_(lowering) {}

  Lowering& lowering() const { return lowering_; }
  ir::Builder& builder() const { return lowering_.builder(); }
  ir::Value constant(Tensor value) const { return builder().constant(std::move(value)); }

  const Content& content(size_t index) const;
  ir::Value input(size_t index) const { return content(index).asTensor(); }
  ir::Value optionalInput(size_t index) const { return hasInput(index) ? input(index) : ir::Value(); }
  /// All of them; there is at least one.
  ir::Values inputs() const;
  const ir::Values& sequenceInput(size_t index) const { return content(index).asSequence(); }

  // These need the input's elements now. The plan then serves only the runs in which they are the same.
  Tensor tensorInput(size_t index) const { return builder().demand(input(index)); }
  Ints intsInput(size_t index) const { return saturated(tensorInput(index).toInts()); }
  double numberInput(size_t index, double fallback) const;
  int64_t integerInput(size_t index, int64_t fallback) const;
  /// For a list that moved from an attribute to an input in some opset. Empty if the node has neither.
  Ints intsFrom(size_t index, const char* attribute) const;

  /// The type in which to compute what the attribute `name` asks for.
  DType type(const char* name, DType fallback) const;

  void setOutput(ir::Value value) const { setOutput(0, value); }
  void setOutput(size_t index, ir::Value value) const { setOutput(index, Content::tensor(value)); }
  void setOutput(size_t index, Content content) const;
  void setSequenceOutput(size_t index, ir::Values values) const {
    setOutput(index, Content::sequence(std::move(values)));
  }

  std::string describeInputs() const;

 private:
  Lowering& lowering_;
};

struct Operator {
  std::string_view name;
  void (*lower)(const NodeContext& node);
  Signature signature;
  /// The attributes that `lower` honours, and those that change nothing but rounding or speed, parted by spaces.
  /// "mode=edge|wrap" allows only those values. A node with any other attribute or value is refused at load.
  const char* attributes = "";
  /// Runs at load, for what the row cannot say. It throws the reason.
  void (*check)(const NodeSettings& node) = nullptr;

  bool isData(size_t index) const { return signature.isData(index); }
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
