#include "ir/spelled_attention.h"

#include <unordered_map>

#include "ir/attention_blocks.h"
#include "ir/composites.h"
#include "ir/fused_attention.h"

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

/// What a guard gives for the rows that are not masked throughout, if it gives zeros for the others. Otherwise `x`.
Value withoutGuard(Value x) {
  if (x.op() != Op::Map || x.node().scalarOp != ScalarOp::Select || uniformValue(x.input(2)) != 0) return x;
  const Value test = x.input(0).op() == Op::Broadcast ? x.input(0).input(0) : x.input(0);
  const bool isGuard = test.op() == Op::Map && test.node().scalarOp == ScalarOp::Equal && testsPeak(test.input(0));
  return isGuard ? x.input(1) : x;
}

/// The scores `x` as a factor times the dot products plus a bias. It has no queries if they are not of that form.
FusedAttention affineFormOf(Value x, Formula& formula) {
  if (x.type() != DType::Float32 || !formula.holds(x)) return {};
  if (x.op() == Op::MatMul) return {x.input(0), transposeMatrices(x.input(1)), {}, scalarLike(x, 1), scalarLike(x, 0)};
  if (x.op() == Op::Reshape) {
    FusedAttention form = affineFormOf(x.input(0), formula);
    if (!form.queries) return {};
    for (Value* part : {&form.factor, &form.bias}) {
      const std::optional<double> number = uniformValue(*part);
      *part = number ? scalarLike(x, *number) : reshape(broadcast(*part, x.input(0).shape()), x.shape());
    }
    for (Value* part : {&form.queries, &form.keys})
      *part = reshape(*part, joined(sublist(x.shape(), 0, x.rank() - 2), {part->size(-2), part->size(-1)}));
    return form;
  }
  if (x.op() != Op::Map) return {};
  Values operands;
  std::vector<size_t> members;
  for (size_t i = 0; i < x.node().inputs.size(); ++i) {
    if (formula.holds(operands.emplace_back(x.input(i)))) members.push_back(i);
  }
  const size_t member = members[0];
  FusedAttention form = members.size() == 1 ? affineFormOf(operands[member], formula) : FusedAttention();
  if (!form.queries) return {};
  const ScalarOp op = x.node().scalarOp;
  const auto appliedTo = [&](Value part) {
    operands[member] = part;
    return map(op, operands);
  };
  const bool scales = op == ScalarOp::Multiply || (op == ScalarOp::Divide && member == 0);
  if (!scales && op != ScalarOp::Select && op != ScalarOp::Add && (op != ScalarOp::Subtract || member != 0)) return {};
  if (!scales || uniformValue(form.bias) != 0) form.bias = appliedTo(form.bias);
  if (op == ScalarOp::Select) operands[3 - member] = scalarLike(x, 0);
  if (scales || op == ScalarOp::Select) form.factor = appliedTo(form.factor);
  return form;
}

/// Empty unless one kernel can do it all.
Value fuse(Value weights, Value values, Value softmax, Formula& formula) {
  Value plain = weights;
  while (plain.op() == Op::Reshape) plain = plain.input(0);
  if (!weights.builder().blocking().fusesAttention || withoutGuard(plain) != softmax) return {};
  FusedAttention form = affineFormOf(plain == softmax ? softmax.input(1) : withoutGuard(softmax.input(1)), formula);
  const Shape batch = sublist(weights.shape(), 0, weights.rank() - 2);
  if (!form.queries || broadcastShapes(batch, sublist(values.shape(), 0, values.rank() - 2)) != batch) return {};
  const Shape matrix = sublist(values.shape(), values.rank() - 2, values.rank());
  form.values = reshape(broadcast(values, joined(batch, matrix)),
                        joined(sublist(softmax.shape(), 0, softmax.rank() - 2), matrix));
  return form.isPossible() ? reshape(form.output(), joined(batch, {weights.size(-2), values.size(-1)})) : Value();
}

}  // namespace

Value recognizeAttention(Value weights, Value values) {
  constexpr int kMostAfterSoftmax = 8;
  const bool mayGain = hasBlocks(weights) || (weights.builder().blocking().fusesAttention && weights.rank() > 2);
  const Value softmax = mayGain && values.rank() > 2 ? findSoftmax(weights, kMostAfterSoftmax) : Value();
  if (!softmax) return {};
  Formula formula(softmax);
  if (!formula.holds(softmax) || !formula.holds(weights)) return {};
  if (const Value fused = fuse(weights, values, softmax, formula)) return fused;
  if (!hasBlocks(weights)) return {};
  return attendByBlocks(weights, formula.bias(), [&](const AttentionBlock& block) {
    const Value part = formula.restricted(weights, block);
    return matmul(part, block.keysOf(values, -2));
  });
}

}  // namespace gradlet::ir
