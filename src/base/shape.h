// Shapes, and lists of axes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gradlet {

using Ints = std::vector<int64_t>;
using Shape = Ints;

/// Element positions must fit the 32-bit addresses of WebAssembly.
constexpr int64_t kMaxElements = (int64_t{1} << 31) - 1;

/// The product of `sizes`. Fails if one is negative or the product is over kMaxElements.
int64_t elementCount(std::span<const int64_t> sizes);
/// The product of the sizes of axes [begin, end).
int64_t elementCount(const Shape& shape, int64_t begin, int64_t end);

/// Fails if a tensor has too many axes.
void requireRank(size_t rank);

/// NumPy's broadcasting of two shapes.
Shape broadcastShapes(const Shape& a, const Shape& b);

/// Counts a negative axis from the end, and fails if it is outside the rank.
int64_t normalizeAxis(int64_t axis, int64_t rank);
/// As normalizeAxis, in ascending order. Fails on a repeated axis.
Ints normalizeAxes(const Ints& axes, int64_t rank);

/// begin, begin + 1, ..., end - 1.
Ints range(int64_t begin, int64_t end);
Ints joined(Ints first, const Ints& second);
Ints sublist(const Ints& list, int64_t begin, int64_t end);
/// `axes` ascend.
Shape withoutAxes(Shape shape, const Ints& axes);
/// list[order[0]], list[order[1]], ...
Ints permuted(const Ints& list, const Ints& order);
Ints inversePermutation(const Ints& order);

template <class Integer>
constexpr Integer divideRoundingUp(Integer value, Integer divisor) {
  return value / divisor + (value % divisor > 0 ? 1 : 0);
}

template <class Integer>
constexpr Integer roundUp(Integer value, Integer multiple) {
  return divideRoundingUp(value, multiple) * multiple;
}

/// The largest divisor of `value` that is at most `limit`.
int64_t largestDivisor(int64_t value, int64_t limit);

}  // namespace gradlet
