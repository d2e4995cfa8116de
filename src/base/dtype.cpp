#include "base/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/small_float.h"

namespace gradlet {
namespace {

struct TypeInfo {
  std::string_view name;
  size_t bits;
};

constexpr TypeInfo kTypes[] = {{"undefined", 0},
                               {"float32", 32},
                               {"uint8", 8},
                               {"int8", 8},
                               {"uint16", 16},
                               {"int16", 16},
                               {"int32", 32},
                               {"int64", 64},
                               {"string", 64},
                               {"bool", 8},
                               {"float16", 16},
                               {"float64", 64},
                               {"uint32", 32},
                               {"uint64", 64},
                               {"", 0},
                               {"", 0},
                               {"bfloat16", 16},
                               {"float8e4m3fn", 8},
                               {"float8e4m3fnuz", 8},
                               {"float8e5m2", 8},
                               {"float8e5m2fnuz", 8},
                               {"uint4", 4},
                               {"int4", 4},
                               {"float4e2m1", 4},
                               {"float8e8m0", 8},
                               {"uint2", 2},
                               {"int2", 2}};

// Float8E8M0 is a biased exponent and nothing else.
constexpr int kExponentBias = 127;
constexpr int kExponentNan = 255;

Scalar decodeQuantized(DType type, uint8_t code) {
  if (type == DType::Float8E8M0) return {.real = code == kExponentNan ? NAN : std::ldexp(1, code - kExponentBias)};
  if (isFloat(type)) return {.real = SmallFloat::of(type).decode(code)};
  return {.integer = isSignedInteger(type) ? static_cast<int8_t>(code) : code};
}

int encodeQuantized(DType type, Scalar value) {
  if (type == DType::Float8E8M0) {
    if (!(value.real > 0 && value.real < std::ldexp(2, kExponentBias))) return kExponentNan;
    return std::max(std::ilogb(value.real) + kExponentBias, 0);
  }
  if (isFloat(type)) return SmallFloat::of(type).encode(value.real);
  // Negative numbers keep their sign bits, so that the byte also reads as an int8.
  const int count = 1 << bitsOf(type);
  const auto low = static_cast<int>(value.integer & (count - 1));
  return isSignedInteger(type) && low >= count / 2 ? low - count : low;
}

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

size_t bitsOf(DType type) { return kTypes[static_cast<size_t>(type)].bits; }

size_t sizeOf(DType type) { return (bitsOf(type) + 7) / 8; }

double highestOf(DType type) {
  if (type == DType::Float8E8M0) return std::ldexp(1, kExponentBias);
  if (type == DType::Float32) return std::numeric_limits<float>::max();
  if (type == DType::Float64) return std::numeric_limits<double>::max();
  if (isFloat(type)) return SmallFloat::of(type).largest();
  return std::ldexp(1, static_cast<int>(bitsOf(type)) - (isSignedInteger(type) ? 1 : 0)) - 1;
}

double lowestOf(DType type) {
  if (type == DType::Float8E8M0) return std::ldexp(1, -kExponentBias);
  if (isFloat(type)) return -highestOf(type);
  return isSignedInteger(type) ? -highestOf(type) - 1 : 0;
}

Scalar loadScalar(DType type, const void* data, ptrdiff_t index) {
  switch (type) {
    case DType::Float32: return {.real = read<float>(data, index)};
    case DType::Float64: return {.real = read<double>(data, index)};
    case DType::Float16:
    case DType::Bfloat16: return {.real = SmallFloat::of(type).decode(read<uint16_t>(data, index))};
    case DType::Bool: return {.integer = read<uint8_t>(data, index) != 0 ? 1 : 0};
    case DType::Uint8: return {.integer = read<uint8_t>(data, index)};
    case DType::Int8: return {.integer = read<int8_t>(data, index)};
    case DType::Uint16: return {.integer = read<uint16_t>(data, index)};
    case DType::Int16: return {.integer = read<int16_t>(data, index)};
    case DType::Uint32: return {.integer = read<uint32_t>(data, index)};
    case DType::Int32: return {.integer = read<int32_t>(data, index)};
    case DType::Int64:
    case DType::Uint64:
    case DType::String: return {.integer = read<int64_t>(data, index)};
    default: return decodeQuantized(type, read<uint8_t>(data, index));
  }
}

Scalar unpackScalar(DType type, uint8_t bits) {
  const size_t unused = 8 - bitsOf(type);
  const auto highest = static_cast<uint8_t>(bits << unused);
  const auto element = static_cast<uint8_t>((isSignedInteger(type) ? static_cast<int8_t>(highest) : highest) >> unused);
  return loadScalar(type, &element, 0);
}

void storeScalar(DType type, void* data, ptrdiff_t index, Scalar value) {
  switch (type) {
    case DType::Float32: return write(data, index, static_cast<float>(value.real));
    case DType::Float64: return write(data, index, value.real);
    case DType::Float16:
    case DType::Bfloat16: return write(data, index, static_cast<uint16_t>(SmallFloat::of(type).encode(value.real)));
    case DType::Bool: return write<uint8_t>(data, index, value.integer != 0 ? 1 : 0);
    case DType::Uint8:
    case DType::Int8: return write(data, index, static_cast<uint8_t>(value.integer));
    case DType::Uint16:
    case DType::Int16: return write(data, index, static_cast<uint16_t>(value.integer));
    case DType::Uint32:
    case DType::Int32: return write(data, index, static_cast<uint32_t>(value.integer));
    case DType::Int64:
    case DType::Uint64:
    case DType::String: return write(data, index, value.integer);
    default: return write(data, index, static_cast<uint8_t>(encodeQuantized(type, value)));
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
