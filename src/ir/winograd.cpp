#include "ir/winograd.h"

#include <algorithm>

#include "base/winograd.h"

namespace gradlet::ir {
namespace {

constexpr int64_t kPlanes = 16;

/// [16, 9]: what each plane takes of each tap.
Value filterTransform(Builder& builder) {
  constexpr float kAlongAxis[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
  const Tensor matrix(DType::Float32, {kPlanes, 9});
  for (int64_t i = 0; i < matrix.size(); ++i)
    matrix.setNumber(i, kAlongAxis[i / 36][i % 9 / 3] * kAlongAxis[i / 9 % 4][i % 3]);
  return builder.constant(matrix);
}

Value transform(WinogradStep step, Value x, Shape shape, int32_t use = 0) {
  return x.builder().add({.op = Op::Winograd,
                          .type = x.type(),
                          .shape = std::move(shape),
                          .inputs = {x.id()},
                          .winogradStep = step,
                          .use = use});
}

/// Planes are four times their image. Another `use` makes them again, which is better than keeping them.
Value toPlanes(WinogradStep step, Value image, int32_t use = 0) {
  image = pad(image, Ints(4), {0, image.size(1) % 2, image.size(2) % 2, 0});
  const int64_t overlap = step == WinogradStep::Input ? 1 : 0;
  const int64_t tiles = image.size(0) * (image.size(1) / 2 - overlap) * (image.size(2) / 2 - overlap);
  return transform(step, image, {kPlanes, tiles, image.size(3)}, use);
}

}  // namespace

bool suitsWinograd(Value padded, int64_t filterCount, const Windows& windows) {
  const Ints ones{1, 1};
  if (windows.kernel != Ints{3, 3} || windows.strides != ones || windows.dilations != ones || windows.groups != 1 ||
      windows.isExact || padded.type() != DType::Float32) {
    return false;
  }
  // Costs in multiply-adds: of moving one element of a plane, and of transforming one filter. The CPU's are measured.
  // A GPU's follows from about 12 multiply-adds for each byte of bandwidth, and a write and a read of four bytes.
  const double perPlaneElement = padded.builder().isForGpu() ? 96 : 6;
  constexpr double kPerFilter = 400;
  const auto channels = static_cast<double>(padded.size(3));
  const auto filters = static_cast<double>(filterCount);
  const auto tiles = static_cast<double>(padded.size(0) * divideRoundingUp<int64_t>(windows.positions[0], 2) *
                                         divideRoundingUp<int64_t>(windows.positions[1], 2));
  const double direct = 9 * channels * filters * static_cast<double>(padded.size(0) * elementCount(windows.positions));
  const double cost =
      kPlanes * tiles * (channels * filters + perPlaneElement * (channels + filters)) + kPerFilter * channels * filters;
  return cost < 0.85 * direct && kPlanes * tiles * std::max(channels, filters) <= (1 << 26);
}

Value winogradConvolution(Value padded, Value filters) {
  const Value taps = reshape(filters, {9, filters.size() / 9});
  const Value transformed =
      reshape(matmul(filterTransform(padded.builder()), taps), {kPlanes, filters.size(3), filters.size(4)});
  const Shape shape{padded.size(0), padded.size(1) - 2, padded.size(2) - 2, filters.size(4)};
  const Value whole = transform(WinogradStep::Output, matmul(toPlanes(WinogradStep::Input, padded), transformed),
                                {shape[0], roundUp<int64_t>(shape[1], 2), roundUp<int64_t>(shape[2], 2), shape[3]});
  return slice(whole, Ints(4), Ints(4, 1), shape);
}

Value winogradFilterGradient(Value padded, Value gradient) {
  const Value planes = matmul(transposeMatrices(toPlanes(WinogradStep::OutputGradient, gradient)),
                              toPlanes(WinogradStep::Input, padded, 1));
  return matmul(transposeMatrices(mergeAxes(planes, 1)), filterTransform(padded.builder()));
}

}  // namespace gradlet::ir
