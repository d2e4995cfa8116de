// Resize works along one axis at a time: each output is a weighted sum of a few inputs, all known beforehand.
#include <algorithm>
#include <cmath>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

// These enums follow the order of the values in kResizeAttributes.
enum class Mode : uint8_t { Nearest, Linear, Cubic };

struct Axis {
  int64_t inputSize;
  int64_t outputSize;
  double scale;
  // The part of the axis that tf_crop_and_resize takes, from 0 to 1.
  double start = 0;
  double end = 1;
};

enum Transform : uint8_t { kHalfPixel, kSymmetric, kPyTorch, kAlignCorners, kAsymmetric, kCrop, kHalfPixelForNearest };
enum Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp };
enum Policy : uint8_t { kStretch, kNotLarger, kNotSmaller };

size_t transformOf(const NodeContext& node) {
  if (node.opset() < 11 && node.node().domain.empty()) return kAsymmetric;
  return node.choice("coordinate_transformation_mode");
}

/// Where in the input the output `position` lies.
double sourceOf(const NodeContext& node, const Axis& axis, double position) {
  const auto inputSize = static_cast<double>(axis.inputSize);
  const double exactSize = axis.scale * inputSize;
  const auto last = static_cast<double>(axis.outputSize - 1);
  const double centered = (position + 0.5) / axis.scale - 0.5;
  switch (transformOf(node)) {
    case kSymmetric: return centered + inputSize / 2 * (1 - static_cast<double>(axis.outputSize) / exactSize);
    case kPyTorch: return last > 0 ? centered : 0;
    case kAlignCorners: return last > 0 ? position * (inputSize - 1) / last : 0;
    case kAsymmetric: return position / axis.scale;
    case kCrop: {
      const double fraction = last > 0 ? position / last : 0.5;
      return (axis.start + fraction * (axis.end - axis.start)) * (inputSize - 1);
    }
    case kHalfPixelForNearest: return centered + 0.5;
    default: return centered;
  }
}

double nearestTo(const NodeContext& node, const Axis& axis, double source) {
  if (node.opset() < 11 && node.node().domain.empty()) return axis.scale < 1 ? std::ceil(source) : std::floor(source);
  // A source that is a whole or a half number must not fall to the wrong side through rounding.
  constexpr double kGrid = 1 << 20;
  source = std::nearbyint(source * kGrid) / kGrid;
  switch (node.choice("nearest_mode")) {
    case kHalfDown: return std::ceil(source - 0.5);
    case kHalfUp: return std::floor(source + 0.5);
    case kDown: return std::floor(source);
    default: return std::ceil(source);
  }
}

double weightAt(Mode mode, double distance, double a) {
  if (mode == Mode::Linear) return std::max(1 - distance, 0.0);
  // Keys's cubic convolution kernel.
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

Value resizeAxis(const NodeContext& node, Value x, int64_t axisNumber, const Axis& axis) {
  const auto mode = static_cast<Mode>(node.choice("mode"));
  const double widening = node.flag("antialias") ? std::max(1 / axis.scale, 1.0) : 1;
  const int64_t reach = static_cast<int64_t>(std::ceil((mode == Mode::Cubic ? 2 : 1) * widening));
  const int64_t taps = mode == Mode::Nearest ? 1 : 2 * reach;
  const Tensor indices(DType::Int64, {taps, axis.outputSize});
  const Tensor weights(DType::Float64, indices.shape());
  for (int64_t position = 0; position < axis.outputSize; ++position) {
    const double source = sourceOf(node, axis, static_cast<double>(position));
    const double first =
        mode == Mode::Nearest ? nearestTo(node, axis, source) : std::floor(source) - static_cast<double>(reach - 1);
    double total = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const double index = first + static_cast<double>(tap);
      const double inside = std::clamp(index, 0.0, static_cast<double>(axis.inputSize - 1));
      const bool isExcluded = inside != index && node.flag("exclude_outside");
      const double weight =
          isExcluded ? 0 : weightAt(mode, std::abs(index - source) / widening, node.number("cubic_coeff_a", -0.75));
      indices.setNumber(tap * axis.outputSize + position, inside);
      weights.setNumber(tap * axis.outputSize + position, weight);
      total += weight;
    }
    for (int64_t tap = 0; tap < taps; ++tap) weights.elements<double>()[tap * axis.outputSize + position] /= total;
  }

  const auto row = [&](const Tensor& table, int64_t tap, const Shape& shape) {
    return reshape(sliceAxis(node.builder().constant(table), 0, tap, 1), shape);
  };
  if (mode == Mode::Nearest) return gather(x, row(indices, 0, {axis.outputSize}), axisNumber);
  Shape along(x.rank(), 1);
  along[axisNumber] = axis.outputSize;
  Value result = scalarLike(x, 0);
  for (int64_t tap = 0; tap < taps; ++tap) {
    result =
        result + gather(x, row(indices, tap, {axis.outputSize}), axisNumber) * cast(row(weights, tap, along), x.type());
  }
  return result;
}

/// Whether each position of the result comes from inside the input.
Value staysInside(const NodeContext& node, int64_t axisNumber, const Axis& axis, int64_t rank) {
  Shape along(rank, 1);
  along[axisNumber] = axis.outputSize;
  const Tensor flags(DType::Bool, along);
  for (int64_t position = 0; position < axis.outputSize; ++position) {
    const double source = sourceOf(node, axis, static_cast<double>(position));
    flags.setNumber(position, source >= 0 && source <= static_cast<double>(axis.inputSize - 1) ? 1 : 0);
  }
  return node.constant(flags);
}

Value resizeAxes(const NodeContext& node, Value x, const Ints& axes, std::vector<Axis> resized) {
  // The tables take long to fill, so a result that is too large is refused first.
  Shape shape = x.shape();
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = resized[i].outputSize;
  if (elementCount(shape) == 0) return filled(node.builder(), x.type(), shape, 0);
  require(x.size() > 0, "an empty tensor cannot be resized to ", shape);
  const bool crops = transformOf(node) == kCrop;
  const Tensor region = crops ? node.tensorInput(1) : Tensor();
  require(!crops || region.size() == 2 * std::ssize(axes), "its roi needs a start and an end for each axis");
  const DType type = x.type();
  const bool rounds = !isFloat(type) && node.choice("mode") != 0;
  if (rounds) x = cast(x, sizeOf(type) <= 2 ? DType::Float32 : DType::Float64);
  Value isInside = node.builder().scalar(DType::Bool, 1);
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    Axis& axis = resized[i];
    if (crops) {
      axis.start = region.number(i);
      axis.end = region.number(std::ssize(axes) + i);
      require(std::isfinite(axis.start + axis.end), "its roi is not finite");
      isInside = both(isInside, staysInside(node, axes[i], axis, x.rank()));
    }
    if (axis.scale != 1 || axis.start != 0 || axis.end != 1) x = resizeAxis(node, x, axes[i], axis);
  }
  if (crops) x = select(isInside, x, node.number("extrapolation_value", 0));
  return rounds ? cast(clamp(round(x), lowestOf(type), highestOf(type)), type) : x;
}

/// `sizes` has one entry for each of `axes`.
std::vector<Axis> axesFromSizes(const NodeContext& node, Value x, const Ints& axes, const Ints& sizes) {
  std::vector<Axis> result;
  for (size_t i = 0; i < axes.size(); ++i) {
    result.push_back({x.size(axes[i]), sizes[i], static_cast<double>(sizes[i]) / static_cast<double>(x.size(axes[i]))});
  }
  const size_t policy = node.choice("keep_aspect_ratio_policy");
  if (policy == kStretch || result.empty() || x.size() == 0) return result;
  const double scale =
      (policy == kNotLarger ? std::ranges::min(result, {}, &Axis::scale) : std::ranges::max(result, {}, &Axis::scale))
          .scale;
  for (Axis& axis : result) axis = {axis.inputSize, std::llround(scale * static_cast<double>(axis.inputSize)), scale};
  return result;
}

/// Upsample has them as an attribute before opset 9.
Tensor scalesOf(const NodeContext& node, size_t input) {
  if (node.hasInput(input)) return node.builder().demand(node.input(input));
  return node.has("scales") ? Tensor::fromFloats(node.attribute("scales").floats) : Tensor();
}

void Resize(const NodeContext& node) {
  const size_t scalesInput = node.opset() < 11 ? 1 : 2;
  node.setOutput(resize(node, node.input(0), scalesInput, node.hasInput(3) ? node.intsInput(3) : Ints()));
}

}  // namespace

Value resize(const NodeContext& node, Value x, size_t scalesInput, Ints sizes) {
  Ints axes = node.ints("axes", range(0, x.rank()));
  for (int64_t& axis : axes) axis = normalizeAxis(axis, x.rank());
  normalizeAxes(axes, x.rank());
  std::vector<Axis> resized;
  if (const Tensor scales = scalesOf(node, scalesInput); scales.size() > 0) {
    require(scales.size() == std::ssize(axes), "it needs one scale for each of ", axes.size(), " axes");
    for (int64_t i = 0; i < scales.size(); ++i) {
      // In float32, as ONNX Runtime computes it: 10 * 0.7 is then 7, not just under.
      const double size = static_cast<float>(x.size(axes[i])) * static_cast<float>(scales.number(i));
      require(scales.number(i) > 0 && size <= kMaxElements, "its scale ", scales.number(i), " is out of range");
      resized.push_back({x.size(axes[i]), static_cast<int64_t>(size), scales.number(i)});
    }
  } else {
    if (sizes.size() > axes.size() && std::ssize(sizes) == x.rank()) sizes = permuted(sizes, axes);
    require(sizes.size() == axes.size(), "it needs a scale or a size for each of ", axes.size(), " axes");
    elementCount(sizes);
    resized = axesFromSizes(node, x, axes, sizes);
  }
  return resizeAxes(node, x, axes, std::move(resized));
}

Operators resizeOperators() {
  static constexpr Operator kOperators[] = {
      {"Resize", Resize, "X (roi) (scales) (sizes)", kResizeAttributes},
      {"Upsample", Resize, "X (scales)", "mode=nearest|linear|cubic scales"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
