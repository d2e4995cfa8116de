// What to say when a plan's working memory cannot be had.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/error.h"
#include "base/function_ref.h"
#include "format/model.h"

namespace gradlet {

class MemoryShortage : public Error {
 public:
  /// `isOfLimit` says that the option 'memoryLimit' is what allows no more.
  MemoryShortage(uint64_t neededBytes, uint64_t availableBytes, bool isOfLimit);

  uint64_t needed;
  uint64_t available;
};

/// The size of the largest block that can be allocated now, given that one of `refused` bytes cannot.
uint64_t largestAllocation(uint64_t refused);

/// Looks for a smaller batch, and then for a shorter length, at which `fits` holds. Returns a sentence that names it,
/// after a space, or nothing. The feeds that `fits` gets have no data.
std::string adviceOnSizes(std::span<const onnx::ValueInfo> inputs, std::span<const TensorView> feeds,
                          FunctionRef<bool(std::span<const TensorView>)> fits);

}  // namespace gradlet
