// Compact weights as float32. Matrix products and gathers read the results in place, without expanding them.
#pragma once

#include "ir/ops.h"

namespace gradlet::ir {

/// The codes of `type` that are packed in the uint8 tensor `bytes`, lowest bits first.
Value unpack(Value bytes, DType type, Shape shape);

/// (codes - zeroPoints) * scales, where one scale and one zero point serve each block of the shape `block`. Either may
/// be absent. The result is empty unless they are all constants, and the blocks are ones that an Encoding describes.
Value decode(Value codes, Value scales, Value zeroPoints, const Shape& block);

inline Value asFloats(Value x) { return cast(x, DType::Float32); }

}  // namespace gradlet::ir
