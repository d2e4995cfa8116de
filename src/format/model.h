// An ONNX model in memory, independent of the file format that it came from.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace gradlet::onnx {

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
};

/// A single number, string or tensor is held as a list of one.
struct Attribute {
  /// Numbered as in onnx.proto, where the other numbers are lists and graphs.
  enum class Kind : uint8_t { Undefined = 0, Float = 1, Int = 2, String = 3, Tensor = 4 };

  std::string name;
  Kind kind = Kind::Undefined;
  Ints ints;
  std::vector<float> floats;
  std::vector<std::string> strings;
  std::vector<Tensor> tensors;
};

struct Node {
  std::string name;
  std::string domain;  // empty for the default domain
  std::string opType;
  std::vector<std::string> inputs;  // an empty name skips an optional input or output
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;

  const Attribute* findAttribute(std::string_view attributeName) const;
  int64_t intAttribute(std::string_view attributeName, int64_t fallback) const;
  /// Such as "Conv node '/conv1/Conv'", for messages.
  std::string describe() const;
};

struct Initializer {
  std::string name;
  Tensor value;
};

struct OpsetImport {
  std::string domain;
  int64_t version = 0;
};

struct Model {
  int64_t irVersion = 0;
  std::string graphName;
  std::vector<std::string> metadata;  // its entries, still encoded
  std::vector<OpsetImport> opsets;
  std::vector<Node> nodes;  // every node comes after those that it reads from
  std::vector<Initializer> initializers;
  std::vector<ValueInfo> inputs;  // without those that have an initializer
  std::vector<ValueInfo> outputs;
  /// Declarations of other values. Like those of the outputs they may be wrong, so nothing is computed from them.
  std::vector<ValueInfo> hints;

  /// 0 if the model does not import the domain.
  int64_t opsetVersion(std::string_view domain) const;
};

std::vector<std::string> namesOf(std::span<const ValueInfo> values);

}  // namespace gradlet::onnx
