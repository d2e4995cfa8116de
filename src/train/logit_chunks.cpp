#include "train/logit_chunks.h"

#include <algorithm>

#include "grad/backward.h"
#include "ir/composites.h"

namespace gradlet::train {
namespace {

using namespace ir;

/// A bias, a scale, a cap and an adapter together take about a dozen nodes.
constexpr int kLongestFormula = 48;

/// Whether it is the same in every row, as a bias is.
bool isShared(Value x) { return x.op() == Op::Broadcast && x.input(0).size() == x.input(0).size(-1); }

bool isMadeByRows(Value x, int& budget) {
  if (--budget < 0) return false;
  if (x.op() == Op::MatMul) return x.rank() == 2;
  if (x.op() == Op::Reshape)
    return x.input(0).rank() > 1 && x.input(0).size(-1) == x.size(-1) && isMadeByRows(x.input(0), budget);
  if (x.op() != Op::Map || x.node().scalarOp == ScalarOp::Reinterpret) return false;
  bool hasRows = false;
  for (size_t i = 0; i < x.node().inputs.size(); ++i) {
    if (isShared(x.input(i))) continue;
    if (!isMadeByRows(x.input(i), budget)) return false;
    hasRows = true;
  }
  return hasRows;
}

/// The rows that enter the products of one chunk.
struct Features {
  Values rows;
  /// The same, as variables to differentiate the chunk by.
  Values variables;
};

Value logitsOf(Value x, const Chunk& chunk, Features& features) {
  if (isShared(x)) return reshape(x.input(0), {x.input(0).size()});
  if (x.op() == Op::Reshape) return logitsOf(x.input(0), chunk, features);
  if (x.op() == Op::MatMul) {
    const Value rows = chunk.rowsOf(x.input(0));
    const auto index = std::ranges::find(features.rows, rows) - features.rows.begin();
    if (index == std::ssize(features.rows)) {
      features.rows.push_back(rows);
      features.variables.push_back(grad::isolated(rows, 0));
    }
    return matmul(features.variables[index], x.input(1));
  }
  Values operands;
  for (size_t i = 0; i < x.node().inputs.size(); ++i) operands.push_back(logitsOf(x.input(i), chunk, features));
  return x.node().scalarOp == ScalarOp::Cast ? cast(operands[0], x.type()) : map(x.node().scalarOp, operands);
}

/// How many rows to take so as to have all that count. It is rounded up, since each count needs a plan of its own.
int64_t countRowsToTake(Value isCounted, int64_t leastUnit) {
  constexpr int64_t kMostPlans = 8;
  const int64_t rows = isCounted.size();
  const int64_t unit = roundUp(divideRoundingUp(rows, kMostPlans), leastUnit);
  const Value units = floor((total(isCounted) + static_cast<double>(unit - 1)) / static_cast<double>(unit));
  return std::min(rows, unit * static_cast<int64_t>(isCounted.builder().demand(maximum(units, 1)).number(0)));
}

}  // namespace

Value Chunk::rowsOf(Value x) const {
  x = reshape(x, {x.size() / x.size(-1), x.size(-1)});
  return sliceAxis(chosenRows ? gather(x, chosenRows, 0) : x, 0, first, count);
}

bool hasChunks(Value logits, int64_t classAxis) {
  // float32 counts rows exactly up to here.
  constexpr int64_t kMostRows = 1 << 23;
  int budget = kLongestFormula;
  return logits.size() > logits.builder().blocking().logits && classAxis == logits.rank() - 1 &&
         logits.size() / logits.size(-1) <= kMostRows && isMadeByRows(logits, budget);
}

Value mapChunks(Value logits, Value isSkipped, FunctionRef<Value(const Chunk&)> ofChunk) {
  // Each chunk reads all the weights, which takes as long as multiplying a few dozen rows by them.
  constexpr int64_t kRowUnit = 32;
  Builder& builder = logits.builder();
  const int64_t rows = isSkipped.size();
  const Value isCounted = cast(logicalNot(reshape(isSkipped, {rows})), DType::Float32);
  const int64_t taken = countRowsToTake(isCounted, kRowUnit);
  const int64_t largest = std::max(3 * builder.blocking().logits / logits.size(-1), 2 * kRowUnit);
  const int64_t size = divideRoundingUp(taken, divideRoundingUp(taken, largest));

  Chunk chunk{.chosenRows = taken < rows ? topPositions(ScalarOp::Max, isCounted, 0, taken) : Value()};
  Values results;
  for (; chunk.first < taken; chunk.first += size) {
    chunk.count = std::min(size, taken - chunk.first);
    const NodeId first = builder.beginBlock();
    Features features;
    chunk.logits = logitsOf(logits, chunk, features);
    Value result = ofChunk(chunk);
    if (isFloat(result.type())) {
      // The derivatives are taken now, while the logits are at hand. They are only as large as the features.
      const Values derivatives = grad::gradients(result, features.variables);
      Values arguments{result};
      for (size_t i = 0; i < derivatives.size(); ++i)
        arguments.insert(arguments.end(), {features.rows[i], stopGradient(derivatives[i])});
      result = markComposite(Composite::Linearized, result, arguments);
    }
    builder.endBlock(first);
    results.push_back(result);
  }
  Value all = concat(results, 0);
  if (chunk.chosenRows) all = scatter(ScalarOp::Add, withAxis(all, 0), chunk.chosenRows, rows);
  return reshape(all, joined(sublist(logits.shape(), 0, logits.rank() - 1), {1}));
}

}  // namespace gradlet::train
