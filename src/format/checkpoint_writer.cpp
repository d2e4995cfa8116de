// ONNX Runtime wants every list and name to be present, even if empty, and itself writes lists sorted by name.
#include "base/error.h"
#include "checkpoint_generated.h"
#include "format/checkpoint.h"

namespace gradlet {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

template <class Table>
using Offsets = std::vector<Offset<Table>>;
using SortedParameters = std::map<std::string_view, const Parameter*>;

Offset<stored::Array> writeArray(FlatBufferBuilder& out, const std::string& name, const Tensor& tensor) {
  const auto bytes = out.CreateVector(reinterpret_cast<const uint8_t*>(tensor.data()), tensor.byteSize());
  const auto shape = out.CreateVector(tensor.shape());
  return stored::CreateArray(out, out.CreateString(name), shape, static_cast<int32_t>(tensor.type()), bytes);
}

Offset<stored::Weights> writeWeights(FlatBufferBuilder& out, const SortedParameters& parameters) {
  Offsets<stored::Array> trainable;
  Offsets<stored::Array> frozen;
  for (const auto& [name, parameter] : parameters) {
    (parameter->trainable ? trainable : frozen).push_back(writeArray(out, parameter->name, parameter->shown()));
  }
  return stored::CreateWeightsDirect(out, &trainable, &frozen);
}

Offset<stored::OptimizerGroup> writeOptimizerState(FlatBufferBuilder& out, const Checkpoint& checkpoint,
                                                   const SortedParameters& parameters) {
  Offsets<stored::Moments> all;
  for (const auto& [name, parameter] : parameters) {
    Offsets<stored::Array> own;
    for (const Tensor& moment : parameter->moments)
      own.push_back(writeArray(out, text("momentum", own.size()), moment));
    if (!own.empty()) all.push_back(stored::CreateMomentsDirect(out, parameter->name.c_str(), &own));
  }
  return stored::CreateOptimizerGroupDirect(out, "group0", checkpoint.completedSteps, checkpoint.initialLearningRate,
                                            &all);
}

Offset<stored::Properties> writeProperties(FlatBufferBuilder& out, const Checkpoint& checkpoint) {
  Offsets<stored::IntegerProperty> integers;
  Offsets<stored::FloatProperty> floats;
  Offsets<stored::TextProperty> texts;
  for (const auto& [key, value] : checkpoint.properties) {
    const auto name = out.CreateString(key);
    if (const auto* integer = std::get_if<int64_t>(&value))
      integers.push_back(stored::CreateIntegerProperty(out, name, *integer));
    if (const auto* real = std::get_if<float>(&value)) floats.push_back(stored::CreateFloatProperty(out, name, *real));
    if (const auto* string = std::get_if<std::string>(&value))
      texts.push_back(stored::CreateTextProperty(out, name, out.CreateString(*string)));
  }
  return stored::CreatePropertiesDirect(out, &integers, &floats, &texts);
}

/// A little more than the file will take.
uint64_t estimateSize(const Checkpoint& checkpoint) {
  constexpr uint64_t kOverhead = 256;
  uint64_t size = kOverhead;
  for (const Parameter& parameter : checkpoint.parameters) {
    const uint64_t tensors = 1 + (checkpoint.hasOptimizerState ? parameter.moments.size() : 0);
    size += tensors *
            (kOverhead + parameter.name.size() + parameter.shown().byteSize() + 8 * parameter.value.shape().size());
  }
  for (const auto& [name, value] : checkpoint.properties) {
    const auto* string = std::get_if<std::string>(&value);
    size += kOverhead + name.size() + (string != nullptr ? string->size() : 0);
  }
  return size;
}

}  // namespace

Tensor writeCheckpoint(const Checkpoint& checkpoint) {
  const uint64_t size = estimateSize(checkpoint);
  require(size < FLATBUFFERS_MAX_BUFFER_SIZE, "The checkpoint would take ", size,
          " bytes, and the format ends at 2 GiB. Leave out the optimizer state or the frozen parameters.");
  SortedParameters parameters;
  for (const Parameter& parameter : checkpoint.parameters) parameters[parameter.name] = &parameter;

  FlatBufferBuilder out(size);
  const auto weights = writeWeights(out, parameters);
  Offsets<stored::OptimizerGroup> groups;
  if (checkpoint.hasOptimizerState) groups.push_back(writeOptimizerState(out, checkpoint, parameters));
  stored::FinishCheckpointBuffer(
      out, stored::CreateCheckpointDirect(out, 2, weights, &groups, writeProperties(out, checkpoint)));
  const Bytes file = std::as_bytes(std::span(out.GetBufferPointer(), out.GetSize()));
  return Tensor::fromBytes(DType::Uint8, {std::ssize(file)}, file);
}

}  // namespace gradlet
