#include <cmath>

#include "base/error.h"
#include "ir/convolution.h"

namespace gradlet::ir {
namespace {

/// Channels-last x as [N, positions..., taps, C].
Value tapsOf(Value x, const Windows& windows, double filler) {
  const Value view =
      window(padForWindows(x, windows, filler), windows.positions, windows.kernel, windows.strides, windows.dilations);
  return reshape(view, joined(joined({x.size(0)}, windows.positions), {elementCount(windows.kernel), x.size(-1)}));
}

/// Drops the reduced axis of taps and returns to channels-first.
Value fromTaps(Value reduced) {
  return moveAxis(reshape(reduced, joined(sublist(reduced.shape(), 0, reduced.rank() - 2), {reduced.size(-1)})), -1, 1);
}

Value addMaxPool(Value x, const Windows& windows) {
  const Value padded = padForWindows(moveAxis(x, 1, -1), windows, -INFINITY);
  return x.builder().add(
      {.op = Op::MaxPool,
       .type = x.type(),
       .shape = joined(joined({x.size(0)}, windows.positions), {x.size(1)}),
       .inputs = {padded.id()},
       .windows = std::make_shared<const Windows>(Windows{windows.kernel, windows.strides, windows.dilations})});
}

/// Summing a window is a depthwise convolution with ones.
Value onesFilter(Value like, Windows& windows) {
  windows.groups = std::max<int64_t>(like.size(1), 1);
  return filled(like.builder(), like.type(), joined({like.size(1), 1}, windows.kernel), 1);
}

}  // namespace

Value maxPool(Value x, const Windows& windows) {
  if (x.type() == DType::Float32) return moveAxis(addMaxPool(x, windows), -1, 1);
  if (sizeOf(x.type()) <= 2) return cast(maxPool(cast(x, DType::Float32), windows), x.type());
  require(isFloat(x.type()), "cannot pool ", x.type());
  return fromTaps(reduce(ScalarOp::Max, tapsOf(moveAxis(x, 1, -1), windows, -INFINITY), {-2}));
}

Value maxPoolPrimitiveGradient(Value gradient, Value pooled) {
  const Value padded = pooled.input(0);
  return pooled.builder().add({.op = Op::MaxPoolGrad,
                               .type = padded.type(),
                               .shape = padded.shape(),
                               .inputs = {padded.id(), pooled.id(), gradient.id()},
                               .windows = pooled.node().windows});
}

Value maxPoolGradient(Value gradient, Value x, const Windows& windows) {
  const Value pooled = addMaxPool(cast(x, DType::Float32), windows);
  gradient = moveAxis(cast(gradient, DType::Float32), 1, -1);
  require(gradient.shape() == pooled.shape(), "the gradient does not have the shape of the pooled value");
  if (pooled.op() != Op::MaxPool) return zerosLike(x);  // it was folded: x is constant or empty
  Ints before(x.rank());
  Ints after(x.rank());
  for (int64_t axis = 0; axis < windows.rank(); ++axis) {
    before[axis + 1] = -windows.padsBefore[axis];
    after[axis + 1] = x.size(axis + 2) + windows.padsBefore[axis] - windows.reach(axis);
  }
  return cast(moveAxis(pad(maxPoolPrimitiveGradient(gradient, pooled), before, after), -1, 1), x.type());
}

Value maxPoolPositions(Value x, const Windows& windows, const Ints& planeStrides) {
  Builder& builder = x.builder();
  const Value taps =
      tapsOf(moveAxis(cast(x, x.type() == DType::Float64 ? x.type() : DType::Float32), 1, -1), windows, -INFINITY);
  Value tap = fromTaps(argReduce(ScalarOp::Max, taps, -2));
  Value position = builder.scalar(DType::Int64, 0);
  for (int64_t axis = windows.rank(); axis-- > 0;) {
    const auto along = [&](const Ints& list) { return static_cast<double>(list[axis]); };
    const Value start = iota(builder, DType::Int64, windows.positions[axis], axis + 2, x.rank());
    const Value offset = map(ScalarOp::Remainder, tap, along(windows.kernel)) * along(windows.dilations);
    position = position + (start * along(windows.strides) + offset - along(windows.padsBefore)) * along(planeStrides);
    tap = tap / along(windows.kernel);
  }
  return position;
}

Value sumPool(Value x, Windows windows) {
  const Value ones = onesFilter(x, windows);
  return convolution(x, ones, windows);
}

Value sumPoolGradient(Value gradient, Windows windows, const Shape& spatial) {
  const Value ones = onesFilter(gradient, windows);
  return transposedConvolution(gradient, ones, windows, spatial);
}

}  // namespace gradlet::ir
