#include "ir/attention.h"

#include <cmath>

#include "base/error.h"
#include "ir/attention_blocks.h"
#include "ir/composites.h"
#include "ir/fused_attention.h"

namespace gradlet::ir {
namespace {

/// The heads of a group count as more rows of one matrix, so the shared operand is not repeated.
Value multiplyByGroups(Value x, Value shared) {
  const Value product = matmul(mergeAxes(splitAxis(x, 1, shared.size(1)), 2), shared);
  return reshape(product, joined(sublist(x.shape(), 0, 3), {shared.size(3)}));
}

double scaleOf(const AttentionInputs& inputs) {
  return inputs.scale != 0 ? inputs.scale : 1 / std::sqrt(inputs.query.size(3));
}

/// Empty unless one kernel can do it all.
Value attendFused(const AttentionInputs& inputs) {
  Builder& builder = inputs.query.builder();
  if (!builder.blocking().fusesAttention || inputs.softcap > 0 || inputs.sink) return {};
  const auto forEachHead = [&](Value x) {
    const Shape grouped{inputs.query.size(0), x.size(1), inputs.query.size(1) / x.size(1), x.size(2), x.size(3)};
    return mergeAxes(broadcast(withAxis(widened(x), 2), grouped), 1);
  };
  const FusedAttention fused{widened(inputs.query), forEachHead(inputs.key), forEachHead(inputs.value),
                             builder.scalar(DType::Float32, scaleOf(inputs)),
                             inputs.bias ? inputs.bias : builder.scalar(DType::Float32, 0)};
  return fused.isPossible() ? cast(fused.output(), inputs.query.type()) : Value();
}

Attention attendAtOnce(const AttentionInputs& inputs) {
  const Value query = widened(inputs.query);
  require(query.rank() == 4 && inputs.key.rank() == 4 && inputs.value.rank() == 4,
          "its queries, keys and values differ in rank");
  Attention result{.scaled = multiplyByGroups(query, transposeMatrices(widened(inputs.key))) * scaleOf(inputs)};
  result.capped = inputs.softcap > 0 ? tanh(result.scaled / inputs.softcap) * inputs.softcap : result.scaled;
  result.biased = result.capped;
  Value scores = result.capped;
  Value isBlind = query.builder().scalar(DType::Bool, 0);
  if (const Value bias = inputs.bias) {
    result.biased = scores + broadcast(bias, scores.shape());
    isBlind = equal(reduce(ScalarOp::Max, bias, {-1}), -INFINITY);
    scores = scores + select(isBlind, 0, bias);
  }
  const int64_t keys = scores.size(3);
  if (inputs.sink) {
    const Value sink = reshape(widened(inputs.sink), {inputs.sink.size(), 1, 1});
    scores = concat({scores, broadcast(sink, joined(sublist(scores.shape(), 0, 3), {1}))}, 3);
  }
  const Value weights = sliceAxis(softmax(scores, {3}), 3, 0, keys);
  result.weights = select(isBlind, 0, weights);
  result.output = cast(select(isBlind, 0, multiplyByGroups(weights, widened(inputs.value))), inputs.query.type());
  return result;
}

}  // namespace

Value splitHeads(Value x, int64_t heads) {
  require(x.rank() == 3, "expected [batch, time, features], but found ", x.shape());
  return moveAxis(splitAxis(x, 2, heads), 2, 1);
}

Value mergeHeads(Value x) { return mergeAxes(moveAxis(x, 1, 2), 2); }

void AttentionInputs::allowOnly(Value isAllowed) {
  addBias(select(isAllowed, scalarLike(widened(query), 0), -INFINITY));
}

Value AttentionInputs::queryPositions() const { return iota(query.builder(), DType::Int64, query.size(2), 2, 4); }

Value AttentionInputs::keyPositions() const { return iota(key.builder(), DType::Int64, key.size(2), 3, 4); }

Attention attend(const AttentionInputs& inputs) {
  Attention result = attendAtOnce(inputs);
  if (const Value fused = attendFused(inputs)) {
    result.output = fused;
    return result;
  }
  if (!hasBlocks(result.weights)) return result;
  result.output = attendByBlocks(result.weights, inputs.bias, [&](const AttentionBlock& block) {
    AttentionInputs part = inputs;
    part.query = block.queriesOf(inputs.query);
    part.key = block.keysOf(inputs.key, -2);
    part.value = block.keysOf(inputs.value, -2);
    if (inputs.bias) part.bias = block.scoresOf(inputs.bias);
    return attendAtOnce(part).output;
  });
  return result;
}

Value rotate(Value x, Value cosines, Value sines, bool isInterleaved) {
  const int64_t pairs = cosines.size(-1);
  require(pairs > 0 && 2 * pairs <= x.size(-1), "cannot turn ", pairs, " pairs of ", x.size(-1), " features");
  const int64_t memberAxis = isInterleaved ? -1 : -2;
  const Value paired = splitAxis(sliceAxis(x, -1, 0, 2 * pairs), -1, isInterleaved ? pairs : 2);
  const Value first = pick(paired, memberAxis, 0);
  const Value second = pick(paired, memberAxis, 1);
  const Value turned = stack({first * cosines - second * sines, first * sines + second * cosines}, memberAxis);
  return concat({mergeAxes(turned, -2), sliceAxis(x, -1, 2 * pairs, x.size(-1) - 2 * pairs)}, -1);
}

}  // namespace gradlet::ir
