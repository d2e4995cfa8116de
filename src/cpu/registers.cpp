#include "cpu/registers.h"

#include <bit>
#include <cmath>

namespace gradlet::cpu {
namespace {

constexpr uint32_t kSign = 0x80000000;
constexpr uint32_t kInfinity = 0x7f800000;
/// The two formats' exponent biases differ by 112.
constexpr uint32_t kRebias = 112 << 23;
constexpr float kSmallestNormalHalf = 0x1p-14F;

float asFloat(uint32_t bits) { return std::bit_cast<float>(bits); }
uint32_t asBits(float value) { return std::bit_cast<uint32_t>(value); }

float decodeHalf(uint16_t code) {
  const uint32_t size = code & 0x7fffU;
  const uint32_t normal = size >= 0x7c00 ? size << 13 | kInfinity : (size << 13) + kRebias;
  const uint32_t bits = size < 0x400 ? asBits(static_cast<float>(static_cast<int32_t>(size)) * 0x1p-24F) : normal;
  return asFloat(bits | (code & 0x8000U) << 16);
}

/// `value` is a float16 already.
uint16_t encodeHalf(float value) {
  const uint32_t size = asBits(value) & ~kSign;
  uint32_t code = (size - kRebias) >> 13;
  if (size >= kInfinity) code = size == kInfinity ? 0x7c00 : 0x7e00;
  if (asFloat(size) < kSmallestNormalHalf) code = static_cast<uint32_t>(asFloat(size) * 0x1p24F);
  return static_cast<uint16_t>(code | (asBits(value) & kSign) >> 16);
}

/// To nearest, and halves to even.
float dropLowBits(float value, int count) {
  const uint32_t bits = asBits(value);
  return asFloat((bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count << count);
}

float roundToHalf(float value) {
  // Beside 0.75, a float32 has just the steps of the smallest float16 numbers.
  const float size = std::abs(value);
  const float rounded = size < kSmallestNormalHalf ? (size + 0.75F) - 0.75F : dropLowBits(size, 13);
  return std::copysign(rounded > 65504 ? INFINITY : rounded, value);
}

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
    case DType::Float16: return load<uint16_t>(from, lanes, [](uint16_t code) { return decodeHalf(code); });
    case DType::Bfloat16: return load<uint16_t>(from, lanes, [](uint32_t code) { return asFloat(code << 16); });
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
    case DType::Float16: return store<uint16_t>(to, lanes, [](float value) { return encodeHalf(value); });
    case DType::Bfloat16: return store<uint16_t>(to, lanes, [](float value) { return asBits(value) >> 16; });
    default:
      forEachOffset(to.walk, to.start, to.count, [&](Index i, Index offset) {
        storeScalar(to.type, to.memory, offset, readRegister(to.type, elements, i));
      });
  }
}

void roundToShortFloat(DType type, float* values, Index count) {
  if (type == DType::Float16) {
    for (Index i = 0; i < count; ++i) values[i] = std::isnan(values[i]) ? NAN : roundToHalf(values[i]);
  } else {
    for (Index i = 0; i < count; ++i) values[i] = std::isnan(values[i]) ? NAN : dropLowBits(values[i], 16);
  }
}

}  // namespace gradlet::cpu
