#include "array.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <type_traits>
#include <utility>

#include "gradlet/gradlet.h"

namespace gradlet::cli {
namespace {

constexpr std::array<NumberType, 12> kNumberTypes{{
    {GRADLET_FLOAT16, "float16", "f2", 2},
    {GRADLET_FLOAT32, "float32", "f4", 4},
    {GRADLET_FLOAT64, "float64", "f8", 8},
    {GRADLET_INT8, "int8", "i1", 1},
    {GRADLET_INT16, "int16", "i2", 2},
    {GRADLET_INT32, "int32", "i4", 4},
    {GRADLET_INT64, "int64", "i8", 8},
    {GRADLET_UINT8, "uint8", "u1", 1},
    {GRADLET_UINT16, "uint16", "u2", 2},
    {GRADLET_UINT32, "uint32", "u4", 4},
    {GRADLET_UINT64, "uint64", "u8", 8},
    {GRADLET_BOOL, "bool", "b1", 1},
}};

enum class Half : uint16_t {};
/// A file may have any byte for true.
enum class Flag : uint8_t {};

auto valueOf(auto number) { return number; }
int valueOf(Flag flag) { return flag != Flag{} ? 1 : 0; }

float valueOf(Half half) {
  const auto bits = static_cast<int>(half);
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  float size = std::ldexp(static_cast<float>(exponent == 0 ? 2 * fraction : 1024 + fraction), exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 == 0 ? size : -size;
}

/// Calls `visit` with a zero of that type.
template <class Visit>
void visitType(int type, const Visit& visit) {
  switch (type) {
    case GRADLET_FLOAT16: return visit(Half{});
    case GRADLET_FLOAT32: return visit(float{});
    case GRADLET_FLOAT64: return visit(double{});
    case GRADLET_INT8: return visit(int8_t{});
    case GRADLET_INT16: return visit(int16_t{});
    case GRADLET_INT32: return visit(int32_t{});
    case GRADLET_INT64: return visit(int64_t{});
    case GRADLET_UINT8: return visit(uint8_t{});
    case GRADLET_UINT16: return visit(uint16_t{});
    case GRADLET_UINT32: return visit(uint32_t{});
    case GRADLET_UINT64: return visit(uint64_t{});
    default: return visit(Flag{});
  }
}

/// Calls `visit` with the array's elements and a zero of `type`.
template <class Visit>
void visitConversion(const Array& array, int type, const Visit& visit) {
  visitType(array.type, [&]<class From>(From) {
    const std::span elements(reinterpret_cast<const From*>(array.bytes.data()), array.bytes.size() / sizeof(From));
    visitType(type, [&]<class To>(To zero) {
      if constexpr (!std::is_same_v<To, Half>) visit(elements, zero);
    });
  });
}

template <class To, class From>
bool fitsIn(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_same_v<To, Flag>) {
    return value == 0 || value == 1;
  } else if constexpr (std::is_floating_point_v<To>) {
    const auto real = static_cast<double>(value);
    return sizeof(From) <= sizeof(To) || !std::isfinite(real) || std::abs(real) <= Limits::max();
  } else if constexpr (std::is_floating_point_v<From>) {
    return value == std::trunc(value) && value >= Limits::min() && value < std::ldexp(1.0, Limits::digits);
  } else {
    return std::in_range<To>(value);
  }
}

}  // namespace

std::span<const NumberType> numberTypes() { return kNumberTypes; }

const NumberType& numberType(int type) { return *std::ranges::find(kNumberTypes, type, &NumberType::type); }

size_t elementCount(std::span<const size_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
}

std::optional<Misfit> findMisfit(const Array& array, int type) {
  std::optional<Misfit> misfit;
  visitConversion(array, type, [&]<class To>(auto elements, To) {
    for (size_t i = 0; i < elements.size(); ++i) {
      if (fitsIn<To>(valueOf(elements[i]))) continue;
      misfit = {i, static_cast<double>(valueOf(elements[i]))};
      return;
    }
  });
  return misfit;
}

void convert(const Array& array, size_t first, size_t count, int type, std::byte* result) {
  visitConversion(array, type, [&]<class To>(auto elements, To) {
    auto* next = reinterpret_cast<To*>(result);
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number here.
    for (const auto element : elements.subspan(first, count)) *next++ = static_cast<To>(valueOf(element));
  });
}

}  // namespace gradlet::cli
