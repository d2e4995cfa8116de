// Views are kept in one order, broadcast(transpose(others(x))), so that maps can peel off the outer two.
#include <algorithm>

#include "base/error.h"
#include "ir/ops.h"

namespace gradlet::ir {
namespace {

/// `view` brings the operation, the shape and the settings.
Value addView(Value x, Node view) {
  view.type = x.type();
  view.inputs = {x.id()};
  view.layoutSource = x.node().layoutSource;
  return x.builder().add(std::move(view));
}

/// Whether only axes of size 1 move.
bool keepsElementOrder(const Shape& shape, const Ints& order) {
  int64_t previous = -1;
  for (const int64_t axis : order) {
    if (shape[axis] == 1) continue;
    if (axis < previous) return false;
    previous = axis;
  }
  return true;
}

/// If `shape` only merges axes that lie side by side below the transposition, as flattening a convolution's pixels
/// does, they are merged there. What follows then keeps that layout.
Value mergeBelowTranspose(Value x, const Shape& shape) {
  const Ints& order = x.node().order;
  Ints firsts;
  int64_t axis = 0;
  for (const int64_t size : shape) {
    if (axis == x.rank()) return {};
    firsts.push_back(order[axis]);
    int64_t merged = x.size(axis++);
    while (merged < size && axis < x.rank() && order[axis] == order[axis - 1] + 1) merged *= x.size(axis++);
    if (merged != size) return {};
  }
  if (axis < x.rank()) return {};
  Ints mergedOrder;
  for (const int64_t first : firsts)
    mergedOrder.push_back(std::ranges::count_if(firsts, [&](int64_t other) { return other < first; }));
  return transpose(reshape(x.input(0), permuted(shape, inversePermutation(mergedOrder))), mergedOrder);
}

}  // namespace

Value reshape(Value x, Shape shape) {
  require(elementCount(shape) == x.size(), "cannot reshape ", x.shape(), " to ", shape);
  if (x.op() == Op::Reshape) x = x.input(0);
  if (x.shape() == shape) return x;
  if (x.op() == Op::Constant) return x.builder().constant(x.node().constant.reshaped(std::move(shape)));
  if (x.op() == Op::Broadcast && x.input(0).size() == 1) return broadcast(reshape(x.input(0), {}), shape);
  if (const Value merged = x.op() == Op::Transpose ? mergeBelowTranspose(x, shape) : Value()) return merged;
  return addView(x, {.op = Op::Reshape, .shape = std::move(shape)});
}

Value transpose(Value x, Ints order) {
  require(std::ssize(order) == x.rank(), "the permutation ", order, " does not fit the shape ", x.shape());
  normalizeAxes(order, x.rank());
  for (int64_t& axis : order) axis = normalizeAxis(axis, x.rank());
  Shape shape = permuted(x.shape(), order);
  if (x.op() == Op::Broadcast) return broadcast(transpose(x.input(0), order), shape);
  if (x.op() == Op::Transpose) {
    order = permuted(x.node().order, order);
    x = x.input(0);
  }
  if (keepsElementOrder(x.shape(), order)) return reshape(x, std::move(shape));
  return addView(x, {.op = Op::Transpose, .shape = std::move(shape), .order = std::move(order)});
}

Value moveAxis(Value x, int64_t from, int64_t to) {
  from = normalizeAxis(from, x.rank());
  Ints order = range(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + normalizeAxis(to, x.rank()), from);
  return transpose(x, std::move(order));
}

Value transposeMatrices(Value x) { return moveAxis(x, -1, -2); }

Ints orderOf(Value x) { return x.op() == Op::Transpose ? x.node().order : range(0, x.rank()); }

Value broadcast(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  require(broadcastShapes(x.shape(), shape) == shape, "cannot broadcast ", x.shape(), " to ", shape);
  if (x.op() == Op::Broadcast) x = x.input(0);
  x = reshape(x, joined(Ints(shape.size() - x.rank(), 1), x.shape()));
  return x.shape() == shape ? x : addView(x, {.op = Op::Broadcast, .shape = shape});
}

Value slice(Value x, const Ints& starts, const Ints& steps, const Shape& shape) {
  if (elementCount(shape) == 0) return x.builder().constant(Tensor(x.type(), shape));
  Ints usedSteps = steps;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    // A step that is never taken may be large enough to overflow a stride.
    if (shape[axis] == 1) usedSteps[axis] = 1;
    const int64_t last = starts[axis] + (shape[axis] - 1) * usedSteps[axis];
    require(std::min(starts[axis], last) >= 0 && std::max(starts[axis], last) < x.size(axis), "the slice ", shape,
            " at ", starts, " is outside the shape ", x.shape());
  }
  if (shape == x.shape() && usedSteps == Ints(x.rank(), 1)) return x;
  if (x.op() == Op::Transpose) {
    const Ints& order = x.node().order;
    const Ints back = inversePermutation(order);
    return transpose(slice(x.input(0), permuted(starts, back), permuted(steps, back), permuted(shape, back)), order);
  }
  return addView(x, {.op = Op::Slice, .shape = shape, .region = {starts, std::move(usedSteps)}});
}

Value sliceAxis(Value x, int64_t axis, int64_t start, int64_t count) {
  axis = normalizeAxis(axis, x.rank());
  Ints starts(x.rank());
  Shape shape = x.shape();
  starts[axis] = start;
  shape[axis] = count;
  return slice(x, starts, Ints(x.rank(), 1), shape);
}

Value withAxis(Value x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + normalizeAxis(axis, x.rank() + 1), 1);
  return reshape(x, shape);
}

Value withoutAxis(Value x, int64_t axis) { return reshape(x, withoutAxes(x.shape(), {normalizeAxis(axis, x.rank())})); }

Value pick(Value x, int64_t axis, int64_t index) { return withoutAxis(sliceAxis(x, axis, index, 1), axis); }

Value splitAxis(Value x, int64_t axis, int64_t parts) {
  axis = normalizeAxis(axis, x.rank());
  require(parts > 0 && x.size(axis) % parts == 0, "cannot divide axis ", axis, " of ", x.shape(), " by ", parts);
  Shape shape = x.shape();
  shape[axis] /= parts;
  shape.insert(shape.begin() + axis, parts);
  return reshape(x, shape);
}

Value mergeAxes(Value x, int64_t first, int64_t count) {
  first = normalizeAxis(first, x.rank());
  normalizeAxis(first + count - 1, x.rank());
  const Shape& shape = x.shape();
  return reshape(x, joined(joined(sublist(shape, 0, first), {elementCount(shape, first, first + count)}),
                           sublist(shape, first + count, x.rank())));
}

Value flip(Value x, int64_t axis) {
  Ints starts(x.rank());
  Ints steps(x.rank(), 1);
  starts[normalizeAxis(axis, x.rank())] = x.size(axis) - 1;
  steps[normalizeAxis(axis, x.rank())] = -1;
  return slice(x, starts, steps, x.shape());
}

Value window(Value x, const Ints& positions, const Ints& kernel, const Ints& strides, const Ints& dilations) {
  for (size_t i = 0; i < kernel.size(); ++i) {
    require((positions[i] - 1) * strides[i] + (kernel[i] - 1) * dilations[i] < x.shape()[i + 1], "windows of ", kernel,
            " do not fit the shape ", x.shape());
  }
  const Shape shape = joined(joined(joined({x.size(0)}, positions), kernel), {x.size(-1)});
  return addView(x, {.op = Op::Window,
                     .shape = shape,
                     .windows = std::make_shared<const Windows>(Windows{kernel, strides, dilations})});
}

Value stopGradient(Value x) {
  if (x.node().isConstant) return x;
  if (x.op() == Op::Transpose) return transpose(stopGradient(x.input(0)), x.node().order);
  return addView(x, {.op = Op::StopGradient, .shape = x.shape()});
}

}  // namespace gradlet::ir
