// The first argument of each call on `out` is a field number of onnx.proto.
#include <algorithm>
#include <utility>

#include "base/function_ref.h"
#include "format/model_file.h"

namespace gradlet::onnx {
namespace {

/// Without a destination it only counts, which is how a nested message learns its length.
class WireWriter {
 public:
  explicit WireWriter(std::vector<Tensor>* destination = nullptr) : destination_(destination) {}

  uint64_t size() const { return size_; }

  /// Ends the current part.
  void flush() {
    destination_->push_back(Tensor::fromBytes(DType::Uint8, {std::ssize(unflushed_)}, unflushed_));
    unflushed_.clear();
  }

  /// Large weights become parts of their own, so they are not copied.
  void elements(int field, const Tensor& tensor) {
    constexpr size_t kLargestCopied = 1 << 16;
    if (tensor.byteSize() <= kLargestCopied && tensor.loadedData() != nullptr)
      return bytes(field, {tensor.data(), tensor.byteSize()});
    varint(field << 3 | 2);
    varint(tensor.byteSize());
    size_ += tensor.byteSize();
    if (destination_ == nullptr) return;
    flush();
    destination_->push_back(tensor);
  }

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

  void raw(Bytes value) {
    if (destination_ != nullptr) unflushed_.insert(unflushed_.end(), value.begin(), value.end());
    size_ += value.size();
  }

 private:
  void varint(uint64_t value) {
    do {
      const auto byte = static_cast<std::byte>((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
      raw({&byte, 1});
      value >>= 7;
    } while (value != 0);
  }

  std::vector<Tensor>* destination_;
  std::vector<std::byte> unflushed_;
  uint64_t size_ = 0;
};

void describeTensor(WireWriter& out, const Tensor& tensor) {
  for (const int64_t size : tensor.shape()) out.integer(1, size);
  out.integer(2, static_cast<int64_t>(tensor.type()));
}

void writeTensor(WireWriter& parent, int field, const std::string& name, const Tensor& tensor) {
  const Tensor packed = packedForFile(tensor);
  parent.message(field, [&](WireWriter& out) {
    describeTensor(out, tensor);
    out.string(8, name);
    out.elements(9, packed);
  });
}

void writeGraph(WireWriter& out, const Graph& graph);

void writeAttribute(WireWriter& out, const Attribute& attribute) {
  using Kind = Attribute::Kind;
  out.string(1, attribute.name);
  for (const float value : attribute.floats) out.real(attribute.kind == Kind::Float ? 2 : 7, value);
  for (const int64_t value : attribute.ints) out.integer(attribute.kind == Kind::Int ? 3 : 8, value);
  for (const std::string& value : attribute.strings) out.string(attribute.kind == Kind::String ? 4 : 9, value);
  for (const Tensor& value : attribute.tensors) writeTensor(out, attribute.kind == Kind::Tensor ? 5 : 10, "", value);
  for (const Graph& value : attribute.graphs)
    out.message(attribute.kind == Kind::Graph ? 6 : 11, [&](WireWriter& inner) { writeGraph(inner, value); });
  if (!attribute.encodedType.empty()) out.string(14, attribute.encodedType);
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
  if (!value.otherType.empty()) return out.string(2, value.otherType);
  if (value.type == DType::Undefined) return;
  out.message(2, [&](WireWriter& type) {
    type.message(1, [&](WireWriter& tensor) {
      tensor.integer(1, static_cast<int64_t>(value.type));
      if (const auto& shape = value.shape) tensor.message(2, [&](WireWriter& inner) { writeShape(inner, *shape); });
    });
  });
}

void writeGraph(WireWriter& out, const Graph& graph) {
  for (const Node& node : graph.nodes) out.message(1, [&](WireWriter& inner) { writeNode(inner, node); });
  out.string(2, graph.name.empty() ? "model" : graph.name);
  for (const Initializer& initializer : graph.initializers) {
    if (initializer.encoded.empty()) {
      writeTensor(out, 5, initializer.name, initializer.value);
    } else {
      out.message(5, [&](WireWriter& inner) {
        inner.raw(std::as_bytes(std::span(initializer.encoded)));
        // It may have been renamed, and the later name counts.
        inner.string(8, initializer.name);
      });
    }
  }
  for (const ValueInfo& input : graph.inputs) out.message(11, [&](WireWriter& inner) { writeValueInfo(inner, input); });
  for (const ValueInfo& output : graph.outputs)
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

uint64_t sizeOfFile(const Model& model) {
  WireWriter counter;
  writeFile(counter, model);
  return counter.size();
}

std::vector<Tensor> partsOfFile(const Model& model) {
  const uint64_t size = sizeOfFile(model);
  require(size <= kMaxElements, "The model would take ", size,
          " bytes, and an .onnx file ends at 2 GiB. Export it with exportFiles.");
  std::vector<Tensor> parts;
  WireWriter out(&parts);
  writeFile(out, model);
  out.flush();
  return parts;
}

/// The TensorProto of an initializer whose elements are in another file.
std::string encodeExternal(const Initializer& initializer, std::string_view location, uint64_t offset, uint64_t size) {
  std::vector<Tensor> parts;
  WireWriter out(&parts);
  describeTensor(out, initializer.value);
  const auto addEntry = [&](std::string_view key, std::string_view value) {
    out.message(13, [&](WireWriter& entry) {
      entry.string(1, key);
      entry.string(2, value);
    });
  };
  addEntry("location", location);
  addEntry("offset", text(offset));
  addEntry("length", text(size));
  out.integer(14, 1);
  out.flush();
  return {reinterpret_cast<const char*>(parts[0].data()), parts[0].byteSize()};
}

/// Leaves the larger initializers of `model` pointing into the files that it returns.
std::vector<store::OutputFile> moveToExternalData(Model& model, const std::string& name) {
  // Runtimes want shapes and other settings in the model itself. The onnx package draws the line here too.
  constexpr size_t kSmallestMoved = 1024;
  // A browser must be able to hold each file in one ArrayBuffer.
  constexpr uint64_t kLargestFile = 2'000'000'000;
  // Runtimes map the file, and use its tensors in place.
  constexpr uint64_t kAlignment = 64;
  std::vector<store::OutputFile> files;
  std::vector<Tensor> parts;
  uint64_t end = 0;
  const auto currentName = [&] { return files.empty() ? name + "_data" : text(name, "_data_", files.size()); };
  const auto endFile = [&] {
    if (!parts.empty()) files.emplace_back(currentName(), std::exchange(parts, {}));
    end = 0;
  };
  for (Initializer& initializer : model.initializers) {
    const Tensor elements = packedForFile(initializer.value);
    if (elements.byteSize() < kSmallestMoved) continue;
    if (roundUp(end, kAlignment) + elements.byteSize() > kLargestFile) endFile();
    const uint64_t offset = roundUp(end, kAlignment);
    parts.push_back(Tensor::deferred(DType::Uint8, {static_cast<int64_t>(offset - end)}));
    parts.push_back(elements);
    end = offset + elements.byteSize();
    // A location starts from the model's own folder.
    const std::string path = currentName();
    initializer.encoded = encodeExternal(initializer, path.substr(path.rfind('/') + 1), offset, elements.byteSize());
  }
  endFile();
  return files;
}

}  // namespace

store::OutputFile writeModel(const Model& model) { return {"", partsOfFile(model)}; }

std::vector<store::OutputFile> writeModelFiles(const Model& model, const std::string& name) {
  require(!name.empty() && !name.ends_with('/'), "The name of a model's file must not be empty or end in '/'.");
  Model written = model;
  std::vector<store::OutputFile> files;
  if (model.hasExternalData || sizeOfFile(model) > kMaxElements) files = moveToExternalData(written, name);
  files.emplace(files.begin(), name, partsOfFile(written));
  return files;
}

}  // namespace gradlet::onnx
