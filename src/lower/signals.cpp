// Fourier transforms, as matrix products, and the windows and filters that go with them.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

constexpr double kTurn = 2 * std::numbers::pi;

struct Complex {
  Value real;
  Value imaginary;  // empty if it is zero

  Complex with(FunctionRef<Value(Value)> change) const {
    return {change(real), imaginary ? change(imaginary) : Value()};
  }

  /// `other` has both parts.
  Complex times(const Complex& other, FunctionRef<Value(Value, Value)> product) const {
    const Complex first{product(real, other.real), product(real, other.imaginary)};
    if (!imaginary) return first;
    return {first.real - product(imaginary, other.imaginary), first.imaginary + product(imaginary, other.real)};
  }
};

/// exp(direction * 2 pi i * row * column / period), in the type of `like`.
Complex phases(Value like, int64_t rows, int64_t columns, int64_t period, double direction) {
  const Tensor cosines(like.type(), {rows, columns});
  const Tensor sines(like.type(), cosines.shape());
  for (int64_t i = 0; i < cosines.size(); ++i) {
    const double angle =
        kTurn * static_cast<double>(i / columns * (i % columns) % period) / static_cast<double>(period);
    cosines.setNumber(i, std::cos(angle));
    sines.setNumber(i, std::sin(angle) * direction);
  }
  return {like.builder().constant(cosines), like.builder().constant(sines)};
}

/// The first `bins` frequencies along the last axis. A long transform is two short ones (Cooley and Tukey).
Complex transform(const Complex& x, int64_t bins, double direction) {
  constexpr int64_t kLongestDirect = 512;
  constexpr int64_t kLargestPrime = 4096;
  const int64_t length = x.real.size(-1);
  const int64_t first = largestDivisor(length, static_cast<int64_t>(std::sqrt(length)));
  if (length <= kLongestDirect || first == 1) {
    refuseIf(length > kLargestPrime, "a length with a prime factor above ", kLargestPrime, " is not supported");
    return x.times(phases(x.real, length, bins, length, direction), [](Value a, Value b) { return matmul(a, b); });
  }
  const int64_t second = length / first;
  const Complex columns =
      transform(x.with([&](Value part) { return transposeMatrices(splitAxis(part, -1, first)); }), first, direction);
  const Complex turned =
      columns.times(phases(x.real, second, first, length, direction), [](Value a, Value b) { return a * b; });
  return transform(turned.with([](Value part) { return transposeMatrices(part); }), second, direction)
      .with([&](Value part) { return sliceAxis(mergeAxes(transposeMatrices(part), -2), -1, 0, bins); });
}

/// The last axis of `x` holds the real part, and perhaps the imaginary one.
Complex partsOf(Value x) {
  require(x.size(-1) == 1 || x.size(-1) == 2, "the last axis of a signal must have size 1 or 2");
  return {pick(widened(x), -1, 0), x.size(-1) == 2 ? pick(widened(x), -1, 1) : Value()};
}

Complex withLength(const Complex& x, int64_t length) {
  require(length > 0 && length <= kMaxElements, "the length of the transform is ", length);
  return x.with([&](Value part) { return padAxis(part, -1, 0, length - part.size(-1)); });
}

/// In the transform of a real signal, each frequency but the ends also stands for its mirror image.
Complex withMirrorImages(const Complex& x, int64_t length) {
  const Value doubled = iota(x.real.builder(), DType::Int64, length) * 2;
  const auto end = static_cast<double>(length);
  const Value weights = cast(both(less(0.0, doubled), less(doubled, end)), x.real.type()) +
                        cast(lessOrEqual(doubled, end), x.real.type());
  return x.with([&](Value part) { return part * weights; });
}

void DFT(const NodeContext& node) {
  const Value signal = node.input(0);
  const int64_t axis =
      normalizeAxis(node.integerInput(2, node.integer("axis", node.opset() < 20 ? 1 : -2)), signal.rank());
  require(axis < signal.rank() - 1, "its axis must not be the last");
  const bool isInverse = node.flag("inverse");
  const bool yieldsReals = isInverse && node.flag("onesided");
  const int64_t length = node.integerInput(1, yieldsReals ? 2 * (signal.size(axis) - 1) : signal.size(axis));
  Complex x = withLength(partsOf(moveAxis(signal, axis, -2)), length);
  if (yieldsReals) x = withMirrorImages(x, length);
  const Complex y = transform(x, node.flag("onesided") && !isInverse ? length / 2 + 1 : length, isInverse ? 1 : -1);
  const Value result = stack(yieldsReals ? Values{y.real} : Values{y.real, y.imaginary}, -1);
  node.setOutput(cast(moveAxis(result / static_cast<double>(isInverse ? length : 1), -2, axis), signal.type()));
}

void STFT(const NodeContext& node) {
  // PyTorch's exporter leaves out the last axis.
  const Value signal = node.input(0).rank() == 2 ? withAxis(node.input(0), -1) : node.input(0);
  const int64_t step = node.integerInput(1, 0);
  const int64_t length = node.integerInput(3, node.hasInput(2) ? node.input(2).size() : signal.size(1));
  require(signal.rank() == 3 && step > 0 && length > 0 && length <= signal.size(1), "its frames do not fit its signal");
  const Value starts = iota(node.builder(), DType::Int64, (signal.size(1) - length) / step + 1, 0, 2);
  Value frames = gather(signal, starts * static_cast<double>(step) + iota(node.builder(), DType::Int64, length), 1);
  if (node.hasInput(2)) frames = frames * reshape(node.input(2), {length, 1});
  const Complex y = transform(partsOf(frames), node.flag("onesided", true) ? length / 2 + 1 : length, -1);
  node.setOutput(cast(stack({y.real, y.imaginary}, -1), signal.type()));
}

/// a - b cos(t) + c cos(2 t).
void setWindow(const NodeContext& node, double a, double b, double c) {
  const Tensor window(node.type("output_datatype", DType::Float32), {node.integerInput(0, 0)});
  const auto period = static_cast<double>(window.size() - (node.flag("periodic", true) ? 0 : 1));
  for (int64_t i = 0; i < window.size(); ++i) {
    const double angle = kTurn * static_cast<double>(i) / period;
    window.setNumber(i, a - b * std::cos(angle) + c * std::cos(2 * angle));
  }
  node.setOutput(node.constant(window));
}

void BlackmanWindow(const NodeContext& node) { setWindow(node, 0.42, 0.5, 0.08); }
void HannWindow(const NodeContext& node) { setWindow(node, 0.5, 0.5, 0); }

void HammingWindow(const NodeContext& node) {
  const bool isOlder = node.opset() < 29;
  setWindow(node, node.number("alpha", isOlder ? 25.0 / 46 : 0.54), node.number("beta", isOlder ? 21.0 / 46 : 0.46), 0);
}

/// Triangles whose corners are evenly spaced on the mel scale, and then moved down to whole bins.
void MelWeightMatrix(const NodeContext& node) {
  const int64_t length = node.integerInput(1, 0);
  const Tensor weights(node.type("output_datatype", DType::Float32), {length / 2 + 1, node.integerInput(0, 0)});
  const int64_t filters = weights.shape()[1];
  constexpr double kKnee = 700;
  const double low = std::log1p(node.numberInput(3, 0) / kKnee);
  const double step = (std::log1p(node.numberInput(4, 0) / kKnee) - low) / static_cast<double>(filters + 2);
  const double binsPerHertz = static_cast<double>(length + 1) / node.numberInput(2, 0);
  const auto corner = [&](int64_t index) {
    return std::floor(kKnee * std::expm1(low + step * static_cast<double>(index)) * binsPerHertz);
  };
  for (int64_t filter = 0; filter < filters; ++filter) {
    const double peak = corner(filter + 1);
    for (int64_t bin = 0; bin < weights.shape()[0]; ++bin) {
      const double distance = static_cast<double>(bin) - peak;
      const double foot = corner(distance < 0 ? filter : filter + 2) - peak;
      weights.setNumber(bin * filters + filter, distance == 0 ? 1 : std::max(1 - std::abs(distance / foot), 0.0));
    }
  }
  node.setOutput(node.constant(weights));
}

}  // namespace

Operators signalOperators() {
  static constexpr Operator kOperators[] = {
      {"BlackmanWindow", BlackmanWindow, "(size)", "output_datatype periodic"},
      {"DFT", DFT, "input (dft_length) (axis)", "axis inverse onesided"},
      {"HammingWindow", HammingWindow, "(size)", "alpha beta output_datatype periodic"},
      {"HannWindow", HannWindow, "(size)", "output_datatype periodic"},
      {"MelWeightMatrix", MelWeightMatrix,
       "(num_mel_bins) (dft_length) (sample_rate) (lower_edge_hertz) (upper_edge_hertz)", "output_datatype"},
      {"STFT", STFT, "signal (frame_step) (window) (frame_length)", "onesided"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
