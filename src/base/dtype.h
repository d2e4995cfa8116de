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
};

/// The type with this ONNX number, or Undefined if the engine has none.
DType dtypeFromOnnx(int64_t number);
std::string_view nameOf(DType type);
/// Bytes per element; 0 for Undefined.
size_t sizeOf(DType type);

constexpr bool isFloat(DType type) {
  return type == DType::Float32 || type == DType::Float64 || type == DType::Float16 || type == DType::Bfloat16;
}

constexpr bool isShortFloat(DType type) { return type == DType::Float16 || type == DType::Bfloat16; }

constexpr bool isSignedInteger(DType type) {
  return type == DType::Int8 || type == DType::Int16 || type == DType::Int32 || type == DType::Int64;
}

/// One element, widened. Float types use `real`; the others use `integer`, uint64 as its bit pattern.
union Scalar {
  double real;
  int64_t integer;
};

Scalar loadScalar(DType type, const void* data, ptrdiff_t index);
void storeScalar(DType type, void* data, ptrdiff_t index, Scalar value);
/// Rounds or wraps `value` to the nearest thing that `type` can hold.
Scalar narrowScalar(DType type, Scalar value);
Scalar convertScalar(Scalar value, DType from, DType to);

}  // namespace gradlet
