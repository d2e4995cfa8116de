#include "cpu/registers.h"

#include "base/half.h"

namespace gradlet::cpu {
namespace {

/// The loop over consecutive elements is apart, so that the compiler vectorises it.
template <class Stored, class Decode>
void load(const Stretch& from, float* lanes, Decode decode) {
  forEachPatch(from.walk, from.start, from.count, [&](const Patch& patch) {
    for (Index row = 0; row < patch.rows; ++row) {
      const Stored* source = reinterpret_cast<const Stored*>(from.memory) + patch.offset + row * patch.rowStride;
      float* __restrict target = lanes + patch.done + row * patch.columns;
      if (patch.columnStride == 1) {
        for (Index i = 0; i < patch.columns; ++i) target[i] = static_cast<float>(decode(source[i]));
      } else {
        for (Index i = 0; i < patch.columns; ++i)
          target[i] = static_cast<float>(decode(source[i * patch.columnStride]));
      }
    }
  });
}

template <class Stored, class Encode>
void store(const Stretch& to, const float* lanes, Encode encode) {
  auto* target = reinterpret_cast<Stored*>(to.memory);
  forEachOffset(to.walk, to.start, to.count,
                [=](Index i, Index offset) { target[offset] = static_cast<Stored>(encode(lanes[i])); });
}

}  // namespace

void loadRegister(const Stretch& from, void* elements) {
  auto* lanes = static_cast<float*>(elements);
  switch (from.type) {
    case DType::Bool: return load<uint8_t>(from, lanes, [](uint8_t flag) { return flag != 0; });
    case DType::Uint2:
    case DType::Uint4:
    case DType::Uint8: return load<uint8_t>(from, lanes, [](uint8_t level) { return level; });
    case DType::Int2:
    case DType::Int4:
    case DType::Int8: return load<int8_t>(from, lanes, [](int8_t level) { return level; });
    case DType::Float16: return load<uint16_t>(from, lanes, [](uint16_t code) { return half::decodeFloat16(code); });
    case DType::Bfloat16: return load<uint16_t>(from, lanes, [](uint16_t code) { return half::decodeBfloat16(code); });
    default:
      forEachOffset(from.walk, from.start, from.count, [&](Index i, Index offset) {
        writeRegister(from.type, elements, i, loadScalar(from.type, from.memory, offset));
      });
  }
}

void storeRegister(const Stretch& to, const void* elements) {
  const auto* lanes = static_cast<const float*>(elements);
  switch (to.type) {
    case DType::Bool: return store<uint8_t>(to, lanes, [](float flag) { return flag != 0; });
    case DType::Uint8:
    case DType::Int8: return store<uint8_t>(to, lanes, [](float level) { return static_cast<int32_t>(level); });
    case DType::Float16: return store<uint16_t>(to, lanes, [](float value) { return half::encodeFloat16(value); });
    case DType::Bfloat16: return store<uint16_t>(to, lanes, [](float value) { return half::encodeBfloat16(value); });
    default:
      forEachOffset(to.walk, to.start, to.count, [&](Index i, Index offset) {
        storeScalar(to.type, to.memory, offset, readRegister(to.type, elements, i));
      });
  }
}

void roundToShortFloat(DType type, float* values, Index count) {
  if (type == DType::Float16) {
    for (Index i = 0; i < count; ++i) values[i] = half::roundToFloat16(values[i]);
  } else {
    for (Index i = 0; i < count; ++i) values[i] = half::roundToBfloat16(values[i]);
  }
}

}  // namespace gradlet::cpu
