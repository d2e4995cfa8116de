// Reads the geometry of convolutions and pools from their attributes.
#include <algorithm>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

enum class AutoPad : uint8_t { Explicit, Valid, SameUpper, SameLower };

struct Geometry {
  Windows windows;
  Ints padsAfter;
  AutoPad autoPad;

  bool isSame() const { return autoPad == AutoPad::SameUpper || autoPad == AutoPad::SameLower; }
  int64_t extent(int64_t axis) const { return (windows.kernel[axis] - 1) * windows.dilations[axis] + 1; }

  void sharePadding(int64_t axis, int64_t total) {
    const int64_t smallerHalf = total >> 1;
    windows.padsBefore[axis] = autoPad == AutoPad::SameUpper ? smallerHalf : total - smallerHalf;
    padsAfter[axis] = total - windows.padsBefore[axis];
  }
};

Ints checkedList(Ints list, std::string_view name, int64_t count, int64_t lowest) {
  // Far above any real model, and low enough that products of these cannot overflow.
  constexpr int64_t kHighest = 1 << 24;
  const auto isValid = [&](int64_t value) { return value >= lowest && value <= kHighest; };
  require(std::ssize(list) == count && std::ranges::all_of(list, isValid), "its ", name, " must be ", count,
          " numbers from ", lowest, " to ", kHighest, ", but is ", list);
  return list;
}

Ints listAttribute(const NodeContext& node, const char* name, int64_t count, int64_t lowest) {
  const Ints given = node.ints(name);
  return checkedList(given.empty() ? Ints(count, lowest) : given, name, count, lowest);
}

Geometry readGeometry(const NodeContext& node, Value x, const Ints& kernel) {
  const int64_t rank = std::ssize(kernel);
  require(rank > 0 && x.rank() == rank + 2, "a kernel of shape ", kernel, " needs an input of rank ", rank + 2,
          " (batch, channels, then space)");
  const Ints declared = node.ints("kernel_shape");
  require(declared.empty() || declared == kernel, "its kernel_shape is not that of its weights");
  const auto autoPad = static_cast<AutoPad>(node.choice("auto_pad"));
  const Ints pads = autoPad == AutoPad::Explicit ? listAttribute(node, "pads", 2 * rank, 0) : Ints(2 * rank);
  return {.windows = {.kernel = checkedList(kernel, "kernel_shape", rank, 1),
                      .strides = listAttribute(node, "strides", rank, 1),
                      .dilations = listAttribute(node, "dilations", rank, 1),
                      .padsBefore = sublist(pads, 0, rank),
                      .positions = Ints(rank),
                      .groups = listAttribute(node, "group", 1, 1)[0]},
          .padsAfter = sublist(pads, rank, 2 * rank),
          .autoPad = autoPad};
}

Geometry slidingGeometry(const NodeContext& node, Value x, const Ints& kernel) {
  Geometry geometry = readGeometry(node, x, kernel);
  Windows& windows = geometry.windows;
  for (int64_t axis = 0; axis < windows.rank(); ++axis) {
    const int64_t size = x.size(axis + 2);
    const int64_t stride = windows.strides[axis];
    int64_t& positions = windows.positions[axis];
    if (geometry.isSame()) {
      positions = divideRoundingUp(size, stride);
      geometry.sharePadding(axis, std::max<int64_t>(windows.reach(axis) - size, 0));
    } else {
      const bool roundsUp = node.flag("ceil_mode") && geometry.autoPad == AutoPad::Explicit;
      const int64_t room = size + windows.padsBefore[axis] + geometry.padsAfter[axis] - geometry.extent(axis) +
                           (roundsUp ? stride - 1 : 0);
      positions = room < 0 ? 0 : room / stride + 1;
      // A last window may hang over the end, but not start there.
      if (roundsUp && (positions - 1) * stride >= size + windows.padsBefore[axis]) --positions;
    }
    require(positions > 0, "the input is smaller than the kernel ", kernel);
  }
  return geometry;
}

Ints kernelOf(Value weights) {
  require(weights.rank() > 2, "its weights must have at least three axes");
  return sublist(weights.shape(), 2, weights.rank());
}

}  // namespace

Windows convolutionWindows(const NodeContext& node, Value x, Value weights) {
  return slidingGeometry(node, x, kernelOf(weights)).windows;
}

Windows transposedConvolutionWindows(const NodeContext& node, Value x, Value weights, Shape& spatial) {
  Geometry geometry = readGeometry(node, x, kernelOf(weights));
  Windows& windows = geometry.windows;
  const int64_t rank = windows.rank();
  const Ints extra = listAttribute(node, "output_padding", rank, 0);
  Ints asked = node.ints("output_shape");
  if (std::ssize(asked) == rank + 2) asked = sublist(asked, 2, rank + 2);
  if (!asked.empty()) checkedList(asked, "output_shape", rank, 1);

  windows.positions = sublist(x.shape(), 2, x.rank());
  spatial.resize(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t full = windows.reach(axis) + extra[axis];
    if (asked.empty() && !geometry.isSame()) {
      spatial[axis] = full - windows.padsBefore[axis] - geometry.padsAfter[axis];
    } else {
      spatial[axis] = asked.empty() ? windows.positions[axis] * windows.strides[axis] : asked[axis];
      geometry.sharePadding(axis, std::max<int64_t>(full - spatial[axis], 0));
    }
    require(spatial[axis] > 0 && windows.positions[axis] > 0, "its input or its result has no width");
  }
  return windows;
}

Windows poolWindows(const NodeContext& node, Value x) {
  return slidingGeometry(node, x, node.attribute("kernel_shape").ints).windows;
}

Shape unpooledSize(const NodeContext& node, Value pooled) {
  Geometry geometry = readGeometry(node, pooled, node.attribute("kernel_shape").ints);
  Windows& windows = geometry.windows;
  windows.positions = sublist(pooled.shape(), 2, pooled.rank());
  Shape spatial;
  for (int64_t axis = 0; axis < windows.rank(); ++axis)
    spatial.push_back(windows.reach(axis) - windows.padsBefore[axis] - geometry.padsAfter[axis]);
  return spatial;
}

Value averagePoolScale(const NodeContext& node, Value x) {
  const Geometry geometry = slidingGeometry(node, x, node.attribute("kernel_shape").ints);
  const Windows& windows = geometry.windows;
  const bool countsPadding = node.flag("count_include_pad");
  Value counts = scalarLike(x, 1);
  for (int64_t axis = 0; axis < windows.rank(); ++axis) {
    const int64_t low = countsPadding ? -windows.padsBefore[axis] : 0;
    // PyTorch never counts what ceil_mode lets hang over the padding. The standard does for dilated windows,
    // which PyTorch lacks.
    const int64_t after = windows.dilations[axis] > 1 ? windows.reach(axis) : geometry.padsAfter[axis];
    const int64_t high = x.size(axis + 2) + (countsPadding ? after : 0);
    Ints inside(windows.positions[axis]);
    for (int64_t i = 0; i < std::ssize(inside); ++i) {
      const int64_t start = i * windows.strides[axis] - windows.padsBefore[axis];
      const auto tapsBelow = [&](int64_t bound) {
        return std::clamp<int64_t>(divideRoundingUp(bound - start, windows.dilations[axis]), 0, windows.kernel[axis]);
      };
      inside[i] = tapsBelow(high) - tapsBelow(low);
    }
    if (inside == Ints(inside.size(), inside[0])) inside.resize(1);
    Shape shape(x.rank(), 1);
    shape[axis + 2] = std::ssize(inside);
    counts = counts * cast(node.builder().constant(Tensor::fromInts(inside).reshaped(shape)), x.type());
  }
  return 1.0 / maximum(counts, 1);
}

}  // namespace gradlet::lower
