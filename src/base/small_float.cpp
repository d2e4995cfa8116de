#include "base/small_float.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace gradlet {

const SmallFloat& SmallFloat::of(DType type) {
  using enum Specials;
  static constexpr SmallFloat kFloat16{16, 10, 15, Ieee};
  static constexpr SmallFloat kFloat4{4, 1, 1, None};
  static constexpr std::array<SmallFloat, 5> kFromBfloat16On{{{16, 7, 127, Ieee},
                                                              {8, 3, 7, HighestIsNan},
                                                              {8, 3, 8, NegativeZeroIsNan},
                                                              {8, 2, 15, Ieee},
                                                              {8, 2, 16, NegativeZeroIsNan}}};
  if (type == DType::Float16) return kFloat16;
  if (type == DType::Float4E2M1) return kFloat4;
  return kFromBfloat16On[static_cast<size_t>(type) - static_cast<size_t>(DType::Bfloat16)];
}

int SmallFloat::largestCode() const {
  if (specials == Specials::Ieee) return signBit() - (1 << fractionBits) - 1;
  return signBit() - (specials == Specials::HighestIsNan ? 2 : 1);
}

double SmallFloat::decode(int code) const {
  const int size = code & (signBit() - 1);
  const int exponent = size >> fractionBits;
  const int fraction = size & ((1 << fractionBits) - 1);
  if (specials == Specials::NegativeZeroIsNan && code == signBit()) return NAN;
  double magnitude = 0;
  if (size > largestCode()) {
    magnitude = fraction == 0 ? INFINITY : NAN;
  } else if (exponent == 0) {
    magnitude = std::ldexp(fraction, 1 - bias - fractionBits);
  } else {
    magnitude = std::ldexp(fraction + (1 << fractionBits), exponent - bias - fractionBits);
  }
  return (code & signBit()) != 0 ? -magnitude : magnitude;
}

int SmallFloat::encode(double value) const {
  const bool hasOneZero = specials == Specials::NegativeZeroIsNan;
  if (std::isnan(value)) return hasOneZero || specials == Specials::None ? signBit() : signBit() - 1;
  constexpr int kBeyondAll = 256;
  const int exponent = std::clamp(std::ilogb(value), 1 - bias, kBeyondAll);
  // The implicit leading one, and any carry from rounding, spill into the exponent field.
  const double steps = std::nearbyint(std::ldexp(std::abs(value), fractionBits - exponent));
  const int overflow = largestCode() + (specials == Specials::None ? 0 : 1);
  const auto size = static_cast<int>(std::min<double>(((exponent + bias - 1) << fractionBits) + steps, overflow));
  return std::signbit(value) && !(hasOneZero && size == 0) ? size | signBit() : size;
}

}  // namespace gradlet
