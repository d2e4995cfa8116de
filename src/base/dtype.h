// Element types, numbered as in ONNX, and access to one element of any of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace gradlet {

enum class DType : uint8_t {
  Undefined = 0,
  Float32 = 1,
  Uint8 = 2,
  Int8 = 3,
  Uint16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,  // in tensors, an int64 that stands for a string; equal strings have equal numbers
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  Uint32 = 12,
  Uint64 = 13,
  Bfloat16 = 16,
  // The formats of quantized models. In memory each element has a byte of its own; files pack the narrower ones.
  Float8E4M3Fn = 17,
  Float8E4M3Fnuz = 18,
  Float8E5M2 = 19,
  Float8E5M2Fnuz = 20,
  Uint4 = 21,
  Int4 = 22,
  Float4E2M1 = 23,
  Float8E8M0 = 24,
  Uint2 = 25,
  Int2 = 26,
};

/// The type with this ONNX number, or Undefined if the engine has none.
DType dtypeFromOnnx(int64_t number);
std::string_view nameOf(DType type);
/// Bytes per element; 0 for Undefined.
size_t sizeOf(DType type);

/// Bits per element in a file.
size_t bitsOf(DType type);

constexpr bool isShortFloat(DType type) { return type == DType::Float16 || type == DType::Bfloat16; }
constexpr bool isQuantizedFormat(DType type) { return type >= DType::Float8E4M3Fn; }

constexpr bool isTinyFloat(DType type) {
  return isQuantizedFormat(type) && (type < DType::Uint4 || type == DType::Float4E2M1 || type == DType::Float8E8M0);
}

constexpr bool isFloat(DType type) {
  return type == DType::Float32 || type == DType::Float64 || isShortFloat(type) || isTinyFloat(type);
}

constexpr bool isSignedInteger(DType type) {
  return type == DType::Int8 || type == DType::Int16 || type == DType::Int32 || type == DType::Int64 ||
         type == DType::Int4 || type == DType::Int2;
}

/// The finite range of an integer type or of a float type of at most 16 bits.
double lowestOf(DType type);
double highestOf(DType type);

/// One element, widened. Float types use `real`; the others use `integer`, uint64 as its bit pattern.
union Scalar {
  double real;
  int64_t integer;
};

Scalar loadScalar(DType type, const void* data, ptrdiff_t index);
/// The element of a type of at most 8 bits that is in the lowest bits of `bits`.
Scalar unpackScalar(DType type, uint8_t bits);
void storeScalar(DType type, void* data, ptrdiff_t index, Scalar value);
/// Rounds or wraps `value` to the nearest thing that `type` can hold.
Scalar narrowScalar(DType type, Scalar value);
Scalar convertScalar(Scalar value, DType from, DType to);

}  // namespace gradlet
