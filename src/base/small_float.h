// The floating-point formats of 16 bits and fewer, described by their fields.
#pragma once

#include "base/dtype.h"

namespace gradlet {

struct SmallFloat {
  /// Which codes are not numbers.
  enum class Specials : uint8_t { Ieee, HighestIsNan, NegativeZeroIsNan, None };

  int bits;
  int fractionBits;
  int bias;
  Specials specials;

  /// For any of them but Float8E8M0, which has no sign and no zero.
  static const SmallFloat& of(DType type);

  double decode(int code) const;
  /// Rounds halves to even. What is too large becomes infinity, or else NaN, or else the largest number.
  int encode(double value) const;
  double largest() const { return decode(largestCode()); }

 private:
  int signBit() const { return 1 << (bits - 1); }
  int largestCode() const;
};

}  // namespace gradlet
