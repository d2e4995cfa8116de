// The CPU meets a GPU's fused attention only where a shape depends on its result, so this is plain and slow.
#include <algorithm>
#include <cmath>

#include "cpu/kernels.h"

namespace gradlet::cpu {

void runKernel(const plan::Attention& step, const Context& context) {
  const Index queries = lengthOf(step.queries.lines);
  const Index features = lengthOf(step.values.depth);
  auto* result = context.at<float>(step.output);
  for (Index row = 0; row < lengthOf(step.queries.batch) * queries; ++row, result += features + kAttentionStatistics) {
    const auto at = [&](const plan::Matrices& matrices, Index line, Index k) {
      return context.at<float>(matrices.start)[offsetAt(matrices.batch, row / queries) +
                                               offsetAt(matrices.lines, line) + offsetAt(matrices.depth, k)];
    };
    std::fill_n(result, features + kAttentionStatistics, 0.0F);
    float peak = std::numeric_limits<float>::lowest();
    float total = 0;
    for (Index key = 0; key < lengthOf(step.keys.lines); ++key) {
      float dot = 0;
      for (Index k = 0; k < lengthOf(step.keys.depth); ++k)
        dot += at(step.queries, row % queries, k) * at(step.keys, key, k);
      const float score = dot * at(step.factor, row % queries, key) + at(step.bias, row % queries, key);
      const float shrinkage = std::exp(std::min(peak - score, 0.0F));
      peak = std::max(peak, score);
      const float weight = std::exp(score - peak);
      total = total * shrinkage + weight;
      for (Index k = 0; k < features; ++k) result[k] = result[k] * shrinkage + weight * at(step.values, key, k);
    }
    const float share = total == 0 ? 0 : 1 / total;
    for (Index k = 0; k < features; ++k) result[k] *= share;
    result[features] = peak;
    result[features + 1] = share;
  }
}

}  // namespace gradlet::cpu
