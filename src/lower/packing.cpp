// Pack and Unpack, which move small codes into and out of words. Both go by way of single bits.
#include <bit>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

/// `size` codes below `radix` make one number of `width` bits.
struct Group {
  int64_t radix;
  int64_t size;
  int64_t width;
};

Group groupOf(const NodeSettings& node) {
  const int64_t bits = node.integer("bits", 0);
  const int64_t radix = node.integer("radix", int64_t{1} << std::clamp<int64_t>(bits, 0, 9));
  const int64_t size = node.integer("group_size", 1);
  require(node.has("bits") != node.has("radix") && node.has("radix") == node.has("group_size") && radix >= 2 &&
              radix <= 256 && size > 0,
          "it needs either 1 to 8 bits, or a radix of 2 to 256 and a group_size");
  int64_t combinations = 1;
  for (int64_t i = 0; i < size; ++i) {
    require(combinations <= INT64_MAX / radix, "its groups take more than 63 bits");
    combinations *= radix;
  }
  return {radix, size, static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(combinations - 1)))};
}

void checkGroup(const NodeSettings& node) { groupOf(node); }

/// 1, radix, radix squared, and so on.
Value placeValues(Value like, int64_t radix, int64_t count) {
  Ints places{1};
  while (std::ssize(places) < count) places.push_back(places.back() * radix);
  return like.builder().constant(Tensor::fromInts(places));
}

/// Each number along the last axis becomes its `count` digits, lowest first.
Value splitDigits(Value numbers, int64_t radix, int64_t count) {
  const Value shifted = withAxis(cast(numbers, DType::Int64), -1) / placeValues(numbers, radix, count);
  return cast(mergeAxes(map(ScalarOp::Remainder, shifted, static_cast<double>(radix)), -2), DType::Uint8);
}

/// The reverse, into `total` numbers. Digits that are missing are zero, and those left over are dropped.
Value joinDigits(Value digits, int64_t radix, int64_t count, int64_t total) {
  const Value groups = reshape(padAxis(digits, -1, 0, total * count - digits.size(-1)),
                               joined(sublist(digits.shape(), 0, digits.rank() - 1), {total, count}));
  return withoutAxis(sum(cast(groups, DType::Int64) * placeValues(digits, radix, count), {-1}), -1);
}

int64_t wordBitsOf(DType type) {
  require(type == DType::Uint8 || type == DType::Uint32, "its words must be uint8 or uint32");
  return static_cast<int64_t>(bitsOf(type));
}

void Pack(const NodeContext& node) {
  const Group group = groupOf(node);
  const int64_t axis = node.integer("axis", -1);
  const DType type = node.type("output_type", DType::Uint8);
  const Value codes = moveAxis(node.input(0), axis, -1);
  const Value numbers = joinDigits(codes, group.radix, group.size, divideRoundingUp(codes.size(-1), group.size));
  const Value bits = splitDigits(numbers, 2, group.width);
  const Value words = joinDigits(bits, 2, wordBitsOf(type), divideRoundingUp(bits.size(-1), wordBitsOf(type)));
  node.setOutput(moveAxis(cast(words, type), -1, axis));
}

void Unpack(const NodeContext& node) {
  const Group group = groupOf(node);
  const int64_t axis = node.integer("axis", -1);
  const Value words = moveAxis(node.input(0), axis, -1);
  const int64_t count = node.integerInput(1, -1);
  const int64_t groups = divideRoundingUp(count, group.size);
  const int64_t wordBits = wordBitsOf(words.type());
  require(count >= 0 && words.size(-1) == divideRoundingUp(groups * group.width, wordBits), "its words do not hold ",
          count, " codes");
  const Value numbers = joinDigits(splitDigits(words, 2, wordBits), 2, group.width, groups);
  node.setOutput(moveAxis(sliceAxis(splitDigits(numbers, group.radix, group.size), -1, 0, count), -1, axis));
}

}  // namespace

Operators packingOperators() {
  static constexpr Operator kOperators[] = {
      {"Pack", Pack, "(X)", "axis bits group_size output_type=2|12 radix", checkGroup},
      {"Unpack", Unpack, "(X) (count)", "axis bits group_size radix", checkGroup},
  };
  return kOperators;
}

}  // namespace gradlet::lower
