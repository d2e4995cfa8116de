#include "ir/convolution.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "ir/composites.h"
#include "ir/winograd.h"

namespace gradlet::ir {
namespace {

Value channelsLast(Value x) { return moveAxis(x, 1, -1); }
Value channelsFirst(Value x) { return moveAxis(x, -1, 1); }

/// [..., groups * C] as [groups, ..., C].
Value groupsFirst(Value x, int64_t groups) {
  const Shape split = joined(sublist(x.shape(), 0, x.rank() - 1), {groups, x.size(-1) / groups});
  return moveAxis(reshape(x, split), -2, 0);
}

/// Padded channels-last x as [groups, N * positions, taps * C / groups].
Value unfold(Value padded, const Windows& windows) {
  const Value view = window(padded, windows.positions, windows.kernel, windows.strides, windows.dilations);
  return reshape(groupsFirst(view, windows.groups),
                 {windows.groups, padded.size(0) * elementCount(windows.positions),
                  elementCount(windows.kernel) * (padded.size(-1) / windows.groups)});
}

/// Padded channels-last x with filters [groups, K..., C / groups, F / groups], as channels-last.
Value correlate(Value padded, Value filters, const Windows& windows) {
  if (suitsWinograd(padded, filters.size(-1), windows)) return winogradConvolution(padded, filters);
  const Value patches = unfold(padded, windows);
  const int64_t outputsPerGroup = filters.size(-1);
  if (windows.groups > 1 && outputsPerGroup == 1) {
    // With the groups side by side in memory, the product kernel vectorises across them.
    filters = moveAxis(contiguous(moveAxis(filters, 0, -1)), -1, 0);
  }
  const Value product = matmulRowsFirst(patches, reshape(filters, {windows.groups, patches.size(-1), outputsPerGroup}));
  return reshape(product, joined(joined({padded.size(0)}, windows.positions), {windows.groups * outputsPerGroup}));
}

/// [F, C / groups, K...] as [groups, K..., F / groups, C / groups].
Value tapsFirst(Value weights, int64_t groups) {
  const Shape split = joined({groups, weights.size(0) / groups}, sublist(weights.shape(), 1, weights.rank()));
  return transpose(reshape(weights, split), joined(joined({0}, range(3, weights.rank() + 1)), {1, 2}));
}

/// Along one axis, the inputs first, first + stride, ... meet only every few taps of a strided convolution.
/// Their gradient is a convolution of stride 1 with those taps in reverse, so no zero is ever multiplied.
struct Phase {
  int64_t first;
  int64_t count;
  int64_t lastTap;
  int64_t tapStep;
  int64_t tapCount;
  int64_t firstOutput;  // the output that `first` reaches through `lastTap`; it may lie in the padding
  int64_t dilation;

  int64_t reach() const { return count + (tapCount - 1) * dilation; }
};

std::vector<Phase> phasesOf(const Windows& windows, int64_t axis, int64_t size) {
  const int64_t stride = windows.strides[axis];
  const int64_t dilation = windows.dilations[axis];
  const int64_t tapStep = stride / std::gcd(stride, dilation);
  std::vector<Phase> phases;
  for (int64_t tap = windows.kernel[axis] - 1; tap >= std::max<int64_t>(windows.kernel[axis] - tapStep, 0); --tap) {
    const int64_t offset = tap * dilation - windows.padsBefore[axis];
    const int64_t first = (offset % stride + stride) % stride;
    if (first >= size) continue;
    phases.push_back({.first = first,
                      .count = divideRoundingUp(size - first, stride),
                      .lastTap = tap,
                      .tapStep = tapStep,
                      .tapCount = tap / tapStep + 1,
                      .firstOutput = (first - offset) / stride,
                      .dilation = dilation * tapStep / stride});
  }
  return phases;
}

/// One phase of each axis. `padded` is the channels-last output gradient with `padsBefore` added.
Piece correlatePhases(Value padded, const Ints& padsBefore, Value filters, const std::vector<Phase>& phases,
                      const Windows& windows) {
  Windows part{.strides = Ints(phases.size(), 1), .groups = windows.groups};
  Ints starts(padded.rank());
  Shape shape = padded.shape();
  Ints tapStarts(filters.rank());
  Ints tapSteps(filters.rank(), 1);
  Shape tapShape = filters.shape();
  Piece piece{.region = {Ints(padded.rank()), joined(joined({1}, windows.strides), {1})}};
  for (size_t axis = 1; const Phase& phase : phases) {
    part.kernel.push_back(phase.tapCount);
    part.dilations.push_back(phase.dilation);
    part.positions.push_back(phase.count);
    starts[axis] = phase.firstOutput + padsBefore[axis];
    shape[axis] = phase.reach();
    tapStarts[axis] = phase.lastTap;
    tapSteps[axis] = -phase.tapStep;
    tapShape[axis] = phase.tapCount;
    piece.region.starts[axis++] = phase.first;
  }
  piece.value = correlate(slice(padded, starts, Ints(padded.rank(), 1), shape),
                          slice(filters, tapStarts, tapSteps, tapShape), part);
  return piece;
}

/// Both are channels-last. The result is [F, C / groups, taps].
Value filterGradient(Value padded, Value gradient, const Windows& windows) {
  const int64_t groups = windows.groups;
  const Value patches = unfold(padded, windows);
  const int64_t filterSize = patches.size(-1);
  // A small result offers threads nothing to share, so parts of the batch are summed apart first.
  constexpr int64_t kSmallResult = 8192;
  constexpr int64_t kMostParts = 8;
  const bool isSmall = filterSize * gradient.size(-1) <= kSmallResult && !padded.builder().isForGpu();
  const int64_t parts = isSmall ? largestDivisor(padded.size(0), kMostParts) : 1;
  const int64_t pixels = patches.size(1) / parts;
  const Value left = transpose(reshape(patches, {groups, parts, pixels, filterSize}), {1, 0, 3, 2});
  const Value right = transpose(reshape(gradient, {parts, pixels, groups, gradient.size(-1) / groups}), {0, 2, 1, 3});
  const int64_t taps = elementCount(windows.kernel);
  if (groups == 1 && parts == 1) {
    // With the filters first, a large result lands near the order in which the weights are stored.
    const Value byFilter = matmul(transposeMatrices(right), transposeMatrices(left));
    return transposeMatrices(reshape(byFilter, {gradient.size(-1), taps, filterSize / taps}));
  }
  return transpose(reshape(sum(matmulRowsFirst(left, right), {1}), {taps, filterSize / taps, gradient.size(-1)}),
                   {2, 1, 0});
}

void checkWeights(Value x, Value weights, const Windows& windows, int64_t channels) {
  require(x.type() == weights.type() && isFloat(x.type()), "cannot convolve ", x.type(), " with ", weights.type());
  require(weights.size(0) % windows.groups == 0, "weights of shape ", weights.shape(), " do not divide into ",
          windows.groups, " groups");
  require(x.size(1) == channels, "weights of shape ", weights.shape(), " expect ", channels,
          " channels, but the input has shape ", x.shape());
}

/// A gradient holds no whole numbers, so any method will do for it.
std::shared_ptr<const Windows> windowsForGradient(Windows windows) {
  windows.isExact = false;
  return std::make_shared<const Windows>(std::move(windows));
}

}  // namespace

Value padForWindows(Value x, const Windows& windows, double filler) {
  Ints after(x.rank());
  for (int64_t axis = 0; axis < windows.rank(); ++axis) {
    after[axis + 1] = windows.reach(axis) - windows.padsBefore[axis] - x.size(axis + 1);
  }
  return pad(x, joined(joined({0}, windows.padsBefore), {0}), after, filler);
}

Value convolution(Value x, Value weights, const Windows& windows) {
  checkWeights(x, weights, windows, weights.size(1) * windows.groups);
  const Value y = correlate(padForWindows(contiguous(channelsLast(x)), windows, 0),
                            transposeMatrices(tapsFirst(weights, windows.groups)), windows);
  return markComposite(Composite::Convolution, channelsFirst(y), {x, weights}, {}, windowsForGradient(windows));
}

Value transposedConvolution(Value y, Value weights, const Windows& windows, const Shape& spatial) {
  checkWeights(y, weights, windows, weights.size(0));
  std::vector<std::vector<Phase>> phases;
  Ints before(y.rank());
  Ints after(y.rank());
  size_t combinations = 1;
  for (int64_t axis = 0; axis < windows.rank(); ++axis) {
    phases.push_back(phasesOf(windows, axis, spatial[axis]));
    combinations *= phases.back().size();
    for (const Phase& phase : phases.back()) {
      before[axis + 1] = std::max(before[axis + 1], -phase.firstOutput);
      after[axis + 1] = std::max(after[axis + 1], phase.firstOutput + phase.reach() - y.size(axis + 2));
    }
  }

  const Value padded = pad(contiguous(channelsLast(y)), before, after);
  const Value filters = tapsFirst(weights, windows.groups);
  std::vector<Piece> pieces;
  for (size_t combination = 0; combination < combinations; ++combination) {
    std::vector<Phase> chosen;
    for (size_t rest = combination; const std::vector<Phase>& choices : phases) {
      chosen.push_back(choices[rest % choices.size()]);
      rest /= choices.size();
    }
    pieces.push_back(correlatePhases(padded, before, filters, chosen, windows));
  }
  const Shape shape = joined(joined({y.size(0)}, spatial), {weights.size(1) * windows.groups});
  return markComposite(Composite::TransposedConvolution,
                       channelsFirst(assemble(shape, std::move(pieces), scalarLike(y, 0))), {y, weights}, {},
                       windowsForGradient(windows));
}

Value convolutionWeightGradient(Value x, Value y, const Windows& windows) {
  const int64_t groups = windows.groups;
  require(x.size(1) % groups == 0 && y.size(1) % groups == 0, "the channels do not divide into ", groups, " groups");
  const Value padded = padForWindows(contiguous(channelsLast(x)), windows, 0);
  const Value gradient = contiguous(channelsLast(y));
  const Value sums = suitsWinograd(padded, y.size(1), windows) ? winogradFilterGradient(padded, gradient)
                                                               : filterGradient(padded, gradient, windows);
  return reshape(sums, joined({y.size(1), x.size(1) / groups}, windows.kernel));
}

}  // namespace gradlet::ir
