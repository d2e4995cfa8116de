#include "cpu/finite_results.h"

namespace gradlet::cpu {
namespace {

/// A sum of 2^31 products of two such numbers is below 2^112, and a float32 reaches 2^128.
constexpr float kSafeSize = 1e12F;

}  // namespace

void FiniteResults::prove(Range result, std::initializer_list<Range> operands, const Context& context) {
  const auto watched = provenIn_.find(context.at(result.start));
  if (watched == provenIn_.end()) return;
  int64_t operandCount = 0;
  for (const Range& operand : operands) operandCount += operand.count;
  // The check has all threads, and this has one.
  if (operandCount > result.count / 4) return;
  for (const Range& operand : operands) {
    if (!context.routines.allWithin(context.at<const float>(operand.start), operand.count, kSafeSize)) return;
  }
  watched->second = run_;
}

void FiniteResults::note(const plan::MatMul& step, const Context& context) {
  if (!step.epilogue.outputs.empty() || step.left.encoded || step.right.encoded) return;
  // From the lowest element to the highest. What lies between them can only make the proof fail.
  const auto rangeOf = [](const plan::Matrices& matrices) {
    Range range{matrices.start, 1};
    for (const plan::Walk* walk : {&matrices.batch, &matrices.lines, &matrices.depth}) {
      for (const plan::Dimension& dimension : *walk) {
        const Index reach = (dimension.size - 1) * dimension.stride;
        if (reach < 0) range.start.offset += reach * sizeof(float);
        range.count += std::abs(reach);
      }
    }
    return range;
  };
  const Index count =
      plan::lengthOf(step.left.batch) * plan::lengthOf(step.left.lines) * plan::lengthOf(step.right.lines);
  prove({step.output, count}, {rangeOf(step.left), rangeOf(step.right)}, context);
}

void FiniteResults::note(const plan::Scatter& step, const Context& context) {
  if (step.op != ScalarOp::Add || step.type != DType::Float32) return;
  prove({step.table, step.outer * step.size * step.inner}, {{step.rows, step.outer * step.count * step.inner}},
        context);
}

bool FiniteResults::covers(const plan::Check& step, const Context& context) const {
  const auto watched = provenIn_.find(context.at(step.values));
  return watched != provenIn_.end() && watched->second == run_ - 1;
}

}  // namespace gradlet::cpu
