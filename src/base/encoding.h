// How a compact weight stands for float32 numbers. Graphs and plans share this.
#pragma once

#include "base/dtype.h"
#include "base/shape.h"

namespace gradlet {

/// An element is (code - zero point) * scale. The codes form a matrix, and each block of it has one scale and one zero
/// point, which covers quantization by tensor, by axis and by blocks. A float16 weight is just codes.
///
/// Each type is float32, a 16-bit float or a type of at most 8 bits. Those narrower than a byte are packed, the first
/// in the lowest bits.
struct Encoding {
  DType codeType = DType::Undefined;
  /// Without it, every scale is 1.
  DType scaleType = DType::Undefined;
  /// Without it, every zero point is `commonZeroPoint`.
  DType zeroPointType = DType::Undefined;
  int32_t commonZeroPoint = 0;
  int32_t columns = 1;
  int32_t blockRows = 1;
  int32_t blockColumns = 1;
  /// From one row of zero points to the next. Files round packed rows up to whole bytes.
  int32_t zeroPointStride = 0;

  bool operator==(const Encoding&) const = default;

  bool hasScales() const { return scaleType != DType::Undefined; }
  bool hasZeroPoints() const { return zeroPointType != DType::Undefined; }
  bool isJustCodes() const { return !hasScales() && !hasZeroPoints() && commonZeroPoint == 0; }
  int32_t blocksPerRow() const { return divideRoundingUp(columns, blockColumns); }
};

}  // namespace gradlet
