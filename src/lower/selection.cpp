// Operators whose results have a size that depends on the data.
//
// NonZero and Compress need only a count to be known, so their plans serve all data with that count. The others
// are worked out here, on the data itself, and are lowered again whenever it changes.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

/// The int64 positions, in the flattened `x`, of the elements that are not zero.
Value positionsOfNonzeros(Value x) {
  const Value flags = reshape(cast(x, DType::Bool), {x.size()});
  const DType counter = x.size() <= (1 << 24) ? DType::Float32 : DType::Int64;
  return topPositions(ScalarOp::Max, flags, 0, x.builder().demand(total(cast(flags, counter))).toInts()[0]);
}

void NonZero(const NodeContext& node) {
  const Value x = node.input(0);
  const Value positions = positionsOfNonzeros(x);
  Values coordinates{node.constant(Tensor(DType::Int64, {0, positions.size()}))};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const auto stride = static_cast<double>(elementCount(x.shape(), axis + 1, x.rank()));
    coordinates.push_back(withAxis(map(ScalarOp::Remainder, positions / stride, static_cast<double>(x.size(axis))), 0));
  }
  node.setOutput(concat(coordinates, 0));
}

/// Without an axis, these operators work on the flattened input.
std::pair<Value, int64_t> inputAndAxis(const NodeContext& node) {
  const Value x = node.input(0);
  if (!node.has("axis")) return {reshape(x, {x.size()}), 0};
  return {x, normalizeAxis(node.integer("axis"), x.rank())};
}

void Compress(const NodeContext& node) {
  const auto [x, axis] = inputAndAxis(node);
  node.setOutput(gather(x, checkedAgainst(node, 1, positionsOfNonzeros(node.input(1)), x.size(axis)), axis));
}

/// Orders as the numbers do, with NaN last.
int64_t sortKeyOf(const Tensor& tensor, int64_t index) {
  const Scalar value = loadScalar(tensor.type(), tensor.data(), index);
  if (!isFloat(tensor.type())) return tensor.type() == DType::Uint64 ? value.integer ^ INT64_MIN : value.integer;
  if (std::isnan(value.real)) return INT64_MAX;
  const auto size = std::bit_cast<int64_t>(std::abs(value.real));
  return value.real < 0 ? -size : size;
}

void Unique(const NodeContext& node) {
  const auto [x, axis] = inputAndAxis(node);
  refuseIf(x.type() == DType::String, "strings are not supported");
  const Tensor rows = node.builder().demand(moveAxis(x, axis, 0));
  const int64_t rowSize = elementCount(rows.shape(), 1, x.rank());
  Ints inverse(x.size(axis));  // first, so that a lack of memory shows at once
  std::map<Ints, Ints> placesByRow;
  for (int64_t row = 0; row < x.size(axis); ++row) {
    Ints key(rowSize);
    for (int64_t i = 0; i < rowSize; ++i) key[i] = sortKeyOf(rows, row * rowSize + i);
    placesByRow[key].push_back(row);
  }
  std::map<Ints, Ints> placesByFirst;
  for (const auto& [key, places] : placesByRow) placesByFirst[{places[0]}] = places;

  Ints firsts;
  Ints counts;
  for (const auto& [key, places] : node.flag("sorted", true) ? placesByRow : placesByFirst) {
    for (const int64_t place : places) inverse[place] = std::ssize(firsts);
    firsts.push_back(places[0]);
    counts.push_back(std::ssize(places));
  }
  node.setOutput(gather(x, node.constant(Tensor::fromInts(firsts)), axis));
  for (size_t i = 1; const Ints& list : {firsts, inverse, counts})
    node.setOutput(i++, node.constant(Tensor::fromInts(list)));
}

struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;

  static Box at(const Tensor& boxes, int64_t index, bool isCentered) {
    Box box{};
    for (int64_t axis = 0; axis < 2; ++axis) {
      const auto a = static_cast<float>(boxes.number(4 * index + axis));
      const auto b = static_cast<float>(boxes.number(4 * index + axis + 2));
      box.low[axis] = isCentered ? a - b / 2 : std::min(a, b);
      box.high[axis] = isCentered ? a + b / 2 : std::max(a, b);
    }
    return box;
  }

  float area() const { return std::max(high[0] - low[0], 0.0F) * std::max(high[1] - low[1], 0.0F); }

  float overlapWith(const Box& other) const {
    const Box shared{{std::max(low[0], other.low[0]), std::max(low[1], other.low[1])},
                     {std::min(high[0], other.high[0]), std::min(high[1], other.high[1])}};
    return shared.area() > 0 ? shared.area() / (area() + other.area() - shared.area()) : 0;
  }
};

void NonMaxSuppression(const NodeContext& node) {
  const Value scoresInput = node.input(1);
  require(scoresInput.rank() == 3 && node.input(0).shape() == Shape{scoresInput.size(0), scoresInput.size(2), 4},
          "its boxes do not fit its scores");
  const int64_t classes = scoresInput.size(1);
  const int64_t count = scoresInput.size(2);
  const Tensor boxes = node.tensorInput(0);
  const Tensor scores = node.tensorInput(1);
  const Ints order = node.builder().demand(topPositions(ScalarOp::Max, scoresInput, 2, count)).toInts();
  const int64_t most = node.integerInput(2, 0);
  const double mostOverlap = node.numberInput(3, 0);
  const double lowestScore = node.numberInput(4, -INFINITY);

  Ints selected;
  for (int64_t row = 0; row < scoresInput.size(0) * classes; ++row) {
    std::vector<Box> kept;
    for (int64_t place = 0; place < count && std::ssize(kept) < most; ++place) {
      const int64_t index = order[row * count + place];
      if (!(scores.number(row * count + index) > lowestScore)) continue;
      const Box box = Box::at(boxes, row / classes * count + index, node.flag("center_point_box"));
      if (std::ranges::any_of(kept, [&](const Box& other) { return box.overlapWith(other) > mostOverlap; })) continue;
      kept.push_back(box);
      selected.insert(selected.end(), {row / classes, row % classes, index});
    }
  }
  node.setOutput(node.constant(Tensor::fromInts(selected).reshaped({std::ssize(selected) / 3, 3})));
}

}  // namespace

Operators selectionOperators() {
  static constexpr Operator kOperators[] = {
      {"Compress", Compress, "input (condition)", "axis"},
      {"NonMaxSuppression", NonMaxSuppression,
       "(boxes) (scores) (max_output_boxes_per_class) (iou_threshold) (score_threshold)", "center_point_box"},
      {"NonZero", NonZero, "(X)"},
      {"Unique", Unique, "X -> Y indices inverse_indices counts", "axis sorted"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
