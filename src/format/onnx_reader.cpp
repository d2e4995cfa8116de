// The numbers in the `case` labels are the field numbers of onnx.proto.
#include "format/onnx_reader.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "format/wire_reader.h"

namespace gradlet::onnx {
namespace {

constexpr uint64_t kGraphField = 7;
constexpr uint64_t kInitializerField = 5;

void readGraphField(const WireReader& in, Graph& graph, TensorReader& tensors, int depth);

Graph readGraph(Bytes message, TensorReader& tensors, int depth) {
  if (depth > kDeepestNesting) fail(ErrorCode::InvalidGraph, "its graphs nest more than ", kDeepestNesting, " deep");
  Graph graph;
  for (WireReader in(message); in.next();) readGraphField(in, graph, tensors, depth);
  return graph;
}

Attribute readAttribute(Bytes message, TensorReader& tensors, int depth) {
  Attribute attribute;
  std::vector<std::byte> floats;
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case 1: attribute.name = in.string(); break;
      // Of a single value that is given twice, the later one counts.
      case 2: floats.clear(); [[fallthrough]];
      case 7: in.appendFixed(floats, sizeof(float)); break;
      case 3: attribute.ints.clear(); [[fallthrough]];
      case 8: in.appendIntegers(attribute.ints); break;
      case 4: attribute.strings.clear(); [[fallthrough]];
      case 9: attribute.strings.push_back(in.string()); break;
      case 5:
      case 10: attribute.tensors.push_back(tensors.read(in.bytes()).value); break;
      case 6:
      case 11: attribute.graphs.push_back(readGraph(in.bytes(), tensors, depth + 1)); break;
      case 14: attribute.encodedType = in.string(); break;
      case 20: attribute.kind = static_cast<Attribute::Kind>(in.integer()); break;
      case 21: attribute.reference = in.string(); break;
      case 22: attribute.tensors.push_back(readSparseTensor(in.bytes()).value); break;
      default: break;
    }
  }
  attribute.floats.resize(floats.size() / sizeof(float));
  if (!floats.empty()) std::memcpy(attribute.floats.data(), floats.data(), floats.size());
  // Writers that follow proto3 leave zeros out.
  if (attribute.kind == Attribute::Kind::Float) attribute.floats.resize(1);
  if (attribute.kind == Attribute::Kind::Int) attribute.ints.resize(1);
  if (attribute.name == "sparse_value") {
    attribute.name = "value";
    attribute.kind = Attribute::Kind::Tensor;
  }
  return attribute;
}

std::string readDomain(const WireReader& in) {
  std::string domain = in.string();
  return domain == "ai.onnx" ? "" : domain;
}

/// The value of a metadata entry if it has this key, or else nothing.
std::string valueUnder(std::string_view key, Bytes entry) {
  std::array<std::string, 2> parts;
  for (WireReader in(entry); in.next();) parts[in.field() == 1 ? 0 : 1] = in.string();
  return parts[0] == key ? parts[1] : "";
}

/// PyTorch lists a node's scopes as ['', 'encoder', 'encoder.query', 'linear']: the modules, then the operator.
void readModulePath(Bytes entry, Node& node) {
  const std::string scopes = valueUnder("pkg.torch.onnx.name_scopes", entry);
  const size_t end = scopes.rfind("', '");
  if (end == std::string::npos || end == 0) return;
  const size_t begin = scopes.rfind('\'', end - 1) + 1;
  node.module = scopes.substr(begin, end - begin);
}

/// The record is the traced call, as in "...(args = (%tanh, %p_gain), kwargs = {})".
void readTracedParameters(Bytes entry, Node& node) {
  const std::string call = valueUnder("pkg.torch.onnx.fx_node", entry);
  for (size_t start = call.find("%p_"); start < call.size(); start = call.find("%p_", start + 1))
    node.tracedWith.push_back(call.substr(start + 1, call.find_first_of(",)]} %", start + 1) - start - 1));
}

Node readNode(Bytes message, TensorReader& tensors, int depth) {
  Node node;
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case 1: node.inputs.push_back(in.string()); break;
      case 2: node.outputs.push_back(in.string()); break;
      case 3: node.name = in.string(); break;
      case 4: node.opType = in.string(); break;
      case 5: node.attributes.push_back(readAttribute(in.bytes(), tensors, depth)); break;
      case 7: node.domain = readDomain(in); break;
      case 8: node.overload = in.string(); break;
      case 9:
        readModulePath(in.bytes(), node);
        readTracedParameters(in.bytes(), node);
        break;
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

void readTensorType(Bytes type, ValueInfo& value) {
  for (WireReader in(type); in.next();) {
    if (in.field() != 1) continue;
    for (WireReader tensor(in.bytes()); tensor.next();) {
      if (tensor.field() == 1) value.type = dtypeFromOnnx(tensor.integer());
      if (tensor.field() == 2) value.shape = readShape(tensor.bytes());
    }
  }
}

void readType(const WireReader& field, ValueInfo& value) {
  readTensorType(field.bytes(), value);
  if (value.type != DType::Undefined) return;
  for (WireReader in(field.bytes()); in.next();) {
    value.otherType = field.string();
    value.isSequence = in.field() == 4;
    // An optional tensor is fed and fetched as a tensor.
    for (WireReader optional(in.field() == 9 ? in.bytes() : Bytes()); optional.next();)
      readTensorType(optional.bytes(), value);
  }
}

ValueInfo readValueInfo(Bytes message) {
  ValueInfo value;
  for (WireReader in(message); in.next();) {
    if (in.field() == 1) value.name = in.string();
    if (in.field() == 2) readType(in, value);
    if (in.field() != 4) continue;
    const std::string kind = valueUnder("pkg.torch.export.graph_signature.InputSpec.kind", in.bytes());
    value.wasBuffer = value.wasBuffer || kind == "BUFFER" || kind == "CONSTANT_TENSOR";
    value.foldedFrom += valueUnder("pkg.onnxscript.optimizer.folded_from", in.bytes());
  }
  return value;
}

void readGraphField(const WireReader& in, Graph& graph, TensorReader& tensors, int depth) {
  if (std::ssize(graph.nodes) > limits().nodes)
    fail(ErrorCode::InvalidGraph, "it has more than ", limits().nodes, " nodes");
  switch (in.field()) {
    case 1: return graph.nodes.push_back(readNode(in.bytes(), tensors, depth));
    case 2: graph.name = in.string(); return;
    case 5: return graph.initializers.push_back(tensors.read(in.bytes()));
    case 11: return graph.inputs.push_back(readValueInfo(in.bytes()));
    case 12: return graph.outputs.push_back(readValueInfo(in.bytes()));
    case 13: return graph.hints.push_back(readValueInfo(in.bytes()));
    case 15: return graph.initializers.push_back(readSparseTensor(in.bytes()));
    case 16: graph.torchSignature += valueUnder("pkg.torch.export.ExportedProgram.graph_signature", in.bytes()); return;
    default: return;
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

Function readFunction(Bytes message, TensorReader& tensors) {
  Function function;
  Node& signature = function.signature;
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case 1: signature.opType = in.string(); break;
      case 4: signature.inputs.push_back(in.string()); break;
      case 5: signature.outputs.push_back(in.string()); break;
      case 7: function.nodes.push_back(readNode(in.bytes(), tensors, 0)); break;
      case 9: function.opsets.push_back(readOpset(in.bytes())); break;
      case 10: signature.domain = readDomain(in); break;
      case 11: signature.attributes.push_back(readAttribute(in.bytes(), tensors, 0)); break;
      case 13: signature.overload = in.string(); break;
      default: break;
    }
  }
  return function;
}

void readModelField(const WireReader& in, Parsed& parsed) {
  switch (in.field()) {
    case 1: parsed.model.irVersion = in.integer(); return;
    case 2: parsed.model.producer = in.string(); return;
    case 8: return parsed.model.opsets.push_back(readOpset(in.bytes()));
    case 14: return parsed.model.metadata.push_back(in.string());
    case 25: return parsed.functions.push_back(readFunction(in.bytes(), parsed.tensors));
    default: return;
  }
}

}  // namespace

void OnnxReader::append(Bytes chunk, Parsed& parsed) {
  // Room is made for a field's claimed size only once this much of it has really come.
  constexpr size_t kBelievable = 1 << 16;
  while (!chunk.empty()) {
    const uint64_t size = sizeOfNext(unfinished_.empty() ? chunk : unfinished_);
    uint64_t wanted = size == 0 ? 1 : size - unfinished_.size();
    const bool isWhole = unfinished_.empty() && size <= chunk.size();
    if (!isWhole && unfinished_.size() <= kBelievable)
      wanted = std::min<uint64_t>(wanted, kBelievable + 1 - unfinished_.size());
    if (arriving_) wanted = arriving_.byteSize() - arrived_;
    const Bytes part = chunk.first(std::min<uint64_t>(wanted, chunk.size()));
    chunk = chunk.subspan(part.size());
    if (arriving_) {
      receive(part);
    } else if (part.size() == size) {
      take(part, parsed);
      continue;
    } else {
      const bool wasBelievable = unfinished_.size() > kBelievable;
      if (wasBelievable) unfinished_.reserve(size);
      unfinished_.insert(unfinished_.end(), part.begin(), part.end());
      if (!wasBelievable && unfinished_.size() > kBelievable && unfinished_.size() < size) divertElements(parsed);
    }
    if (!arriving_ && sizeOfNext(unfinished_) == unfinished_.size()) take(std::exchange(unfinished_, {}), parsed);
  }
}

void OnnxReader::receive(Bytes elements) {
  arriving_.writeBytes(arrived_, elements);
  arrived_ += elements.size();
  leftOfGraph_ -= elements.size();
  if (arrived_ == arriving_.byteSize()) arriving_ = {};
}

void OnnxReader::divertElements(Parsed& parsed) {
  constexpr uint64_t kFloatData = 4;
  constexpr uint64_t kRawData = 9;
  const WireReader::Header outer = WireReader::peek(unfinished_).value_or(WireReader::Header());
  if (leftOfGraph_ == 0 || outer.field != kInitializerField) return;
  const Bytes message = Bytes(unfinished_).subspan(outer.size);
  size_t start = 0;
  WireReader::Header field;
  // Finds the field that is cut off.
  for (;; start += field.size + field.payloadSize) {
    field = WireReader::peek(message.subspan(start)).value_or(WireReader::Header());
    if (field.size == 0 || field.payloadSize > message.size() - start - field.size) break;
  }
  const bool fits = field.payloadSize <= outer.payloadSize - start - field.size;
  if ((field.field != kRawData && field.field != kFloatData) || !fits) return;
  arriving_ = parsed.tensors.beginElements(message.first(start), field.payloadSize);
  if (!arriving_) return;
  arrived_ = 0;
  leftOfGraph_ -= field.size;
  receive(message.subspan(start + field.size));

  // What is kept becomes the same initializer without that field. Its new length is padded to the old one's bytes.
  uint64_t length = outer.payloadSize - field.size - field.payloadSize;
  size_t next = 1;
  while (unfinished_[next - 1] >= std::byte{0x80}) ++next;
  for (; next < outer.size; ++next, length >>= 7)
    unfinished_[next] = static_cast<std::byte>((length & 0x7f) | (next + 1 < outer.size ? 0x80 : 0));
  unfinished_.resize(outer.size + start);
}

void OnnxReader::requireEnd() const {
  if (leftOfGraph_ > 0 || !unfinished_.empty()) {
    const uint64_t expected = std::max({leftOfGraph_, sizeOfNext(unfinished_), uint64_t{unfinished_.size() + 1}});
    fail(ErrorCode::InvalidProtobuf, "it is cut off or is not an ONNX model (at least ", expected - unfinished_.size(),
         " more bytes should follow)");
  }
}

uint64_t OnnxReader::sizeOfNext(Bytes bytes) const {
  const std::optional<WireReader::Header> header = WireReader::peek(bytes);
  if (!header) return 0;
  const uint64_t room = leftOfGraph_ > 0 ? leftOfGraph_ : kMaxElements;
  if (header->payloadSize > room || header->size + header->payloadSize > room) {
    if (leftOfGraph_ == 0 && header->field == kGraphField)
      fail(ErrorCode::InvalidProtobuf,
           "it claims more than the format's limit of 2 GiB; keep its weights in side files");
    fail(ErrorCode::InvalidProtobuf, "it is damaged or is not an ONNX model (field ", header->field, " is too long)");
  }
  return leftOfGraph_ == 0 && header->field == kGraphField ? header->size : header->size + header->payloadSize;
}

void OnnxReader::take(Bytes field, Parsed& parsed) {
  const WireReader::Header header = WireReader::peek(field).value_or(WireReader::Header());
  if (leftOfGraph_ == 0 && header.field == kGraphField) {
    leftOfGraph_ = header.payloadSize;
    return;
  }
  WireReader in(field);
  in.next();
  if (leftOfGraph_ == 0) return readModelField(in, parsed);
  leftOfGraph_ -= field.size();
  readGraphField(in, parsed.model, parsed.tensors, 0);
}

}  // namespace gradlet::onnx
