#include "ir/attention_blocks.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace gradlet::ir {
namespace {

/// This bounds the size of a plan. Longer sequences get larger blocks.
constexpr int64_t kMostBlocks = 16;
/// A key whose bias is this far below its row's highest has the weight 0. Exporters mask with -10,000 or less.
constexpr double kRuledOut = 5000;

/// How many blocks of keys before and after its own a block of queries may see.
struct Band {
  int64_t before = kMostBlocks;
  int64_t after = kMostBlocks;
};

Value withoutBroadcast(Value x) { return x.op() == Op::Broadcast ? x.input(0) : x; }

/// Whether it is cheap to compute ahead of a step, and the same when the step computes it again.
bool isMask(Value bias) {
  constexpr size_t kMostNodes = 512;
  std::unordered_set<NodeId> seen;
  for (Values open{bias}; !open.empty();) {
    const Value x = open.back();
    open.pop_back();
    if (x.node().isConstant || !seen.insert(x.id()).second) continue;
    if (x.op() == Op::MatMul || x.node().scalarOp == ScalarOp::Random || seen.size() > kMostNodes) return false;
    for (const NodeId input : operandsOf(x.node())) open.emplace_back(&x.builder(), input);
  }
  return true;
}

/// Masks are spelled in too many ways to recognise, so this looks at the numbers. Padding seldom changes the band, so
/// one plan serves most batches.
Band findBand(Value bias, int64_t blockSize) {
  bias = widened(withoutBroadcast(bias));
  if (bias.rank() < 2 || bias.size(-2) == 1 || bias.size(-1) == 1 || !isMask(bias)) return {};
  const auto blockNumbers = [&](int64_t axis) {
    return floor(iota(bias.builder(), DType::Float32, bias.size(axis), axis, 2) / static_cast<double>(blockSize));
  };
  // A row that is masked throughout by a finite number spreads its weight over every key.
  const Value isRuledOut = either(equal(bias, -INFINITY), less(bias, reduce(ScalarOp::Max, bias, {-1}) - kRuledOut));
  const Value offsets = select(isRuledOut, 0, blockNumbers(-1) - blockNumbers(-2));
  const auto farthest = [&](Value x) { return reshape(reduce(ScalarOp::Max, x, range(0, x.rank())), {1}); };
  const Tensor reach = bias.builder().demand(maximum(concat({farthest(-offsets), farthest(offsets)}, 0), 0));
  return {static_cast<int64_t>(reach.number(0)), static_cast<int64_t>(reach.number(1))};
}

}  // namespace

Value AttentionBlock::keysOf(Value x, int64_t axis) const {
  // Each block cuts its keys from those of the one before. Their gradients then add up as they come.
  for (const int64_t end : keyEnds) x = sliceAxis(x, axis, 0, end);
  return sliceAxis(x, axis, firstKey, keyCount());
}

Value AttentionBlock::scoresOf(Value x) const {
  x = withoutBroadcast(x);
  if (x.rank() > 1 && x.size(-2) > 1) x = queriesOf(x);
  return x.rank() > 0 && x.size(-1) > 1 ? sliceAxis(x, -1, firstKey, keyCount()) : x;
}

bool hasBlocks(Value scores) {
  return scores.rank() > 2 && std::min(scores.size(-2), scores.size(-1)) / 2 >= scores.builder().blocking().queries;
}

Value attendByBlocks(Value scores, Value bias, FunctionRef<Value(const AttentionBlock&)> attendBlock) {
  Builder& builder = scores.builder();
  const int64_t queries = scores.size(-2);
  const int64_t keys = scores.size(-1);
  const int64_t least = builder.blocking().queries;
  const int64_t size = least * divideRoundingUp(queries, least * kMostBlocks);
  // After a cache the band would move with the position, and each place would need a plan of its own.
  const bool mayBeBanded = bias && queries == keys;
  const Band band = mayBeBanded ? findBand(bias, size) : Band();
  Values outputs(divideRoundingUp(queries, size));
  AttentionBlock block;
  for (int64_t index = std::ssize(outputs); index-- > 0;) {
    block.firstQuery = index * size;
    block.queryCount = std::min(size, queries - block.firstQuery);
    block.firstKey = std::max<int64_t>(index - band.before, 0) * size;
    block.keyEnds.push_back(mayBeBanded ? std::min(keys, (index + band.after + 1) * size) : keys);
    const NodeId first = builder.beginBlock();
    outputs[index] = attendBlock(block);
    builder.endBlock(first);
  }
  return concat(outputs, -2);
}

}  // namespace gradlet::ir
