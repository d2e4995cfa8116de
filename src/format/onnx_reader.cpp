// The numbers in the `case` labels are the field numbers of onnx.proto.
#include <charconv>
#include <cstring>

#include "format/model_file.h"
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

/// Where a tensor lies in a side file.
struct ExternalPlace {
  std::string path;
  uint64_t offset = 0;

  void readEntry(Bytes message) {
    std::string key;
    std::string value;
    for (WireReader in(message); in.next();) (in.field() == 1 ? key : value) = in.string();
    if (key == "location") path = value;
    const bool isNumber =
        key != "offset" || std::from_chars(value.data(), value.data() + value.size(), offset).ec == std::errc();
    if (!isNumber) fail(ErrorCode::InvalidProtobuf, "the offset '", value, "' into a side file is not a number");
  }

  Bytes find(const SideFiles& sideFiles, uint64_t size) const {
    const auto found = sideFiles.find(sideFileKey(path));
    if (found == sideFiles.end()) {
      fail(ErrorCode::NoSuchFile, "it is in the side file '", path,
           "', which was not given; pass it in the option externalData");
    }
    return partOfSideFile(found->second, offset, size);
  }
};

Initializer readTensor(Bytes message, const SideFiles& sideFiles) {
  std::string name;
  Shape shape;
  int64_t typeNumber = 0;
  Bytes raw;
  std::vector<std::byte> listed;
  Ints integers;
  bool isExternal = false;
  ExternalPlace place;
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
      case 13: place.readEntry(in.bytes()); break;
      case 14: isExternal = in.integer() == 1; break;
      default: break;
    }
  }
  const DType type = dtypeFromOnnx(typeNumber);
  if (type == DType::Undefined || type == DType::String) {
    fail(ErrorCode::NotImplemented, "the tensor '", name, "' has the unsupported element type ", typeNumber);
  }
  appendLowBytes(listed, integers, sizeOf(type));
  try {
    if (isExternal) raw = place.find(sideFiles, static_cast<uint64_t>(elementCount(shape)) * sizeOf(type));
    return {name, Tensor::fromBytes(type, std::move(shape), raw.empty() ? Bytes(listed) : raw)};
  } catch (const Error& error) {
    fail(isExternal ? error.code() : ErrorCode::InvalidProtobuf, "the tensor '", name, "' is unusable: ", error.what());
  }
}

Attribute readAttribute(Bytes message, const SideFiles& sideFiles) {
  Attribute attribute;
  std::vector<std::byte> floats;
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
      case 10: attribute.tensors.push_back(readTensor(in.bytes(), sideFiles).value); break;
      case 20: attribute.kind = static_cast<Attribute::Kind>(in.integer()); break;
      default: break;
    }
  }
  attribute.floats.resize(floats.size() / sizeof(float));
  if (!floats.empty()) std::memcpy(attribute.floats.data(), floats.data(), floats.size());
  // Writers that follow proto3 leave zeros out.
  if (attribute.kind == Attribute::Kind::Float) attribute.floats.resize(1);
  if (attribute.kind == Attribute::Kind::Int) attribute.ints.resize(1);
  return attribute;
}

std::string readDomain(const WireReader& in) {
  std::string domain = in.string();
  return domain == "ai.onnx" ? "" : domain;
}

Node readNode(Bytes message, const SideFiles& sideFiles) {
  Node node;
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case 1: node.inputs.push_back(in.string()); break;
      case 2: node.outputs.push_back(in.string()); break;
      case 3: node.name = in.string(); break;
      case 4: node.opType = in.string(); break;
      case 5: node.attributes.push_back(readAttribute(in.bytes(), sideFiles)); break;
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

void readGraph(Bytes message, Model& model, const SideFiles& sideFiles) {
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case 1: model.nodes.push_back(readNode(in.bytes(), sideFiles)); break;
      case 2: model.graphName = in.string(); break;
      case 5: model.initializers.push_back(readTensor(in.bytes(), sideFiles)); break;
      case 11: model.inputs.push_back(readValueInfo(in.bytes())); break;
      case 12: model.outputs.push_back(readValueInfo(in.bytes())); break;
      case 13: model.hints.push_back(readValueInfo(in.bytes())); break;
      case 15: fail(ErrorCode::NotImplemented, "sparse initializers are not supported");
      default: break;
    }
  }
}

OpsetImport readOpset(Bytes message) {
  OpsetImport opset;
  for (WireReader in(message); in.next();) {
    if (in.field() == 1) opset.domain = readDomain(in);
    if (in.field() == 2) opset.version = in.integer();
  }
  return opset;
}

}  // namespace

Model parseOnnxModel(Bytes file, const SideFiles& sideFiles) {
  Model model;
  for (WireReader in(file); in.next();) {
    switch (in.field()) {
      case 1: model.irVersion = in.integer(); break;
      case 7: readGraph(in.bytes(), model, sideFiles); break;
      case 8: model.opsets.push_back(readOpset(in.bytes())); break;
      case 14: model.metadata.push_back(in.string()); break;
      default: break;
    }
  }
  return model;
}

}  // namespace gradlet::onnx
