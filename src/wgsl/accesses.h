// The memory that a step touches, which tells whether steps may share a dispatch.
#pragma once

#include "plan/plan.h"

namespace gradlet::wgsl {

/// The bytes that a step touches through one view.
struct Access {
  int32_t buffer;
  int64_t begin;
  int64_t end;
  /// Row r stays within that many bytes from begin + r * rowSize. It is 0 if there is no such number.
  int64_t rowSize;
  bool writes;

  /// Whether their order matters.
  bool conflictsWith(const Access& other) const {
    return buffer == other.buffer && begin < other.end && other.begin < end && (writes || other.writes);
  }
};

/// Of a map or a reduction whose work is seen as that many rows.
std::vector<Access> accessesOf(const plan::Kernel& kernel, int64_t rows);

}  // namespace gradlet::wgsl
