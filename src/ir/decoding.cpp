#include "ir/decoding.h"

#include <cmath>

#include "base/error.h"
#include "ir/ops.h"

namespace gradlet::ir {
namespace {

/// The memory that a value's numbers are in, and their type there.
struct Stored {
  Value memory;
  DType type;
};

bool isDecodable(DType type) { return isShortFloat(type) || (sizeOf(type) == 1 && type != DType::Bool); }

bool isUnpacking(Value x) { return x.op() == Op::Decode && x.node().encoding.isJustCodes(); }

/// Looks behind the conversions that lose nothing.
Stored storedFormOf(Value x) {
  const DType type = x.type();
  if (x.op() == Op::Reshape) return storedFormOf(x.input(0));
  if (isUnpacking(x)) return {x.input(0), x.node().encoding.codeType};
  if (x.op() == Op::Map && x.node().scalarOp == ScalarOp::Cast) {
    const Value source = x.input(0);
    const bool widens = type == DType::Float32 && isDecodable(source.type());
    if (widens || (isUnpacking(source) && source.node().encoding.codeType == type)) return storedFormOf(source);
  }
  // A narrow integer that is not packed has a byte of its own.
  if (bitsOf(type) < 8 && !isFloat(type)) return {x, isSignedInteger(type) ? DType::Int8 : DType::Uint8};
  return isDecodable(type) && bitsOf(type) >= 8 ? Stored{x, type} : Stored{cast(x, DType::Float32), DType::Float32};
}

/// If axes [begin, end) are taken as one, the length of its blocks. 0 if they are not runs of one length.
int64_t mergedBlockLength(const Shape& shape, const Shape& block, int64_t begin, int64_t end) {
  int64_t axis = begin;
  while (axis < end && block[axis] == 1) ++axis;
  if (axis == end) return 1;
  const bool fillsLaterAxes = elementCount(block, axis + 1, end) == elementCount(shape, axis + 1, end);
  const bool repeatsEvenly = shape[axis] % block[axis] == 0 || elementCount(shape, begin, axis) == 1;
  return fillsLaterAxes && repeatsEvenly ? elementCount(block, axis, end) : 0;
}

/// Sees the tensor as a matrix whose rows are as long as can be, and start at axis `firstAxis` or later.
std::optional<Encoding> findBlocks(const Shape& shape, const Shape& block, int64_t firstAxis) {
  const int64_t rank = std::ssize(shape);
  for (int64_t axis = firstAxis; axis < rank; ++axis) {
    const Encoding encoding{.columns = static_cast<int32_t>(elementCount(shape, axis, rank)),
                            .blockRows = static_cast<int32_t>(mergedBlockLength(shape, block, 0, axis)),
                            .blockColumns = static_cast<int32_t>(mergedBlockLength(shape, block, axis, rank))};
    if (encoding.blockRows > 0 && encoding.blockColumns > 0) return encoding;
  }
  return std::nullopt;
}

/// Whether `x` only drops the ends of its input's rows.
bool trimsRows(Value x) {
  return x.op() == Op::Slice && x.node().region == Region{Ints(x.rank()), Ints(x.rank(), 1)} &&
         x.size() / x.size(-1) == x.input(0).size() / x.input(0).size(-1);
}

}  // namespace

Value unpack(Value bytes, DType type, Shape shape) {
  require(bytes.type() == DType::Uint8, "its packed values must be uint8");
  require(elementCount(shape) * static_cast<int64_t>(bitsOf(type)) <= 8 * bytes.size(), bytes.size(),
          " bytes are too few for ", type, shape);
  return bytes.builder().add({.op = Op::Decode,
                              .type = DType::Float32,
                              .shape = std::move(shape),
                              .inputs = {bytes.id()},
                              .encoding = {.codeType = type}});
}

Value decode(Value codes, Value scales, Value zeroPoints, const Shape& block) {
  if (!codes.node().isConstant || codes.size() == 0 || std::ssize(block) != codes.rank()) return {};
  constexpr double kLargestExact = 1 << 24;
  const double common = zeroPoints ? uniformValue(zeroPoints).value_or(NAN) : 0;
  const bool isCommon = std::abs(common) <= kLargestExact && common == std::trunc(common);
  if (isCommon) zeroPoints = {};
  int64_t blocks = 1;
  for (int64_t axis = 0; axis < codes.rank(); ++axis) blocks *= divideRoundingUp(codes.size(axis), block[axis]);
  for (const Value setting : {scales, zeroPoints}) {
    if (setting && (!setting.node().isConstant || setting.size() != blocks)) return {};
  }

  const bool arePadded = zeroPoints && !block.empty() && trimsRows(zeroPoints) &&
                         zeroPoints.size(-1) == divideRoundingUp(codes.size(-1), block.back());
  const std::optional<Encoding> found = findBlocks(codes.shape(), block, arePadded ? codes.rank() - 1 : 0);
  if (!found) return {};
  Node node{.op = Op::Decode, .type = DType::Float32, .shape = codes.shape(), .encoding = *found};
  Encoding& encoding = node.encoding;
  const auto addInput = [&](Value value) {
    const Stored stored = storedFormOf(value);
    node.inputs.push_back(stored.memory.id());
    return stored.type;
  };
  encoding.codeType = addInput(codes);
  if (scales) encoding.scaleType = addInput(scales);
  if (zeroPoints) {
    if (arePadded) zeroPoints = zeroPoints.input(0);
    encoding.zeroPointType = addInput(zeroPoints);
    encoding.zeroPointStride = arePadded ? static_cast<int32_t>(zeroPoints.size(-1)) : encoding.blocksPerRow();
  } else {
    encoding.commonZeroPoint = static_cast<int32_t>(common);
  }
  return codes.builder().add(std::move(node));
}

}  // namespace gradlet::ir
