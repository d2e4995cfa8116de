// The first argument of each call on `out` is a field number of onnx.proto.
#include <algorithm>

#include "base/function_ref.h"
#include "format/model_file.h"

namespace gradlet::onnx {
namespace {

/// Without a destination it only counts, which is how a nested message learns its length. So the weights
/// are copied once, into a file of just the right size.
class WireWriter {
 public:
  explicit WireWriter(std::byte* destination = nullptr) : destination_(destination) {}

  uint64_t size() const { return size_; }

  void integer(int field, int64_t value) {
    varint(field << 3);
    varint(value);
  }

  void real(int field, float value) {
    varint(field << 3 | 5);
    raw(std::as_bytes(std::span(&value, 1)));
  }

  void bytes(int field, Bytes value) {
    message(field, [&](WireWriter& out) { out.raw(value); });
  }

  void string(int field, std::string_view value) { bytes(field, std::as_bytes(std::span(value))); }

  void message(int field, FunctionRef<void(WireWriter&)> write) {
    WireWriter counter;
    write(counter);
    varint(field << 3 | 2);
    varint(counter.size_);
    if (destination_ == nullptr) {
      size_ += counter.size_;
    } else {
      write(*this);
    }
  }

 private:
  void varint(uint64_t value) {
    do {
      const auto byte = static_cast<std::byte>((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
      raw({&byte, 1});
      value >>= 7;
    } while (value != 0);
  }

  void raw(Bytes value) {
    if (destination_ != nullptr) std::ranges::copy(value, destination_ + size_);
    size_ += value.size();
  }

  std::byte* destination_;
  uint64_t size_ = 0;
};

void writeTensor(WireWriter& parent, int field, const std::string& name, const Tensor& tensor) {
  parent.message(field, [&](WireWriter& out) {
    for (const int64_t size : tensor.shape()) out.integer(1, size);
    out.integer(2, static_cast<int64_t>(tensor.type()));
    out.string(8, name);
    out.bytes(9, {tensor.data(), tensor.byteSize()});
  });
}

void writeAttribute(WireWriter& out, const Attribute& attribute) {
  using Kind = Attribute::Kind;
  out.string(1, attribute.name);
  for (const float value : attribute.floats) out.real(attribute.kind == Kind::Float ? 2 : 7, value);
  for (const int64_t value : attribute.ints) out.integer(attribute.kind == Kind::Int ? 3 : 8, value);
  for (const std::string& value : attribute.strings) out.string(attribute.kind == Kind::String ? 4 : 9, value);
  for (const Tensor& value : attribute.tensors) writeTensor(out, attribute.kind == Kind::Tensor ? 5 : 10, "", value);
  out.integer(20, static_cast<int64_t>(attribute.kind));
}

void writeNode(WireWriter& out, const Node& node) {
  for (const std::string& input : node.inputs) out.string(1, input);
  for (const std::string& output : node.outputs) out.string(2, output);
  out.string(3, node.name);
  out.string(4, node.opType);
  for (const Attribute& attribute : node.attributes)
    out.message(5, [&](WireWriter& inner) { writeAttribute(inner, attribute); });
  out.string(7, node.domain);
}

void writeShape(WireWriter& out, const std::vector<Dimension>& shape) {
  for (const Dimension& dimension : shape) {
    out.message(1, [&](WireWriter& inner) {
      if (dimension.size >= 0) inner.integer(1, dimension.size);
      if (dimension.size < 0 && !dimension.symbol.empty()) inner.string(2, dimension.symbol);
    });
  }
}

void writeValueInfo(WireWriter& out, const ValueInfo& value) {
  out.string(1, value.name);
  if (value.type == DType::Undefined) return;
  out.message(2, [&](WireWriter& type) {
    type.message(1, [&](WireWriter& tensor) {
      tensor.integer(1, static_cast<int64_t>(value.type));
      if (const auto& shape = value.shape) tensor.message(2, [&](WireWriter& inner) { writeShape(inner, *shape); });
    });
  });
}

void writeGraph(WireWriter& out, const Model& model) {
  for (const Node& node : model.nodes) out.message(1, [&](WireWriter& inner) { writeNode(inner, node); });
  out.string(2, model.graphName.empty() ? "model" : model.graphName);
  for (const Initializer& initializer : model.initializers) writeTensor(out, 5, initializer.name, initializer.value);
  for (const ValueInfo& input : model.inputs) out.message(11, [&](WireWriter& inner) { writeValueInfo(inner, input); });
  for (const ValueInfo& output : model.outputs)
    out.message(12, [&](WireWriter& inner) { writeValueInfo(inner, output); });
}

void writeFile(WireWriter& out, const Model& model) {
  // Before version 4, every initializer had to be an input too.
  out.integer(1, std::max<int64_t>(model.irVersion, 4));
  out.string(2, "gradlet");
  out.message(7, [&](WireWriter& inner) { writeGraph(inner, model); });
  for (const OpsetImport& opset : model.opsets) {
    out.message(8, [&](WireWriter& inner) {
      inner.string(1, opset.domain);
      inner.integer(2, opset.version);
    });
  }
  for (const std::string& entry : model.metadata) out.string(14, entry);
}

}  // namespace

Tensor writeModel(const Model& model) {
  WireWriter counter;
  writeFile(counter, model);
  require(counter.size() <= kMaxElements, "The model would take ", counter.size(),
          " bytes, and an .onnx file ends at 2 GiB.");
  Tensor file(DType::Uint8, {static_cast<int64_t>(counter.size())});
  WireWriter out(file.data());
  writeFile(out, model);
  return file;
}

}  // namespace gradlet::onnx
