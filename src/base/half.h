// Fast conversions of the two 16-bit floats. They have no branches that keep a compiler from vectorising a loop.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace gradlet::half {

constexpr uint32_t kSign = 0x80000000;
constexpr uint32_t kInfinity = 0x7f800000;
/// The exponent biases of float32 and float16 differ by 112.
constexpr uint32_t kRebias = 112 << 23;
constexpr float kSmallestNormal = 0x1p-14F;

inline float asFloat(uint32_t bits) { return std::bit_cast<float>(bits); }
inline uint32_t asBits(float value) { return std::bit_cast<uint32_t>(value); }

inline float decodeFloat16(uint16_t code) {
  const uint32_t size = code & 0x7fffU;
  const uint32_t normal = size >= 0x7c00 ? size << 13 | kInfinity : (size << 13) + kRebias;
  const uint32_t bits = size < 0x400 ? asBits(static_cast<float>(static_cast<int32_t>(size)) * 0x1p-24F) : normal;
  return asFloat(bits | (code & 0x8000U) << 16);
}

inline float decodeBfloat16(uint16_t code) { return asFloat(uint32_t{code} << 16); }

/// These two take a value that the type holds exactly.
inline uint16_t encodeFloat16(float value) {
  const uint32_t size = asBits(value) & ~kSign;
  uint32_t code = (size - kRebias) >> 13;
  if (size >= kInfinity) code = size == kInfinity ? 0x7c00 : 0x7e00;
  if (asFloat(size) < kSmallestNormal) code = static_cast<uint32_t>(asFloat(size) * 0x1p24F);
  return static_cast<uint16_t>(code | (asBits(value) & kSign) >> 16);
}

inline uint16_t encodeBfloat16(float value) { return static_cast<uint16_t>(asBits(value) >> 16); }

/// Rounds to nearest, and halves to even.
inline float dropLowBits(float value, int count) {
  const uint32_t bits = asBits(value);
  return asFloat((bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count << count);
}

inline float roundToFloat16(float value) {
  // Beside 0.75, a float32 has just the steps of the smallest float16 numbers.
  const float size = std::abs(value);
  const float rounded = size < kSmallestNormal ? (size + 0.75F) - 0.75F : dropLowBits(size, 13);
  return std::isnan(value) ? NAN : std::copysign(rounded > 65504 ? INFINITY : rounded, value);
}

inline float roundToBfloat16(float value) { return std::isnan(value) ? NAN : dropLowBits(value, 16); }

}  // namespace gradlet::half
