// The map and reduce kernels.
#include "base/scalar_math.h"
#include "cpu/program_runner.h"
#include "cpu/thread_pool.h"

namespace gradlet::cpu {
namespace {

int64_t costOf(const plan::MapProgram& program, int64_t count) {
  return count * std::ssize(program.inputs) / 4 + count * (std::ssize(program.instructions) + 1) / 4;
}

/// Feeds the reduced value, one block after another, into the results that it belongs to.
class Reduction {
 public:
  Reduction(const plan::Reduce& step, const Context& context, Workspace& workspace)
      : step_(step), context_(context), runner_(step.program, context, workspace) {}

  /// Where the reduced axis is the last.
  void reduceRows(Index begin, Index end) {
    const Index rowsPerBlock = rowsIn(step_.length);
    for (Index row = begin; row < end; row += rowsPerBlock) {
      const Index rows = std::min(rowsPerBlock, end - row);
      for (Index done = 0; done < step_.length; done += kBlockLength) {
        combine(row * step_.length + done, rows, std::min(kBlockLength, step_.length - done), row, done > 0);
      }
    }
  }

  /// Otherwise: up to kBlockLength columns of one outer index.
  void reduceColumns(Index outer, Index column) {
    const Index columns = std::min(kBlockLength, step_.inner - column);
    const Index rowsPerBlock = rowsIn(step_.inner);
    for (Index row = 0; row < step_.length; row += rowsPerBlock) {
      combine((outer * step_.length + row) * step_.inner + column, std::min(rowsPerBlock, step_.length - row), columns,
              outer * step_.inner + column, row > 0);
    }
  }

 private:
  /// A multiple of four where it can be, so that blocks are whole vectors.
  static Index rowsIn(Index rowLength) {
    const Index rows = std::max<Index>(kBlockLength / rowLength, 1);
    return rows > 4 && rowLength % 4 != 0 ? rows / 4 * 4 : rows;
  }

  void combine(Index start, Index rows, Index columns, Index firstResult, bool accumulate) {
    runner_.runBlock(start, rows * columns);
    const void* values = runner_.value(step_.value);
    const bool alongRows = step_.inner == 1;
    if (step_.type == DType::Float32) {
      const auto loop = alongRows ? context_.routines.reduceEachRow : context_.routines.reduceEachColumn;
      return loop(step_.op, context_.at<float>(step_.output) + firstResult, static_cast<const float*>(values), rows,
                  columns, accumulate);
    }
    std::byte* results = context_.at(step_.output);
    for (Index i = 0; i < rows * columns; ++i) {
      const Index result = firstResult + (alongRows ? i / columns : i % columns);
      Scalar value = readRegister(step_.type, values, i);
      if (accumulate || (alongRows ? i % columns : i / columns) > 0) {
        value = applyScalar(step_.op, step_.type, loadScalar(step_.type, results, result), value, {});
      }
      storeScalar(step_.type, results, result, value);
    }
  }

  const plan::Reduce& step_;
  const Context& context_;
  ProgramRunner runner_;
};

}  // namespace

void runKernel(const plan::Map& step, const Context& context) {
  parallelRanges(step.count, blockLengthOf(step.program, context.routines.lanes), costOf(step.program, step.count),
                 [&](Index begin, Index end, Workspace& workspace) {
                   ProgramRunner(step.program, context, workspace).run(begin, end - begin);
                 });
}

void runKernel(const plan::Reduce& step, const Context& context) {
  const Index strips = divideRoundingUp(step.inner, kBlockLength);
  parallelRanges(step.outer * strips, 1, costOf(step.program, int64_t{step.outer} * step.length * step.inner),
                 [&](Index begin, Index end, Workspace& workspace) {
                   Reduction reduction(step, context, workspace);
                   if (step.inner == 1) return reduction.reduceRows(begin, end);
                   for (Index i = begin; i < end; ++i) reduction.reduceColumns(i / strips, i % strips * kBlockLength);
                 });
}

}  // namespace gradlet::cpu
