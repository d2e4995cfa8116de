#include "base/shape.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/limits.h"

namespace gradlet {

int64_t elementCount(std::span<const int64_t> sizes) {
  // Empty tensors are held to the limit too, so that no product of some of their sizes can overflow.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : sizes) {
    require(size >= 0, "the shape ", sizes, " has a negative size");
    require(size <= kMaxElements && count * size <= kMaxElements, "the shape ", sizes, " has more than ", kMaxElements,
            " elements");
    empty = empty || size == 0;
    count *= std::max<int64_t>(size, 1);
  }
  return empty ? 0 : count;
}

int64_t elementCount(const Shape& shape, int64_t begin, int64_t end) {
  return elementCount(std::span(shape).subspan(begin, end - begin));
}

void requireRank(size_t rank) {
  require(rank <= kMaxRank, "a tensor has ", rank, " axes, and the limit is ", kMaxRank);
}

Shape broadcastShapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    require(size == shorter[i] || size == 1 || shorter[i] == 1, "the shapes ", a, " and ", b,
            " do not broadcast together");
    if (size == 1) size = shorter[i];
  }
  return result;
}

int64_t normalizeAxis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis ", axis, " does not exist in a tensor of rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

Ints normalizeAxes(const Ints& axes, int64_t rank) {
  Ints uses(rank);
  for (const int64_t axis : axes) require(uses[normalizeAxis(axis, rank)]++ == 0, "the axes ", axes, " repeat");
  Ints result;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (uses[axis] > 0) result.push_back(axis);
  }
  return result;
}

Ints range(int64_t begin, int64_t end) {
  Ints result(std::max<int64_t>(end - begin, 0));
  std::iota(result.begin(), result.end(), begin);
  return result;
}

Ints joined(Ints first, const Ints& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Ints sublist(const Ints& list, int64_t begin, int64_t end) { return {list.begin() + begin, list.begin() + end}; }

Shape withoutAxes(Shape shape, const Ints& axes) {
  for (size_t i = axes.size(); i-- > 0;) shape.erase(shape.begin() + axes[i]);
  return shape;
}

Ints permuted(const Ints& list, const Ints& order) {
  Ints result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[i] = list[order[i]];
  return result;
}

Ints inversePermutation(const Ints& order) {
  Ints result(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) result[order[i]] = i;
  return result;
}

int64_t largestDivisor(int64_t value, int64_t limit) {
  int64_t divisor = std::max<int64_t>(std::min(value, limit), 1);
  while (value % divisor != 0) --divisor;
  return divisor;
}

}  // namespace gradlet
