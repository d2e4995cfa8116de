#include "runtime/memory.h"

#include <algorithm>
#include <new>
#include <vector>

namespace gradlet {
namespace {

std::string describeBytes(uint64_t bytes) {
  constexpr uint64_t kMegabyte = 1000000;
  return text(bytes, " bytes", bytes < kMegabyte ? "" : text(" (", (bytes + kMegabyte / 2) / kMegabyte, " MB)"));
}

/// The greatest size below `failing` that fits, or 0. Each try may be costly, so it settles for one within a sixteenth.
int64_t findLargest(int64_t failing, FunctionRef<bool(int64_t)> fits) {
  if (failing <= 1 || !fits(1)) return 0;
  int64_t fitting = 1;
  while (failing - fitting > std::max<int64_t>(fitting / 16, 1)) {
    const int64_t middle = (fitting + failing) / 2;
    (fits(middle) ? fitting : failing) = middle;
  }
  return fitting;
}

/// A feed that a loss adds declares nothing, and follows the model's.
bool isOpen(const onnx::ValueInfo& input, size_t axis) { return !input.shape || (*input.shape)[axis].size < 0; }

struct Sizes {
  int64_t batch;
  int64_t length;
};

Shape resized(const onnx::ValueInfo& input, const TensorView& feed, Sizes from, Sizes to) {
  Shape shape(feed.shape.begin(), feed.shape.end());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (isOpen(input, axis) && shape[axis] == (axis == 0 ? from.batch : from.length))
      shape[axis] = axis == 0 ? to.batch : to.length;
  }
  return shape;
}

}  // namespace

MemoryShortage::MemoryShortage(uint64_t neededBytes, uint64_t availableBytes, bool isOfLimit)
    : Error(
          ErrorCode::RuntimeException,
          text("The engine ran out of memory: this step needs ", describeBytes(neededBytes), " of working memory, and ",
               describeBytes(availableBytes), " are available", isOfLimit ? " under the option 'memoryLimit'." : ".")),
      needed(neededBytes),
      available(availableBytes) {}

uint64_t largestAllocation(uint64_t refused) {
  constexpr int64_t kUnit = 1 << 16;
  return kUnit * findLargest(static_cast<int64_t>(divideRoundingUp<uint64_t>(refused, kUnit)), [](int64_t units) {
           try {
             // The memory is not touched, so it is never really taken.
             return allocateAligned(units * kUnit) != nullptr;
           } catch (const std::bad_alloc&) {
             return false;
           }
         });
}

std::string adviceOnSizes(std::span<const onnx::ValueInfo> inputs, std::span<const TensorView> feeds,
                          FunctionRef<bool(std::span<const TensorView>)> fits) {
  int64_t batch = 0;
  int64_t length = 0;
  for (size_t i = 0; i < feeds.size(); ++i) {
    for (size_t axis = 0; inputs[i].shape && axis < feeds[i].shape.size(); ++axis) {
      int64_t& size = axis == 0 ? batch : length;
      if (size == 0 && isOpen(inputs[i], axis)) size = feeds[i].shape[axis];
    }
  }
  const auto fitsAt = [&](int64_t newBatch, int64_t newLength) {
    std::vector<Shape> shapes(feeds.size());
    std::vector<TensorView> smaller;
    for (size_t i = 0; i < feeds.size(); ++i) {
      shapes[i] = resized(inputs[i], feeds[i], {batch, length}, {newBatch, newLength});
      smaller.push_back({feeds[i].type, shapes[i]});
    }
    return fits(smaller);
  };
  if (const int64_t size = findLargest(batch, [&](int64_t tried) { return fitsAt(tried, length); }))
    return text(" A batch size of ", size, " would fit.");
  if (const int64_t size = findLargest(length, [&](int64_t tried) { return fitsAt(1, tried); }))
    return text(batch > 0 ? " At a batch size of 1, a" : " A", " length of ", size, " would fit.");
  return batch > 0 || length > 0 ? " No smaller batch or length would fit." : "";
}

}  // namespace gradlet
