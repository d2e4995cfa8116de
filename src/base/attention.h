// The steps of attention where it is one kernel, as it is on a GPU. The scores are factor * (query . key) + bias.
#pragma once

#include <cstdint>

namespace gradlet {

enum class AttentionRole : uint8_t {
  /// For each query, its output and then its statistics.
  Output,
  QueryGradient,
  /// For each key, its gradient and then its value's.
  KeyAndValueGradients,
};

/// A query's highest score, one over the sum of its weights, and padding.
constexpr int64_t kAttentionStatistics = 4;
/// A thread's sums for more would not fit in its registers.
constexpr int64_t kMostAttentionFeatures = 128;

}  // namespace gradlet
