// Bounds on what a file or a feed may ask for, far above any real model. docs/guarantees.md lists them all.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gradlet {

constexpr size_t kMaxRank = 32;

struct Limits {
  /// Of a file with its functions expanded, and again of its unrolled loops.
  int64_t nodes = 1 << 19;
  /// Primitives in one plan. They take about a gigabyte while compiling.
  int64_t operations = 1 << 21;
  /// Arithmetic in one run, which is most of an hour.
  double work = 1e14;
};

/// A program may lower them before it loads anything.
inline Limits& limits() {
  static Limits current;
  return current;
}

}  // namespace gradlet
