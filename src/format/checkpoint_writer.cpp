// ONNX Runtime wants every list and name to be present, even if empty, and itself writes lists sorted by name.
#include <cstring>

#include "base/checksum.h"
#include "base/error.h"
#include "checkpoint_generated.h"
#include "format/checkpoint.h"
#include "format/checkpoint_layout.h"
#include "store/computed.h"

namespace gradlet {
namespace {

using flatbuffers::Offset;

template <class Table>
using Offsets = std::vector<Offset<Table>>;

/// In ONNX Runtime's tables a tensor is a vector of bytes, and those follow their length.
using VectorLength = flatbuffers::uoffset_t;

uint64_t aligned(uint64_t size) { return roundUp<uint64_t>(size, 8); }

/// Everything of a checkpoint but the elements of its tensors.
class Tables {
 public:
  struct Placed {
    Tensor tensor;
    uint64_t offset;  // in the section of tensors
    flatbuffers::uoffset_t tableFromEnd;
  };

  Tables(const Checkpoint& checkpoint, bool isOutline) : isOutline_(isOutline) {
    for (const Parameter& parameter : checkpoint.parameters) sorted_[parameter.name] = &parameter;
    // A reader meets the tensors in this order.
    const Offsets<stored::Array> trainable = writeValues(true);
    const Offsets<stored::Array> frozen = writeValues(false);
    const auto weights = stored::CreateWeightsDirect(out_, &trainable, &frozen, false, isOutline);
    Offsets<stored::OptimizerGroup> groups;
    for (const std::string_view name : {kMomentsGroup, kBestValuesGroup}) {
      if (!checkpoint.hasOptimizerState) break;
      const Offsets<stored::Moments> state = writeState(name == kBestValuesGroup);
      if (state.empty() && name == kBestValuesGroup) break;
      groups.push_back(stored::CreateOptimizerGroupDirect(out_, std::string(name).c_str(), checkpoint.completedSteps,
                                                          checkpoint.initialLearningRate, &state));
    }
    stored::FinishCheckpointBuffer(
        out_, stored::CreateCheckpointDirect(out_, 2, weights, &groups, writeProperties(checkpoint)));
  }

  const std::vector<Placed>& tensors() const { return tensors_; }
  uint64_t tensorsSize() const { return tensorsSize_; }
  uint64_t size() const { return aligned(out_.GetSize()); }

  /// Copies them to `start` of a file, and returns the position of their root.
  uint32_t copyInto(std::byte* file, uint32_t start, uint32_t tensorsStart) const {
    std::memcpy(file + start, out_.GetBufferPointer(), out_.GetSize());
    for (const Placed& placed : isOutline_ ? std::span<const Placed>() : std::span(tensors_)) {
      auto* table = reinterpret_cast<flatbuffers::Table*>(file + start + out_.GetSize() - placed.tableFromEnd);
      uint8_t* field = table->GetAddressOf(stored::Array::VT_BYTES);
      const uint64_t vector = tensorsStart + placed.offset - sizeof(VectorLength);
      flatbuffers::WriteScalar(field, static_cast<uint32_t>(vector - (reinterpret_cast<std::byte*>(field) - file)));
    }
    return start + flatbuffers::ReadScalar<uint32_t>(out_.GetBufferPointer());
  }

 private:
  Offset<flatbuffers::String> writeText(std::string_view text) {
    require(out_.GetSize() + uint64_t{text.size()} < 1 << 29, "A checkpoint's names and properties end at 512 MiB.");
    return out_.CreateString(text.data(), text.size());
  }

  Offset<stored::Array> writeArray(std::string_view name, const Tensor& tensor) {
    const uint64_t offset = aligned(tensorsSize_ + sizeof(VectorLength));
    tensorsSize_ = offset + tensor.byteSize();
    const auto label = writeText(name);
    // Any offset will do to keep room for the one that `copyInto` writes.
    const Offset<flatbuffers::Vector<uint8_t>> bytes(isOutline_ ? 0 : label.o);
    const auto table =
        stored::CreateArray(out_, label, out_.CreateVector(tensor.shape()), static_cast<int32_t>(tensor.type()), bytes,
                            isOutline_ ? static_cast<int64_t>(offset) : -1);
    tensors_.push_back({tensor, offset, table.o});
    return table;
  }

  Offsets<stored::Array> writeValues(bool trainable) {
    Offsets<stored::Array> arrays;
    for (const auto& [name, parameter] : sorted_) {
      if (parameter->trainable == trainable) arrays.push_back(writeArray(name, parameter->shown()));
    }
    return arrays;
  }

  Offsets<stored::Moments> writeState(bool ofBestValues) {
    Offsets<stored::Moments> all;
    for (const auto& [name, parameter] : sorted_) {
      Offsets<stored::Array> own;
      const std::span best(&parameter->bestValue, parameter->bestValue ? 1 : 0);
      for (const Tensor& tensor : ofBestValues ? best : std::span(parameter->moments))
        own.push_back(writeArray(text("momentum", own.size()), store::converted(tensor, parameter->shownType())));
      if (!own.empty()) all.push_back(stored::CreateMomentsDirect(out_, parameter->name.c_str(), &own));
    }
    return all;
  }

  Offset<stored::Properties> writeProperties(const Checkpoint& checkpoint) {
    Offsets<stored::IntegerProperty> integers;
    Offsets<stored::FloatProperty> floats;
    Offsets<stored::TextProperty> texts;
    for (const auto& [key, value] : checkpoint.properties) {
      const auto name = writeText(key);
      if (const auto* integer = std::get_if<int64_t>(&value))
        integers.push_back(stored::CreateIntegerProperty(out_, name, *integer));
      if (const auto* real = std::get_if<float>(&value))
        floats.push_back(stored::CreateFloatProperty(out_, name, *real));
      if (const auto* string = std::get_if<std::string>(&value))
        texts.push_back(stored::CreateTextProperty(out_, name, writeText(*string)));
    }
    return stored::CreatePropertiesDirect(out_, &integers, &floats, &texts);
  }

  bool isOutline_;
  std::map<std::string_view, const Parameter*> sorted_;
  flatbuffers::FlatBufferBuilder out_;
  std::vector<Placed> tensors_;
  uint64_t tensorsSize_ = 0;
};

/// All that comes before the tensors.
Tensor writeHead(const Checkpoint& checkpoint, const Tables& outline) {
  const Tables forRuntime(checkpoint, false);
  const uint64_t rest = outline.size() + sizeof(uint64_t) + outline.tensorsSize() + sizeof(CheckpointTrailer);
  const bool fitsRuntime = sizeof(CheckpointHeader) + forRuntime.size() + rest < FLATBUFFERS_MAX_BUFFER_SIZE;
  CheckpointHeader header{.mark = kCheckpointMark};
  header.outlineStart = sizeof header + (fitsRuntime ? forRuntime.size() : 0);
  header.tensorsStart = header.outlineStart + outline.size() + sizeof(uint64_t);
  header.fileSize = header.outlineStart + rest;

  Tensor head(DType::Uint8, {header.tensorsStart});
  header.rootOffset = outline.copyInto(head.data(), header.outlineStart, header.tensorsStart);
  if (fitsRuntime) header.rootOffset = forRuntime.copyInto(head.data(), sizeof header, header.tensorsStart);
  std::memcpy(head.data(), &header, sizeof header);
  Checksum checksum;
  checksum.add({head.data(), head.byteSize() - sizeof(uint64_t)});
  head.reinterpreted(DType::Uint64).elements<uint64_t>().back() = checksum.value();
  return head;
}

}  // namespace

store::OutputFile layOutCheckpoint(const Checkpoint& checkpoint) {
  const Tables outline(checkpoint, true);
  std::vector<Tensor> parts{writeHead(checkpoint, outline)};
  const auto checksum = std::make_shared<Checksum>();
  const auto addChecked = [&](const Tensor& part) {
    parts.push_back(store::computed(part.type(), part.shape(), [part, checksum](int64_t first, int64_t count) {
      Tensor piece = store::readElements(part, first, count);
      checksum->add({piece.data(), piece.byteSize()});
      return piece;
    }));
  };
  uint64_t end = 0;
  for (const Tables::Placed& placed : outline.tensors()) {
    const Tensor gap(DType::Uint8, {static_cast<int64_t>(placed.offset - end)});
    const auto length = static_cast<VectorLength>(placed.tensor.byteSize());
    std::memcpy(gap.data() + gap.byteSize() - sizeof length, &length, sizeof length);
    addChecked(gap);
    addChecked(placed.tensor);
    end = placed.offset + placed.tensor.byteSize();
  }
  parts.push_back(store::computed(DType::Int64, {2}, [checksum](int64_t, int64_t) {
    return Tensor::fromInts({static_cast<int64_t>(kCheckpointMark), static_cast<int64_t>(checksum->value())});
  }));
  return {"checkpoint", std::move(parts)};
}

Tensor joinCheckpoint(store::OutputFile file) {
  require(file.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "The checkpoint takes ", file.size(),
          " bytes, and one block of memory ends at 2 GiB. Save it in pieces, with GradletSaveCheckpointFile.");
  return file.readAll();
}

}  // namespace gradlet
