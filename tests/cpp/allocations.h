// The tests replace operator new, to count allocations and to make them fail.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace gradlet::testing {

struct Allocations {
  std::atomic<size_t> made = 0;
  std::atomic<size_t> live = 0;
  /// Those whose number, as `made` counts, is in this range fail.
  std::atomic<size_t> firstFailing = SIZE_MAX;
  std::atomic<size_t> lastFailing = SIZE_MAX;
};

Allocations& allocations();

}  // namespace gradlet::testing
