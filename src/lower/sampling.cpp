// Operators that read an image between its pixels, at positions that are known only at run time.
#include <algorithm>
#include <cmath>
#include <utility>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

/// A pixel along one axis, as a whole float, and how much it counts.
struct Tap {
  Value position;
  Value weight;
};

using Taps = std::vector<Tap>;

Taps linearTaps(Value position) {
  const Value below = floor(position);
  return {{below, 1 - (position - below)}, {below + 1, position - below}};
}

/// Keys's kernel with a = -0.75.
Taps cubicTaps(Value position) {
  const auto near = [](Value distance) { return (distance * 1.25 - 2.25) * distance * distance + 1; };
  const auto far = [](Value distance) { return (((distance - 5) * distance + 8) * distance - 4) * -0.75; };
  const Value below = floor(position);
  const Value past = position - below;
  return {{below - 1, far(past + 1)}, {below, near(past)}, {below + 1, near(1 - past)}, {below + 2, far(2 - past)}};
}

Value isWithin(Value position, double low, double high) {
  return both(lessOrEqual(low, position), lessOrEqual(position, high));
}

Taps withZerosOutside(Taps taps, int64_t size) {
  for (Tap& tap : taps) tap.weight = select(isWithin(tap.position, 0, static_cast<double>(size - 1)), tap.weight, 0);
  return taps;
}

/// Combines, by `op`, the weighted pixels of channels-first `images` under every choice of one tap per axis.
/// `image` says which image each result reads. Taps outside read the border. The channels come last in the result.
Value sample(Value images, Value image, const std::vector<Taps>& axes, ScalarOp op = ScalarOp::Add) {
  require(images.rank() == std::ssize(axes) + 2, "its input must have ", axes.size() + 2, " axes");
  Taps pixels{{image, scalarLike(images, 1)}};
  for (int64_t axis = 2; const Taps& taps : axes) {
    const auto size = static_cast<double>(images.size(axis++));
    for (const Tap& pixel : std::exchange(pixels, {})) {
      for (const Tap& tap : taps) {
        const Value position = cast(clamp(tap.position, 0, size - 1), DType::Int64);
        pixels.push_back({pixel.position * size + position, pixel.weight * cast(tap.weight, images.type())});
      }
    }
  }
  const Value table = mergeAxes(moveAxis(images, 1, -1), 0, images.rank() - 1);
  Value result;
  for (const Tap& pixel : pixels) {
    const Value term = gather(table, pixel.position, 0) * withAxis(pixel.weight, -1);
    result = result ? map(op, result, term) : term;
  }
  return result;
}

/// The mirrors stand on the outer pixels' centres if corners are aligned, and otherwise on their edges.
Value reflected(Value position, double size, bool alignsCorners) {
  const double period = std::max(alignsCorners ? 2 * size - 2 : 2 * size, 1.0);
  const Value phase = position - floor(position / period) * period;
  return minimum(phase, (alignsCorners ? period : period - 1) - phase);
}

void GridSample(const NodeContext& node) {
  enum Mode : uint8_t { kLinear, kBilinear, kNearest, kCubic, kBicubic };
  enum Padding : uint8_t { kZeros, kBorder, kReflection };
  const size_t mode = node.choice("mode");
  const size_t padding = node.choice("padding_mode");
  const bool alignsCorners = node.flag("align_corners");
  const DType type = node.input(0).type();
  const Value x = cast(node.input(0), type == DType::Float64 ? type : DType::Float32);
  const Value grid = widened(node.input(1));
  const int64_t rank = x.rank() - 2;
  require(rank > 0 && rank <= 4 && grid.rank() == x.rank() && grid.size(-1) == rank && grid.size(0) == x.size(0),
          "its grid does not fit its input");

  std::vector<Taps> axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const auto size = static_cast<double>(x.size(axis + 2));
    const Value shifted = pick(grid, -1, rank - 1 - axis) + 1;
    const Value position = alignsCorners ? shifted * ((size - 1) / 2) : (shifted * size - 1) * 0.5;
    Taps taps = mode >= kCubic ? cubicTaps(position) : linearTaps(position);
    if (mode == kNearest) taps = {{round(position), scalarLike(position, 1)}};
    if (padding == kZeros) taps = withZerosOutside(taps, x.size(axis + 2));
    for (Tap& tap : taps)
      tap.position = padding == kReflection ? reflected(tap.position, size, alignsCorners) : tap.position;
    axes.push_back(taps);
  }
  const Value sampled = sample(x, iota(node.builder(), DType::Int64, x.size(0), 0, rank + 1), axes);
  node.setOutput(cast(moveAxis(sampled, -1, 1), type));
}

void AffineGrid(const NodeContext& node) {
  const Value theta = node.input(0);
  const Ints size = node.intsInput(1);
  const int64_t rank = std::ssize(size) - 2;
  require(rank > 0 && theta.shape() == Shape{size[0], rank, rank + 1}, "its matrices do not fit the size ", size);
  const Shape spatial = sublist(size, 2, rank + 2);
  Values coordinates;
  for (int64_t axis = rank; axis-- > 0;) {
    const auto count = static_cast<double>(spatial[axis]);
    const Value doubled = iota(node.builder(), widened(theta).type(), spatial[axis], axis, rank) * 2;
    const double width = node.flag("align_corners") ? std::max(count - 1, 1.0) : count;
    coordinates.push_back(broadcast((doubled - (count - 1)) / width, spatial));
  }
  coordinates.push_back(zerosLike(coordinates[0]) + 1);
  const Value points = cast(mergeAxes(stack(coordinates, -1), 0, rank), theta.type());
  node.setOutput(reshape(matmul(points, transposeMatrices(theta)), joined(joined({size[0]}, spatial), {rank})));
}

/// Works on [regions, bin row, bin column, sample row, sample column].
void RoiAlign(const NodeContext& node) {
  const Value x = widened(node.input(0));
  const int64_t regions = node.input(1).size(0);
  const bool isShifted = node.chooses("coordinate_transformation_mode", "half_pixel") ||
                         (node.opset() >= 16 && !node.chooses("coordinate_transformation_mode", "output_half_pixel"));
  const Value corners =
      reshape(stopGradient(widened(node.input(1))), {regions, 4, 1, 1, 1, 1}) * node.number("spatial_scale", 1) -
      (isShifted ? 0.5 : 0);
  Value isSample = node.builder().scalar(DType::Bool, 1);
  std::vector<Taps> axes;
  for (int64_t axis = 0; axis < 2; ++axis) {
    const int64_t bins = node.integer(axis == 0 ? "output_height" : "output_width", 1);
    const Value start = pick(corners, 1, 1 - axis);
    const Value length = pick(corners, 1, 3 - axis) - start;
    const Value binSize = (isShifted ? length : maximum(length, 1)) / static_cast<double>(bins);
    const int64_t ratio = node.integer("sampling_ratio", 0);
    const Value count = ratio > 0 ? scalarLike(start, static_cast<double>(ratio)) : -floor(-binSize);
    const int64_t most =
        node.builder().demand(maximum(reduce(ScalarOp::Max, count, range(0, count.rank())), 1)).toInts()[0];
    const Value number = iota(node.builder(), start.type(), most, axis + 3, 5);
    const Value position =
        start + binSize * (iota(node.builder(), start.type(), bins, axis + 1, 5) + (number + 0.5) / maximum(count, 1));
    const auto size = static_cast<double>(x.size(axis + 2));
    Taps& taps = axes.emplace_back(linearTaps(clamp(position, 0, size - 1)));
    for (Tap& tap : taps) tap.weight = select(isWithin(position, -1, size), tap.weight, 0);
    isSample = both(isSample, less(number, count));
  }
  const Value image = reshape(checkedAgainst(node, 2, node.input(2), x.size(0)), {regions, 1, 1, 1, 1});
  const ScalarOp op = node.chooses("mode", "max") ? ScalarOp::Max : ScalarOp::Add;
  isSample = withAxis(isSample, -1);
  const Value combined = reduce(op, select(isSample, sample(x, image, axes, op), identityOf(op, x.type())), {3, 4});
  const Value samples = sum(cast(isSample, x.type()), {3, 4});
  const Value pooled = select(equal(samples, 0), 0, op == ScalarOp::Add ? combined / maximum(samples, 1) : combined);
  node.setOutput(cast(moveAxis(mergeAxes(pooled, 3, 3), -1, 1), node.input(0).type()));
}

/// Pools the columns of each bin, and then its rows.
void MaxRoiPool(const NodeContext& node) {
  const Value regions = stopGradient(widened(node.input(1)));
  const Ints bins = node.ints("pooled_shape");
  require(node.input(0).rank() == 4 && bins.size() == 2 && regions.rank() == 2,
          "it needs images, regions and a pooled_shape");
  const auto column = [&](int64_t index) { return reshape(pick(regions, 1, index), {regions.size(0), 1, 1, 1, 1}); };
  const auto pixelOf = [&](int64_t index) { return floor(column(index) * node.number("spatial_scale", 1) + 0.5); };
  Value x =
      gather(node.input(0), checkedAgainst(node, 1, cast(pick(regions, 1, 0), DType::Int64), node.input(0).size(0)), 0);
  for (int64_t axis = 2; axis-- > 0;) {
    const Value start = pixelOf(2 - axis);
    const Value binSize = maximum(pixelOf(4 - axis) - start + 1, 1) / static_cast<double>(bins[axis]);
    const Value bin = iota(node.builder(), start.type(), bins[axis], 3, 5);
    const Value pixel = iota(node.builder(), start.type(), x.size(3), 4, 5) - start;
    const Value isInBin = both(lessOrEqual(floor(bin * binSize), pixel), less(pixel, (bin + 1) * binSize));
    x = transposeMatrices(withoutAxis(reduce(ScalarOp::Max, select(isInBin, withAxis(x, 3), -INFINITY), {4}), 4));
  }
  node.setOutput(select(equal(x, -INFINITY), 0, x));
}

/// Works on [images and offset groups, kernel..., positions...].
void DeformConv(const NodeContext& node) {
  const Value x = widened(node.input(0));
  const Value weights = widened(node.input(1));
  const Windows windows = convolutionWindows(node, x, weights);
  const int64_t rank = windows.rank();
  require(rank <= 4, "it has more than four spatial axes");
  const Value images = mergeAxes(splitAxis(x, 1, node.integer("offset_group", 1)), 0);
  const Shape leading = joined({images.size(0)}, windows.kernel);
  const Value offsets = reshape(widened(node.input(2)), joined(joined(leading, {rank}), windows.positions));
  std::vector<Taps> axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const auto steps = [&](const Ints& counts, const Ints& sizes, int64_t first) {
      return iota(node.builder(), x.type(), counts[axis], first + axis, 2 * rank + 1) *
             static_cast<double>(sizes[axis]);
    };
    const Value regular = steps(windows.kernel, windows.dilations, 1) +
                          steps(windows.positions, windows.strides, 1 + rank) -
                          static_cast<double>(windows.padsBefore[axis]);
    axes.push_back(withZerosOutside(linearTaps(regular + pick(offsets, 1 + rank, axis)), x.size(axis + 2)));
  }
  Value patches = sample(images, iota(node.builder(), DType::Int64, images.size(0), 0, 2 * rank + 1), axes);
  if (node.hasInput(4))
    patches = patches * reshape(widened(node.input(4)), joined(joined(leading, windows.positions), {1}));
  const Value filters = splitAxis(mergeAxes(weights, 1, rank + 1), 0, windows.groups);
  patches =
      reshape(moveAxis(patches, -1, 1), {x.size(0), windows.groups, filters.size(2), elementCount(windows.positions)});
  const Value y = cast(reshape(matmul(filters, patches), joined({x.size(0), weights.size(0)}, windows.positions)),
                       node.input(0).type());
  node.setOutput(node.hasInput(3) ? y + perChannel(node.input(3), y) : y);
}

}  // namespace

Operators samplingOperators() {
  static constexpr Operator kOperators[] = {
      {"AffineGrid", AffineGrid, "theta (size)", "align_corners"},
      {"DeformConv", DeformConv, "X W offset B mask", "dilations group kernel_shape offset_group pads strides"},
      {"GridSample", GridSample, "X grid",
       "align_corners mode=linear|bilinear|nearest|cubic|bicubic padding_mode=zeros|border|reflection"},
      {"MaxRoiPool", MaxRoiPool, "X (rois)", "pooled_shape spatial_scale"},
      {"RoiAlign", RoiAlign, "X (rois) (batch_indices)",
       "coordinate_transformation_mode=half_pixel|output_half_pixel mode=avg|max output_height output_width "
       "sampling_ratio spatial_scale"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
