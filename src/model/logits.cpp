#include "model/logits.h"

#include <algorithm>

#include "ir/composites.h"
#include "ir/ops.h"

namespace gradlet {
namespace {

using ir::Op;
using ir::Value;

// The functions below take and give an empty value for "no match", so that patterns nest.

bool isMap(Value x, ScalarOp op) { return x && x.op() == Op::Map && x.node().scalarOp == op; }

Value operandOf(Value x, ScalarOp op) { return isMap(x, op) ? x.input(0) : Value(); }

/// The other operand, if `x` is that commutative operation with `number`.
Value operandBeside(Value x, ScalarOp op, double number) {
  for (const size_t side : {0, 1}) {
    if (isMap(x, op) && uniformValue(x.input(side)) == number) return x.input(1 - side);
  }
  return {};
}

/// The second operand, if the first is 1.
Value operandAfterOne(Value x, ScalarOp op) {
  return isMap(x, op) && uniformValue(x.input(0)) == 1 ? x.input(1) : Value();
}

Value withoutViews(Value x) {
  while (x && (x.op() == Op::Broadcast || x.op() == Op::Reshape || x.op() == Op::Transpose)) x = x.input(0);
  return x;
}

/// What is summed, if `x` is a sum.
Value summandOf(Value x) {
  x = withoutViews(x);
  return x && x.op() == Op::Reduce && x.node().scalarOp == ScalarOp::Add ? withoutViews(x.input(0)) : Value();
}

/// The z of sigmoid(z), 1 / (1 + exp(-z)), exp(z) / (1 + exp(z)) and (1 + tanh(z / 2)) / 2, or the -z of 1 less those.
Value behindSigmoid(Value p, bool mayBeComplement = true) {
  if (isMap(p, ScalarOp::Sigmoid)) return p.input(0);
  if (const Value other = operandAfterOne(p, ScalarOp::Subtract); other && mayBeComplement) {
    const Value z = behindSigmoid(other, false);
    return z ? -z : z;
  }
  if (isMap(p, ScalarOp::Divide)) {
    const Value power = operandBeside(p.input(1), ScalarOp::Add, 1);
    if (isMap(power, ScalarOp::Exp) && uniformValue(p.input(0)) == 1) return -power.input(0);
    if (isMap(power, ScalarOp::Exp) && power == p.input(0)) return power.input(0);
  }
  const bool isHalved = isMap(p, ScalarOp::Divide) && uniformValue(p.input(1)) == 2;
  Value tangent = operandBeside(isHalved ? p.input(0) : operandBeside(p, ScalarOp::Multiply, 0.5), ScalarOp::Add, 1);
  if (!tangent) tangent = operandBeside(operandBeside(p, ScalarOp::Add, 0.5), ScalarOp::Multiply, 0.5);
  return isMap(tangent, ScalarOp::Tanh) ? tangent.input(0) * 2 : Value();
}

Value logOfSigmoid(Value p) {
  const Value z = behindSigmoid(p);
  return z ? -softplus(-z) : z;
}

Value logOfSoftmaxNode(Value p) {
  if (p.node().composite != ir::Composite::Softmax) return {};
  return transpose(logSoftmax(p.input(1), p.node().axes), inversePermutation(p.node().order));
}

/// Scikit-learn's SGDClassifier adds a flag to both sides of its quotient, which is 0 unless the sum is.
Value withoutFlag(Value x) {
  const Value sum = x.op() == Op::Broadcast ? x.input(0) : x;
  if (!isMap(sum, ScalarOp::Add)) return x;
  Value flag = withoutViews(sum.input(1));
  if (isMap(flag, ScalarOp::Multiply)) flag = withoutViews(flag.input(0));
  return isMap(flag, ScalarOp::Cast) && flag.input(0).type() == DType::Bool ? sum.input(0) : x;
}

/// The logarithm of `part` / `whole`, if `whole` is the sum of the exponentials or probabilities in `part`.
Value logShare(Value part, Value whole) {
  if (!whole) return {};
  // Scikit-learn's Normalizer sums absolute values, and guards against a sum of 0.
  Value unguarded = withoutViews(whole);
  while (isMap(unguarded, ScalarOp::Select)) unguarded = unguarded.input(2);
  const Value summand = summandOf(unguarded);
  if ((isMap(summand, ScalarOp::Abs) ? summand.input(0) : summand) != withoutViews(part)) return {};
  if (isMap(part, ScalarOp::Exp)) {
    const Value sum = whole.op() == Op::Broadcast ? whole.input(0) : whole;
    // This form stays finite where the model's own overflows.
    if (sum.op() == Op::Reduce && sum.input(0) == part) return logSoftmax(part.input(0), sum.node().axes);
    return part.input(0) - log(whole);
  }
  const Value logarithm = part.op() == Op::Composite ? logOfSoftmaxNode(part) : logOfSigmoid(part);
  return logarithm ? logarithm - log(whole) : logarithm;
}

/// Whether `x` is log(sum(exp(...))), with any shift added.
bool isLogSumExp(Value x) {
  const auto isLogSum = [](Value y) {
    return isMap(summandOf(operandOf(withoutViews(y), ScalarOp::Log)), ScalarOp::Exp);
  };
  x = withoutViews(x);
  return isLogSum(x) || (isMap(x, ScalarOp::Add) && (isLogSum(x.input(0)) || isLogSum(x.input(1))));
}

/// The logarithm of a softmax, of exp(z) over its sum, or of exp(z - logsumexp(z)).
Value behindSoftmax(Value p) {
  if (p.op() == Op::Composite) return logOfSoftmaxNode(p);
  if (isMap(p, ScalarOp::Divide)) return logShare(withoutFlag(p.input(0)), withoutFlag(p.input(1)));
  for (size_t side = 0; side < 2 && isMap(p, ScalarOp::Multiply); ++side) {
    const Value factor = p.input(side).op() == Op::Broadcast ? p.input(side).input(0) : p.input(side);
    if (const Value found = logShare(p.input(1 - side), operandAfterOne(factor, ScalarOp::Divide))) return found;
  }
  const Value exponent = operandOf(p, ScalarOp::Exp);
  return isMap(exponent, ScalarOp::Subtract) && isLogSumExp(exponent.input(1)) ? exponent : Value();
}

/// What `x` clips, if it is one half of a Clip that only keeps probabilities away from 0 and 1.
Value behindClip(Value x) {
  if (!isMap(x, ScalarOp::Select) || !isMap(x.input(0), ScalarOp::Less)) return {};
  const double bound = uniformValue(x.input(1)).value_or(0.5);
  const Value test = x.input(0);
  const bool isLowerBound = bound < 1e-3 && test.input(0) == x.input(2);
  return isLowerBound || (bound > 1 - 1e-3 && test.input(1) == x.input(2)) ? x.input(2) : Value();
}

/// Applies a pattern behind the nodes that only move, clip or convert numbers, and moves its results in the same way.
class Search {
 public:
  explicit Search(Value (*pattern)(Value)) : pattern_(pattern) {}

  Value find(Value x, int depth = 0) {
    // Real graphs take a few steps for each row. One that joins a value to itself again and again would never end.
    if (depth > 16 || ++steps_ > 1 << 16 || !isFloat(x.type())) return {};
    if (const Value clipped = behindClip(x)) return find(clipped, depth + 1);
    if (isMap(x, ScalarOp::Cast) || isMap(x, ScalarOp::Copy)) {
      const Value found = find(x.input(0), depth + 1);
      return found ? cast(found, x.type()) : found;
    }
    const bool isJoined = x.op() == Op::Assemble;
    if (!isJoined && x.op() != Op::Reshape && x.op() != Op::Transpose && x.op() != Op::Slice && x.op() != Op::Gather)
      return pattern_(x);
    ir::Node node = x.node();
    int64_t covered = 0;
    for (size_t i = isJoined ? 1 : 0; i < (isJoined ? node.inputs.size() : 1); ++i) {
      const Value found = find(x.input(i), depth + 1);
      if (!found) return {};
      node.inputs[i] = found.id();
      covered += found.size();
    }
    return !isJoined || covered == x.size() ? x.builder().add(std::move(node)) : Value();
  }

 private:
  Value (*pattern_)(Value);
  int steps_ = 0;
};

/// Whether it ends in a join of 1 - p and p, which is how scikit-learn gives two classes.
bool hasComplement(Value x) {
  for (x = withoutViews(x); x.op() == Op::Assemble; x = withoutViews(x.input(1))) {
    for (size_t i = 1; i < x.node().inputs.size(); ++i) {
      if (operandAfterOne(withoutViews(x.input(i)), ScalarOp::Subtract)) return true;
    }
  }
  return false;
}

Value anySigmoid(Value p) { return behindSigmoid(p); }

}  // namespace

Value classLogitsOf(Value output) {
  Value found = Search(behindSoftmax).find(output);
  // As Keras does, take the logits of sigmoids that stand in for a softmax.
  if (!found) found = Search(hasComplement(output) ? logOfSigmoid : anySigmoid).find(output);
  return found ? found : output;
}

Value binaryLogitsOf(Value output) {
  if (const Value found = Search(anySigmoid).find(output)) return found;
  const Value logarithm = Search(behindSoftmax).find(output);
  // A probability that has rounded to 1 would have an infinite logit.
  return logarithm ? logarithm - log(-expm1(minimum(logarithm, -1e-7))) : output;
}

}  // namespace gradlet
