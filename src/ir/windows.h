// The geometry that convolutions, pools and window views share.
#pragma once

#include "base/tensor.h"

namespace gradlet::ir {

/// Where the windows lie. Each list has one entry per spatial axis.
struct Windows {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints padsBefore;
  Ints positions;  // the size of the output; it implies the padding after
  int64_t groups = 1;
  /// Sums of whole numbers must come out exactly, so only the plain method will do.
  bool isExact = false;

  bool operator==(const Windows&) const = default;

  int64_t rank() const { return std::ssize(kernel); }
  /// How much padded input the windows cover along `axis`.
  int64_t reach(int64_t axis) const {
    return (positions[axis] - 1) * strides[axis] + (kernel[axis] - 1) * dilations[axis] + 1;
  }
};

}  // namespace gradlet::ir
