// How a block of elements of any type is held while a map program runs.
#pragma once

#include "cpu/walk.h"

namespace gradlet::cpu {

/// Whatever a float32 holds exactly is held as one, so that masks and quantized weights need no conversions
/// inside a program. The other types are held as Scalars.
constexpr bool isHeldAsFloat(DType type) {
  return type != DType::Float64 && type != DType::String && type != DType::Int32 && type != DType::Uint32 &&
         type != DType::Int64 && type != DType::Uint64;
}

inline Scalar readRegister(DType type, const void* elements, Index index) {
  if (!isHeldAsFloat(type)) return static_cast<const Scalar*>(elements)[index];
  const float value = static_cast<const float*>(elements)[index];
  return isFloat(type) ? Scalar{.real = value} : Scalar{.integer = static_cast<int32_t>(value)};
}

inline void writeRegister(DType type, void* elements, Index index, Scalar value) {
  if (!isHeldAsFloat(type)) {
    static_cast<Scalar*>(elements)[index] = value;
  } else {
    static_cast<float*>(elements)[index] =
        isFloat(type) ? static_cast<float>(value.real) : static_cast<float>(static_cast<int32_t>(value.integer));
  }
}

/// The part of a view that one block covers.
struct Stretch {
  DType type;
  std::byte* memory;
  WalkRef walk;
  Index start;
  Index count;
};

// float32 has vector routines instead of these two.
void loadRegister(const Stretch& from, void* elements);
void storeRegister(const Stretch& to, const void* elements);

/// Rounds each value to the nearest float16 or bfloat16.
void roundToShortFloat(DType type, float* values, Index count);

}  // namespace gradlet::cpu
