// Operators that cut or pad at positions that are known beforehand.
#include <algorithm>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

void Slice(const NodeContext& node) { node.setOutput(sliceOf(node, node.input(0), 1)); }

enum class PadMode : uint8_t { Constant, Reflect, Edge, Wrap };

int64_t paddedSource(PadMode mode, int64_t position, int64_t size) {
  if (mode == PadMode::Edge || size == 1) return std::clamp<int64_t>(position, 0, size - 1);
  const int64_t period = mode == PadMode::Wrap ? size : 2 * size - 2;
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

void Pad(const NodeContext& node) {
  Value x = node.input(0);
  const Ints pads = node.intsFrom(1, "pads");
  const Ints axes = node.hasInput(3) ? node.intsInput(3) : range(0, x.rank());
  require(pads.size() == 2 * axes.size(), "the pads ", pads, " do not have two entries per axis");
  Ints before(x.rank());
  Ints after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[normalizeAxis(axes[i], x.rank())] = pads[i];
    after[normalizeAxis(axes[i], x.rank())] = pads[axes.size() + i];
  }
  const Value filler =
      node.hasInput(2) ? cast(reshape(node.input(2), {}), x.type()) : scalarLike(x, node.number("value", 0));
  const Value withFiller = pad(x, before, after, filler);
  const auto mode = static_cast<PadMode>(node.choice("mode"));
  if (mode == PadMode::Constant) return node.setOutput(withFiller);

  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    // Negative pads crop first, so what they cut is not repeated at the other end.
    x = padAxis(x, axis, std::min<int64_t>(before[axis], 0), std::min<int64_t>(after[axis], 0));
    if (before[axis] <= 0 && after[axis] <= 0) continue;
    require(x.size(axis) > 0, "an empty tensor has no elements to pad with");
    Ints sources = range(-std::max<int64_t>(before[axis], 0), x.size(axis) + std::max<int64_t>(after[axis], 0));
    for (int64_t& source : sources) source = paddedSource(mode, source, x.size(axis));
    x = gather(x, node.builder().constant(Tensor::fromInts(sources)), axis);
  }
  node.setOutput(x);
}

void CenterCropPad(const NodeContext& node) {
  Value x = node.input(0);
  const Ints sizes = node.intsInput(1);
  const Ints axes = node.ints("axes", range(0, x.rank()));
  require(sizes.size() == axes.size(), "it needs one size for each of ", axes.size(), " axes");
  elementCount(sizes);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t change = sizes[i] - x.size(axes[i]);
    x = padAxis(x, axes[i], change / 2, change - change / 2);
  }
  node.setOutput(x);
}

}  // namespace

Value sliceOf(const NodeContext& node, Value x, size_t startsInput) {
  const Ints starts = node.intsFrom(startsInput, "starts");
  const Ints ends = node.intsFrom(startsInput + 1, "ends");
  Ints axes = node.intsFrom(startsInput + 2, "axes");
  Ints steps = node.intsFrom(startsInput + 3, "steps");
  if (axes.empty()) axes = range(0, std::ssize(starts));
  if (steps.empty()) steps.assign(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
          "its starts, ends, axes and steps differ in length");

  Ints allStarts(x.rank());
  Ints allSteps(x.rank(), 1);
  Shape shape = x.shape();
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t axis = normalizeAxis(axes[i], x.rank());
    const int64_t size = x.size(axis);
    const int64_t step = std::clamp(steps[i], -kMaxElements, kMaxElements);
    require(step != 0, "a step is zero");
    if (size == 0) continue;
    const auto bound = [&](int64_t position, int64_t lowest) {
      return std::clamp(position < 0 ? position + size : position, lowest, step > 0 ? size : size - 1);
    };
    const int64_t start = bound(starts[i], 0);
    const int64_t distance = step > 0 ? bound(ends[i], 0) - start : start - bound(ends[i], -1);
    allStarts[axis] = start;
    allSteps[axis] = step;
    shape[axis] = std::max<int64_t>(divideRoundingUp(distance, std::abs(step)), 0);
  }
  return slice(x, allStarts, allSteps, shape);
}

void lowerTrilu(const NodeContext& node) {
  const Value x = node.input(0);
  const auto positions = [&](int64_t axis) { return iota(node.builder(), DType::Int64, x.size(axis), axis, 2); };
  const Value diagonal = positions(-2) + (node.hasInput(1) ? reshape(node.input(1), {}) : scalarLike(positions(-2), 0));
  const bool isUpper = node.flag("upper", true);
  node.setOutput(select(isUpper ? lessOrEqual(diagonal, positions(-1)) : lessOrEqual(positions(-1), diagonal), x, 0));
}

Operators slicingOperators() {
  static constexpr Operator kOperators[] = {
      {"CenterCropPad", CenterCropPad, "input_data (shape)", "axes"},
      {"Pad", Pad, "data (pads) (constant_value) (axes)", "mode=constant|reflect|edge|wrap pads value"},
      {"Slice", Slice, "data (starts) (ends) (axes) (steps)", "axes ends starts"},
      {"Trilu", lowerTrilu, "input (k)", "upper"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
