#include "ir/spelled_attention.h"

#include <unordered_map>

#include "ir/attention_blocks.h"
#include "ir/composites.h"

namespace gradlet::ir {
namespace {

/// How many nodes may lie between the two products. What lies farther back is computed whole.
constexpr int kDeepest = 24;

bool keepsMatrices(Value reshaped) {
  const Value x = reshaped.input(0);
  return x.rank() > 1 && x.size(-2) == reshaped.size(-2) && x.size(-1) == reshaped.size(-1);
}

/// The softmax over the last axis, if `x` is zero wherever that is. Dropout and masks of heads may lie between them.
Value findSoftmax(Value x, int depth) {
  const Node& node = x.node();
  if (node.composite == Composite::Softmax)
    return node.axes == Ints{x.rank() - 1} && node.order == range(0, x.rank()) ? x : Value();
  if (depth == 0) return {};
  const auto behind = [&](size_t input) { return findSoftmax(x.input(input), depth - 1); };
  if (node.op == Op::Reshape && keepsMatrices(x)) return behind(0);
  if (node.op != Op::Map) return {};
  switch (node.scalarOp) {
    case ScalarOp::Cast:
    case ScalarOp::Divide: return behind(0);
    case ScalarOp::Multiply: {
      const Value first = behind(0);
      return first ? first : behind(1);
    }
    case ScalarOp::Select:
      if (uniformValue(x.input(1)) == 0) return behind(2);
      return uniformValue(x.input(2)) == 0 ? behind(1) : Value();
    default: return {};
  }
}

/// Whether it is the highest score of each row minus itself, with which a guard finds rows that are masked throughout.
bool testsPeak(Value x) {
  if (x.op() != Op::Map || x.node().scalarOp != ScalarOp::Subtract || x.input(0) != x.input(1)) return false;
  if (x.input(0).op() != Op::StopGradient) return false;
  const Node& peak = x.input(0).input(0).node();
  return peak.op == Op::Reduce && peak.scalarOp == ScalarOp::Max && peak.axes == Ints{x.rank() - 1};
}

/// The nodes from the first product to the weights. They can be built again for a block, with a part of what else
/// they read.
class Formula {
 public:
  explicit Formula(Value softmax) : softmax_(softmax) {}

  bool holds(Value x, int depth = kDeepest) {
    if (const auto known = isMember_.find(x.id()); known != isMember_.end()) return known->second;
    bool isMember = false;
    if (depth > 0 && x.rank() > 2 && x.size(-2) == softmax_.size(-2) && !x.node().isConstant) {
      for (const Value source : sourcesOf(x)) isMember = holds(source, depth - 1) || isMember;
      if (x.op() == Op::MatMul) isMember = !x.node().isRowsFirst && x.size(-1) == softmax_.size(-1);
    }
    return isMember_[x.id()] = isMember;
  }

  /// What the softmax would be given if every score were 0.
  Value bias() {
    built_.clear();
    return build(softmax_.input(1), nullptr);
  }

  Value restricted(Value x, const AttentionBlock& block) {
    built_.clear();
    return build(x, &block);
  }

 private:
  Values sourcesOf(Value x) const {
    if (x == softmax_) return {x.input(1)};
    if (testsPeak(x)) return {x.input(0).input(0).input(0)};
    if (x.op() == Op::Broadcast || (x.op() == Op::Reshape && keepsMatrices(x))) return {x.input(0)};
    Values sources;
    if (x.op() != Op::Map || x.node().scalarOp == ScalarOp::Reinterpret) return sources;
    for (size_t i = 0; i < x.node().inputs.size(); ++i) sources.push_back(x.input(i));
    return sources;
  }

  Value build(Value x, const AttentionBlock* block) {
    if (!isMember_[x.id()]) return block != nullptr ? block->scoresOf(x) : x;
    if (const auto known = built_.find(x.id()); known != built_.end()) return known->second;
    const Value result = buildMember(x, block);
    return built_[x.id()] = result;
  }

  Value buildMember(Value x, const AttentionBlock* block) {
    if (block == nullptr && (x.op() == Op::MatMul || testsPeak(x))) return zerosLike(x);
    if (x.op() == Op::MatMul) {
      const Value queries = block->queriesOf(x.input(0));
      return matmul(queries, block->keysOf(x.input(1), -1));
    }
    Values sources = sourcesOf(x);
    for (Value& source : sources) source = build(source, block);
    if (x == softmax_) return softmax(sources[0], {x.rank() - 1});
    if (testsPeak(x)) return peakOf(sources[0], {-1}) - peakOf(sources[0], {-1});
    if (x.op() == Op::Map)
      return x.node().scalarOp == ScalarOp::Cast ? cast(sources[0], x.type()) : map(x.node().scalarOp, sources);
    Shape shape = x.shape();
    if (block != nullptr) {
      shape[x.rank() - 2] = block->queryCount;
      if (shape.back() > 1) shape.back() = block->keyCount();
    }
    return x.op() == Op::Reshape ? reshape(sources[0], shape) : broadcast(sources[0], shape);
  }

  Value softmax_;
  std::unordered_map<NodeId, bool> isMember_;
  std::unordered_map<NodeId, Value> built_;
};

}  // namespace

Value recognizeAttention(Value weights, Value values) {
  constexpr int kMostAfterSoftmax = 8;
  const Value softmax = hasBlocks(weights) && values.rank() > 2 ? findSoftmax(weights, kMostAfterSoftmax) : Value();
  if (!softmax) return {};
  Formula formula(softmax);
  if (!formula.holds(softmax) || !formula.holds(weights)) return {};
  return attendByBlocks(weights, formula.bias(), [&](const AttentionBlock& block) {
    const Value part = formula.restricted(weights, block);
    return matmul(part, block.keysOf(values, -2));
  });
}

}  // namespace gradlet::ir
