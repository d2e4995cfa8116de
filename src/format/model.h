// An ONNX model in memory, independent of the file format that it came from.
//
// Once it has been read, it has no local functions, every value has a name of its own in all of its graphs,
// and only the main graph has initializers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace gradlet::onnx {

constexpr std::string_view kMicrosoftDomain = "com.microsoft";

struct Dimension {
  int64_t size = -1;  // negative if it is symbolic or unknown
  std::string symbol;
};

/// A graph input or output, as declared.
struct ValueInfo {
  std::string name;
  DType type = DType::Undefined;
  bool isSequence = false;
  std::optional<std::vector<Dimension>> shape;  // absent if even the rank is unknown
  /// The declared type, still encoded, unless it is a plain tensor of a known element type.
  std::string otherType;
  /// What PyTorch's newer exporter records of an initializer: that it was a buffer and not a parameter, or the
  /// values that it was computed from, each in single quotes.
  bool wasBuffer = false;
  std::string foldedFrom;
};

struct Graph;

/// A single number, string, tensor or graph is held as a list of one.
struct Attribute {
  /// Numbered as in onnx.proto, where the other numbers are further lists and types.
  enum class Kind : uint8_t { Undefined = 0, Float = 1, Int = 2, String = 3, Tensor = 4, Graph = 5, Ints = 7 };

  std::string name;
  Kind kind = Kind::Undefined;
  Ints ints;
  std::vector<float> floats;
  std::vector<std::string> strings;
  std::vector<Tensor> tensors;  // empty ones stand for element types that the engine lacks
  std::vector<Graph> graphs;
  std::string encodedType;
  /// Inside a local function: the caller's attribute that this one stands for.
  std::string reference;
};

Attribute intAttribute(std::string name, int64_t value);
Attribute intsAttribute(std::string name, Ints values);
Attribute floatAttribute(std::string name, float value);

/// The value that a Constant node with this attribute has. Empty if the engine lacks its type.
Tensor constantOf(const Attribute& attribute);

struct Node {
  std::string name;
  std::string domain;  // empty for the default domain
  std::string opType;
  std::vector<std::string> inputs;  // an empty name skips an optional input or output
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
  /// The values from outside that its graphs read. `sortNodes` finds them.
  std::vector<std::string> captured;
  /// Chooses among local functions of one name.
  std::string overload;
  /// The path of the PyTorch module that it came from, where the exporter recorded that.
  std::string module;
  /// The placeholders of the parameters that PyTorch traced it with, such as "p_fc_weight".
  std::vector<std::string> tracedWith;
  /// The version of its domain, where that is not the model's: it came from the file of a loss. Otherwise 0.
  int64_t opset = 0;

  bool is(std::string_view standardOp) const { return domain.empty() && opType == standardOp; }
  /// Empty if there is no such input or output.
  const std::string& input(size_t index) const;
  const std::string& output(size_t index = 0) const;
  /// Its inputs and what it captures.
  std::vector<std::string_view> reads() const;

  const Attribute* findAttribute(std::string_view attributeName) const;
  int64_t intAttribute(std::string_view attributeName, int64_t fallback) const;
  /// Such as "com.microsoft.Gelu".
  std::string qualifiedType() const;
  /// Its name, or else its first output's.
  const std::string& label() const { return name.empty() ? output() : name; }
  /// Such as "Conv node '/conv1/Conv'", for messages.
  std::string describe() const;
};

struct Initializer {
  std::string name;
  Tensor value;  // empty if the engine lacks its element type
  /// The file held it in a Constant node.
  bool wasConstant = false;
  /// Its whole TensorProto if `value` is empty, so that an export can keep it.
  std::string encoded;
  /// The tensor that it is a copy of, if the file stored both as one.
  std::string partedFrom;
};

struct Graph {
  std::string name;
  std::vector<Node> nodes;  // every node comes after those that it reads from
  std::vector<Initializer> initializers;
  std::vector<ValueInfo> inputs;  // without those that have an initializer
  std::vector<ValueInfo> outputs;
  /// Declarations of other values. Like those of the outputs they may be wrong, so nothing is computed from them.
  std::vector<ValueInfo> hints;
  /// From that exporter too. Each parameter stands in it as PARAMETER target='name'.
  std::string torchSignature;
};

struct OpsetImport {
  std::string domain;
  int64_t version = 0;
};

struct Model : Graph {
  int64_t irVersion = 0;
  std::string producer;
  std::vector<std::string> metadata;  // its entries, still encoded
  std::vector<OpsetImport> opsets;
  /// Its file kept tensors in other files.
  bool hasExternalData = false;

  /// 0 if the model does not import the domain.
  int64_t opsetVersion(std::string_view domain) const;
};

std::vector<std::string> namesOf(std::span<const ValueInfo> values);
/// Its nodes and those of the graphs inside them, each after those inside it.
std::vector<const Node*> allNodesOf(const Graph& graph);
std::vector<Node*> allNodesOf(Graph& graph);
/// Adds the nodes inside `node`, and then `node`.
void appendWithInnerNodes(const Node& node, std::vector<const Node*>& nodes);

}  // namespace gradlet::onnx
