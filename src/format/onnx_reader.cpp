// The numbers in the `case` labels are the field numbers of onnx.proto.
#include "format/onnx_reader.h"

#include <cstring>
#include <unordered_set>

#include "base/error.h"
#include "format/file_kind.h"
#include "format/node_order.h"
#include "format/wire_reader.h"

namespace gradlet::onnx {
namespace {

/// Narrow integers and 16-bit floats are stored one to a varint, as their bit patterns.
void appendLowBytes(std::vector<std::byte>& raw, const Ints& values, size_t width) {
  for (const int64_t& value : values) {
    const Bytes low = std::as_bytes(std::span(&value, 1)).first(width);
    raw.insert(raw.end(), low.begin(), low.end());
  }
}

Initializer readTensor(Bytes message) {
  std::string name;
  Shape shape;
  int64_t typeNumber = 0;
  Bytes raw;
  std::vector<std::byte> listed;
  Ints integers;
  bool isExternal = false;
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case 1: in.appendIntegers(shape); break;
      case 2: typeNumber = in.integer(); break;
      case 4: in.appendFixed(listed, sizeof(float)); break;
      case 5:
      case 7:
      case 11: in.appendIntegers(integers); break;
      case 8: name = in.string(); break;
      case 9: raw = in.bytes(); break;
      case 10: in.appendFixed(listed, sizeof(double)); break;
      case 14: isExternal = in.integer() == 1; break;
      default: break;
    }
  }
  const DType type = dtypeFromOnnx(typeNumber);
  if (sizeOf(type) == 0) {
    fail(ErrorCode::NotImplemented, "the tensor '", name, "' has the unsupported element type ", typeNumber);
  }
  if (isExternal) {
    fail(ErrorCode::NotImplemented, "the tensor '", name,
         "' is stored in a side file, which is not supported; save the model as one file");
  }
  appendLowBytes(listed, integers, sizeOf(type));
  try {
    return {name, Tensor::fromBytes(type, std::move(shape), raw.empty() ? Bytes(listed) : raw)};
  } catch (const Error& error) {
    fail(ErrorCode::InvalidProtobuf, "the tensor '", name, "' is damaged: ", error.what());
  }
}

Attribute readAttribute(Bytes message) {
  constexpr int64_t kFloatType = 1;
  constexpr int64_t kIntType = 2;
  Attribute attribute;
  std::vector<std::byte> floats;
  int64_t type = 0;
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case 1: attribute.name = in.string(); break;
      case 2:
      case 7: in.appendFixed(floats, sizeof(float)); break;
      case 3:
      case 8: in.appendIntegers(attribute.ints); break;
      case 4:
      case 9: attribute.strings.push_back(in.string()); break;
      case 5:
      case 10: attribute.tensors.push_back(readTensor(in.bytes()).value); break;
      case 20: type = in.integer(); break;
      default: break;
    }
  }
  attribute.floats.resize(floats.size() / sizeof(float));
  if (!floats.empty()) std::memcpy(attribute.floats.data(), floats.data(), floats.size());
  // Writers that follow proto3 leave zeros out.
  if (type == kFloatType) attribute.floats.resize(1);
  if (type == kIntType) attribute.ints.resize(1);
  return attribute;
}

std::string readDomain(const WireReader& in) {
  std::string domain = in.string();
  return domain == "ai.onnx" ? "" : domain;
}

Node readNode(Bytes message) {
  Node node;
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case 1: node.inputs.push_back(in.string()); break;
      case 2: node.outputs.push_back(in.string()); break;
      case 3: node.name = in.string(); break;
      case 4: node.opType = in.string(); break;
      case 5: node.attributes.push_back(readAttribute(in.bytes())); break;
      case 7: node.domain = readDomain(in); break;
      default: break;
    }
  }
  return node;
}

std::vector<Dimension> readShape(Bytes message) {
  std::vector<Dimension> shape;
  for (WireReader in(message); in.next();) {
    if (in.field() != 1) continue;
    Dimension& dimension = shape.emplace_back();
    for (WireReader part(in.bytes()); part.next();) {
      if (part.field() == 1) dimension.size = part.integer();
      if (part.field() == 2) dimension.symbol = part.string();
    }
  }
  return shape;
}

void readType(Bytes message, ValueInfo& value) {
  for (WireReader in(message); in.next();) {
    if (in.field() == 4) value.isSequence = true;
    if (in.field() != 1) continue;
    for (WireReader tensor(in.bytes()); tensor.next();) {
      if (tensor.field() == 1) value.type = dtypeFromOnnx(tensor.integer());
      if (tensor.field() == 2) value.shape = readShape(tensor.bytes());
    }
  }
}

ValueInfo readValueInfo(Bytes message) {
  ValueInfo value;
  for (WireReader in(message); in.next();) {
    if (in.field() == 1) value.name = in.string();
    if (in.field() == 2) readType(in.bytes(), value);
  }
  return value;
}

void readGraph(Bytes message, Model& model) {
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case 1: model.nodes.push_back(readNode(in.bytes())); break;
      case 5: model.initializers.push_back(readTensor(in.bytes())); break;
      case 11: model.inputs.push_back(readValueInfo(in.bytes())); break;
      case 12: model.outputs.push_back(readValueInfo(in.bytes())); break;
      case 15: fail(ErrorCode::NotImplemented, "sparse initializers are not supported");
      default: break;
    }
  }
  std::unordered_set<std::string_view> initialized;
  for (const Initializer& initializer : model.initializers) initialized.insert(initializer.name);
  std::erase_if(model.inputs, [&](const ValueInfo& input) { return initialized.contains(input.name); });
}

OpsetImport readOpset(Bytes message) {
  OpsetImport opset;
  for (WireReader in(message); in.next();) {
    if (in.field() == 1) opset.domain = readDomain(in);
    if (in.field() == 2) opset.version = in.integer();
  }
  return opset;
}

Model parseModel(Bytes file) {
  Model model;
  for (WireReader in(file); in.next();) {
    if (in.field() == 7) readGraph(in.bytes(), model);
    if (in.field() == 8) model.opsets.push_back(readOpset(in.bytes()));
  }
  if (model.outputs.empty() || model.opsets.empty()) {
    fail(ErrorCode::InvalidProtobuf, "it is cut off or is not an ONNX model (it has no ",
         model.outputs.empty() ? "graph outputs)" : "opset)");
  }
  return model;
}

}  // namespace

Model readModel(Bytes file, std::string_view role) {
  try {
    Model model = parseModel(file);
    sortNodes(model);
    return model;
  } catch (const Error& error) {
    const std::string_view kind = describeFileKind(file);
    if (error.code() == ErrorCode::InvalidProtobuf && !kind.empty()) {
      fail(error.code(), "Cannot read the ", role, ": expected an ONNX model, but the file is ", kind, ".");
    }
    fail(error.code(), "Cannot read the ", role, ": ", error.what(), ".");
  }
}

}  // namespace gradlet::onnx
