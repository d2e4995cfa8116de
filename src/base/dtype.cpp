#include "base/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

namespace gradlet {
namespace {

struct TypeInfo {
  std::string_view name;
  size_t size;
};

constexpr std::array<TypeInfo, 17> kTypes{{{"undefined", 0},
                                           {"float32", 4},
                                           {"uint8", 1},
                                           {"int8", 1},
                                           {"uint16", 2},
                                           {"int16", 2},
                                           {"int32", 4},
                                           {"int64", 8},
                                           {"string", 8},
                                           {"bool", 1},
                                           {"float16", 2},
                                           {"float64", 8},
                                           {"uint32", 4},
                                           {"uint64", 8},
                                           {"", 0},
                                           {"", 0},
                                           {"bfloat16", 2}}};

/// A 16-bit IEEE-style float, described by the width of its fraction.
struct ShortFloat {
  int fractionBits;

  int topExponent() const { return (1 << (15 - fractionBits)) - 1; }
  int bias() const { return topExponent() / 2; }

  double decode(uint16_t bits) const {
    const int exponent = (bits & 0x7fff) >> fractionBits;
    const int fraction = bits & ((1 << fractionBits) - 1);
    double magnitude = 0;
    if (exponent == topExponent()) {
      magnitude = fraction == 0 ? INFINITY : NAN;
    } else if (exponent == 0) {
      magnitude = std::ldexp(fraction, 1 - bias() - fractionBits);
    } else {
      magnitude = std::ldexp(fraction + (1 << fractionBits), exponent - bias() - fractionBits);
    }
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }

  uint16_t encode(double value) const {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    const int infinity = topExponent() << fractionBits;
    if (std::isnan(value)) return infinity | (1 << (fractionBits - 1));
    if (value == 0) return sign;
    const int exponent = std::max(std::ilogb(value), 1 - bias());
    if (exponent > bias()) return sign | infinity;
    // The implicit leading one, and any carry from rounding, spill into the exponent field.
    const auto steps = static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), fractionBits - exponent)));
    return sign | (((exponent + bias() - 1) << fractionBits) + steps);
  }
};

constexpr ShortFloat kFloat16{10};
constexpr ShortFloat kBfloat16{7};

// Files and callers do not promise alignment.
template <class T>
T read(const void* data, ptrdiff_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(data) + index * ptrdiff_t{sizeof(T)}, sizeof(T));
  return value;
}

template <class T>
void write(void* data, ptrdiff_t index, T value) {
  std::memcpy(static_cast<std::byte*>(data) + index * ptrdiff_t{sizeof(T)}, &value, sizeof(T));
}

/// Saturates where a plain cast would be undefined.
int64_t truncate(double value, DType to) {
  constexpr double kTwoTo63 = 9223372036854775808.0;
  if (std::isnan(value)) return 0;
  if (to == DType::Uint64 && value >= kTwoTo63) {
    return value >= 2 * kTwoTo63 ? -1 : static_cast<int64_t>(static_cast<uint64_t>(value));
  }
  if (value >= kTwoTo63) return std::numeric_limits<int64_t>::max();
  if (value <= -kTwoTo63) return std::numeric_limits<int64_t>::min();
  return static_cast<int64_t>(value);
}

}  // namespace

DType dtypeFromOnnx(int64_t number) {
  const bool known = number > 0 && number < std::ssize(kTypes) && !kTypes[number].name.empty();
  return known ? static_cast<DType>(number) : DType::Undefined;
}

std::string_view nameOf(DType type) { return kTypes[static_cast<size_t>(type)].name; }

size_t sizeOf(DType type) { return kTypes[static_cast<size_t>(type)].size; }

Scalar loadScalar(DType type, const void* data, ptrdiff_t index) {
  switch (type) {
    case DType::Float32: return {.real = read<float>(data, index)};
    case DType::Float64: return {.real = read<double>(data, index)};
    case DType::Float16: return {.real = kFloat16.decode(read<uint16_t>(data, index))};
    case DType::Bfloat16: return {.real = kBfloat16.decode(read<uint16_t>(data, index))};
    case DType::Bool: return {.integer = read<uint8_t>(data, index) != 0 ? 1 : 0};
    case DType::Uint8: return {.integer = read<uint8_t>(data, index)};
    case DType::Int8: return {.integer = read<int8_t>(data, index)};
    case DType::Uint16: return {.integer = read<uint16_t>(data, index)};
    case DType::Int16: return {.integer = read<int16_t>(data, index)};
    case DType::Uint32: return {.integer = read<uint32_t>(data, index)};
    case DType::Int32: return {.integer = read<int32_t>(data, index)};
    default: return {.integer = read<int64_t>(data, index)};
  }
}

void storeScalar(DType type, void* data, ptrdiff_t index, Scalar value) {
  switch (type) {
    case DType::Float32: return write(data, index, static_cast<float>(value.real));
    case DType::Float64: return write(data, index, value.real);
    case DType::Float16: return write(data, index, kFloat16.encode(value.real));
    case DType::Bfloat16: return write(data, index, kBfloat16.encode(value.real));
    case DType::Bool: return write<uint8_t>(data, index, value.integer != 0 ? 1 : 0);
    case DType::Uint8:
    case DType::Int8: return write(data, index, static_cast<uint8_t>(value.integer));
    case DType::Uint16:
    case DType::Int16: return write(data, index, static_cast<uint16_t>(value.integer));
    case DType::Uint32:
    case DType::Int32: return write(data, index, static_cast<uint32_t>(value.integer));
    default: return write(data, index, value.integer);
  }
}

Scalar narrowScalar(DType type, Scalar value) {
  std::array<std::byte, 8> element{};
  storeScalar(type, element.data(), 0, value);
  return loadScalar(type, element.data(), 0);
}

Scalar convertScalar(Scalar value, DType from, DType to) {
  if (isFloat(from) && to == DType::Bool) return {.integer = value.real != 0 ? 1 : 0};
  if (isFloat(from) && !isFloat(to)) {
    value = {.integer = truncate(value.real, to)};
  } else if (!isFloat(from) && isFloat(to)) {
    value = {.real = from == DType::Uint64 ? static_cast<double>(static_cast<uint64_t>(value.integer))
                                           : static_cast<double>(value.integer)};
  }
  return narrowScalar(to, value);
}

}  // namespace gradlet
