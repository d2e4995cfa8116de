#include "ir/fused_attention.h"

#include <algorithm>
#include <cmath>

#include "ir/composites.h"

namespace gradlet::ir {
namespace {

/// The inputs of the composite.
enum Argument : uint8_t { kResult, kQueries, kKeys, kValues, kFactor, kBias, kPacked };

/// Fewer queries, as in generating a token, would leave a tile nearly empty.
constexpr int64_t kFewestQueries = 8;

/// The result has `features` for each line of `lines`.
Value addKernel(AttentionRole role, const Values& operands, Value lines, int64_t features) {
  Node node{.op = Op::Attention, .type = DType::Float32, .shape = lines.shape(), .use = static_cast<int32_t>(role)};
  node.shape.back() = features;
  for (const Value operand : operands) node.inputs.push_back(operand.id());
  return lines.builder().add(std::move(node));
}

}  // namespace

bool FusedAttention::isPossible() const {
  const auto suits = [&](Value x) {
    return x.type() == DType::Float32 && x.size() > 0 && x.size(-1) % 4 == 0 && x.size(-1) <= kMostAttentionFeatures;
  };
  return queries.builder().blocking().fusesAttention && queries.size(-2) >= kFewestQueries &&
         factor.type() == DType::Float32 && bias.type() == DType::Float32 && suits(queries) && suits(keys) &&
         suits(values);
}

Value FusedAttention::output() const {
  Shape scores = queries.shape();
  scores.back() = keys.size(-2);
  Values arguments{queries, keys, values, broadcast(factor, scores), broadcast(bias, scores)};
  const Value packed = addKernel(AttentionRole::Output, arguments, queries, values.size(-1) + kAttentionStatistics);
  arguments.push_back(stopGradient(packed));
  return markComposite(Composite::Attention, sliceAxis(packed, -1, 0, values.size(-1)), arguments);
}

Value fusedAttentionGradient(Value marker, Value gradient, size_t index) {
  const Value queries = marker.input(kQueries);
  const Value keys = marker.input(kKeys);
  const Value values = marker.input(kValues);
  const Value meanGradients = sum(gradient * marker, {-1});
  if (index >= kFactor) {
    // A learned bias or factor has a gradient for every score, so the scores may as well be in memory.
    const Value dots = matmul(queries, transposeMatrices(keys));
    const Value bias = marker.input(kBias);
    const Value statistics = sliceAxis(marker.input(kPacked), -1, values.size(-1), 2);
    const Value shifted = dots * marker.input(kFactor) + bias - sliceAxis(statistics, -1, 0, 1);
    const Value weights = exp(minimum(shifted, 0)) * sliceAxis(statistics, -1, 1, 1);
    const Value ofScores = weights * (matmul(gradient, transposeMatrices(values)) - meanGradients);
    return index == kBias ? ofScores : ofScores * dots;
  }
  const Values operands{queries,
                        keys,
                        values,
                        marker.input(kFactor),
                        marker.input(kBias),
                        gradient,
                        sliceAxis(marker.input(kPacked), -1, values.size(-1), kAttentionStatistics),
                        meanGradients};
  const int64_t features = keys.size(-1);
  if (index == kQueries) return addKernel(AttentionRole::QueryGradient, operands, queries, features);
  const Value both = addKernel(AttentionRole::KeyAndValueGradients, operands, keys, features + values.size(-1));
  return index == kKeys ? sliceAxis(both, -1, 0, features) : sliceAxis(both, -1, features, values.size(-1));
}

}  // namespace gradlet::ir
