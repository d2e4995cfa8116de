// The matrix product, which is also every convolution.
//
// A task owns one block of the result and packs its own operands, so threads never wait for each other.
// An element's sum is cut only by the depth, never by the blocks, so it is the same on any number of threads.
#include "cpu/program_runner.h"
#include "cpu/thread_pool.h"
#include "cpu/walk.h"

namespace gradlet::cpu {
namespace {

struct Side {
  const float* data;
  WalkRef batch;
  WalkRef lines;
  WalkRef depth;
};

/// A step, in the terms that the tasks need.
struct Product {
  Side left;
  Side right;
  /// The innermost batch axis serves as the columns: a depthwise convolution.
  bool isChannelwise = false;
  /// The right operand lies in panels already, each of the whole depth.
  bool isPacked = false;
  Index batches = 0;
  Index rows = 0;
  Index columns = 0;
  Index depth = 0;
  Index batchStride = 0;  // of the result
  Index rowStride = 0;

  Index blockRows = 0;
  Index blockColumns = 0;
  Index blockDepth = 0;

  Index rowBlocks() const { return divideRoundingUp(rows, blockRows); }
  Index columnBlocks() const { return divideRoundingUp(columns, blockColumns); }
  Index blockCount() const { return batches * rowBlocks() * columnBlocks(); }
  int64_t cost() const { return int64_t{batches} * rows * columns * (depth + 8) / 8; }
};

Product describe(const plan::MatMul& step, const Context& context) {
  const auto sideOf = [&](const plan::Matrices& matrices) {
    return Side{context.at<const float>(matrices.start), matrices.batch, matrices.lines, matrices.depth};
  };
  Product product{sideOf(step.left), sideOf(step.right)};
  product.columns = plan::lengthOf(step.right.lines);
  product.isChannelwise = step.rowsFirst && product.columns == 1 && !step.left.encoded && !step.right.encoded &&
                          !step.left.batch.empty() && step.left.batch.back().stride == 1 &&
                          step.left.batch.back() == step.right.batch.back();
  if (product.isChannelwise) {
    product.columns = step.left.batch.back().size;
    for (Side* side : {&product.left, &product.right}) side->batch = side->batch.first(side->batch.size() - 1);
  }
  product.batches = plan::lengthOf(product.left.batch);
  product.rows = plan::lengthOf(step.left.lines);
  product.depth = plan::lengthOf(step.left.depth);
  const Index width = context.routines.tileColumns;
  const std::array<plan::Dimension, 2> panels{{{product.columns / width, product.depth * width}, {width, 1}}};
  product.isPacked = !step.right.encoded && std::ranges::equal(step.right.lines, panels) &&
                     step.right.depth.size() == 1 && step.right.depth[0].stride == width;
  product.batchStride = step.rowsFirst ? product.columns : product.rows * product.columns;
  product.rowStride = step.rowsFirst ? product.batches * product.columns : product.columns;
  return product;
}

/// The size of equal parts of `total` that are multiples of `unit` and at most `limit`.
Index evenPart(Index total, Index limit, Index unit) {
  const Index parts = divideRoundingUp(total, std::max(limit / unit * unit, unit));
  return roundUp(divideRoundingUp(total, parts), unit);
}

void chooseBlocks(Product& product, const Routines& routines) {
  const Index columnUnit = std::max(routines.tileColumns, kLineChunk);
  product.blockDepth = evenPart(product.depth, kBlockDepth, 4);
  product.blockRows = evenPart(product.rows, kBlockRows, routines.chunkRows);
  // With few rows the packed columns are used only briefly, and had better not leave the L1 cache.
  const bool isSkinny = product.rows <= kLineChunk && !product.isChannelwise;
  product.blockColumns = evenPart(product.columns, isSkinny ? 64 : kBlockColumns, columnUnit);

  // Smaller blocks pack their operands more often, so they are cut only until every thread has some.
  const Index wanted = std::min(taskCountFor(product.cost()), Index{2} * threadCount());
  while (product.blockCount() < wanted) {
    const bool canCutRows = product.blockRows > routines.chunkRows;
    const bool canCutColumns = product.blockColumns > columnUnit;
    if (canCutRows && (product.blockRows >= product.blockColumns || !canCutColumns)) {
      product.blockRows = evenPart(product.rows, product.blockRows - routines.chunkRows, routines.chunkRows);
    } else if (canCutColumns) {
      product.blockColumns = evenPart(product.columns, product.blockColumns - columnUnit, columnUnit);
    } else {
      break;
    }
  }
}

void listLines(OffsetTables& tables, WalkRef lines, Index start, Index count) {
  listOffsets(lines, start, count, tables.lines.data());
  std::fill_n(&tables.lines[count], kLineChunk, tables.lines[count - 1]);
}

void listDepth(OffsetTables& tables, WalkRef depth, Index start, Index count) {
  listOffsets(depth, start, count, tables.depth.data());
  for (Index k = 0; k < count; ++k) tables.depthBytes[k] = tables.depth[k] * Index{sizeof(float)};
  for (Index k = 0; k < count; k += 4) {
    const Index* four = &tables.depth[k];
    tables.isRun[k / 4] = k + 4 <= count && four[1] == four[0] + 1 && four[2] == four[0] + 2 && four[3] == four[0] + 3;
  }
}

/// Runs are too short for a processor to foresee, so decoding them in turn would wait for memory at each. WebAssembly
/// has no instruction to prefetch, but loads that depend on nothing wait together.
void prefetch(const plan::Encoded& source, Index start, std::span<const Index> offsets, Index length,
              const Context& context) {
  constexpr int64_t kCacheLine = 64;
  const auto bits = static_cast<int64_t>(bitsOf(source.encoding.codeType));
  const std::byte* codes = context.at(source.codes);
  std::byte seen{};
  for (const Index offset : offsets) {
    const int64_t first = source.first + start + offset;
    const int64_t last = (first + length - 1) * bits / 8;
    for (int64_t at = first * bits / 8; at < last; at += kCacheLine) seen |= codes[at];
    seen |= codes[last];
  }
  [[maybe_unused]] const volatile std::byte kept = seen;
}

/// Computes a run of blocks on one thread.
class BlockWorker {
 public:
  BlockWorker(const plan::MatMul& step, const Product& product, const Context& context, Workspace& workspace)
      : step_(step),
        product_(product),
        context_(context),
        workspace_(workspace),
        epilogue_(step.epilogue, context, workspace) {}

  void compute(Index index) {
    const Index row = index % product_.rowBlocks() * product_.blockRows;
    const Index strip = index / product_.rowBlocks();
    const Index column = strip % product_.columnBlocks() * product_.blockColumns;
    const Index batch = strip / product_.columnBlocks();
    const Index position = batch * product_.batchStride + row * product_.rowStride + column;
    const bool hasEpilogue = !step_.epilogue.outputs.empty();

    ProductBlock block{.rows = std::min(product_.blockRows, product_.rows - row),
                       .columns = std::min(product_.blockColumns, product_.columns - column)};
    block.result = hasEpilogue ? workspace_.product.data() : context_.at<float>(step_.output) + position;
    block.resultStride = hasEpilogue ? block.columns : product_.rowStride;
    const ScatteredBlock left = scatter(step_.left, product_.left, batch, workspace_.left);
    ScatteredBlock right = scatter(step_.right, product_.right, batch, workspace_.right);
    listLines(workspace_.left, product_.left.lines, row, block.rows);
    if (product_.isChannelwise) right.data += column;

    for (Index k = 0; k < product_.depth; k += product_.blockDepth) {
      block.depth = std::min(product_.blockDepth, product_.depth - k);
      block.accumulate = k > 0;
      block.panelStride = (product_.isPacked ? product_.depth : block.depth) * context_.routines.tileColumns;
      panels_ = product_.isPacked ? right.data + column * product_.depth + k * context_.routines.tileColumns
                                  : workspace_.rightPanels.data();
      // Going down the rows, the right operand of a shallow product stays as it is.
      if (strip != preparedStrip_ || block.depth < product_.depth) prepareRight(right, block, batch, column, k);
      preparedStrip_ = strip;
      decodeBlock(step_.left, {batch, row, block.rows, k, block.depth}, workspace_.left);
      const bool isLast = k + block.depth == product_.depth;
      for (Index done = 0; done < block.rows; done += context_.routines.chunkRows) {
        // A shallow product finishes each chunk at once, and reuses the start of the buffer while it is hot.
        const bool reusesBuffer = hasEpilogue && block.depth == product_.depth;
        ProductBlock chunk = block;
        chunk.rows = std::min(context_.routines.chunkRows, block.rows - done);
        if (!reusesBuffer) chunk.result += done * block.resultStride;
        multiply({left.data + (product_.isChannelwise ? column : 0), left.lines + done, left.depth, left.isRun,
                  left.depthBytes},
                 right, chunk);
        if (hasEpilogue && isLast) finish(chunk, position + done * product_.rowStride);
      }
    }
  }

 private:
  /// A block of one operand.
  struct Extent {
    Index batch;
    Index line;
    Index lines;
    Index k;
    Index depth;
    bool isFirstPart = true;
  };

  ScatteredBlock scatter(const plan::Matrices& matrices, const Side& side, Index batch,
                         const OffsetTables& tables) const {
    return {matrices.encoded ? workspace_.decoded.data() : side.data + plan::offsetAt(side.batch, batch),
            tables.lines.data(), tables.depth.data(), tables.isRun.data(), tables.depthBytes.data()};
  }

  /// Decodes a block run by run, in the order that it is stored, and makes `tables` describe the floats.
  void decodeBlock(const plan::Matrices& matrices, const Extent& block, OffsetTables& tables) {
    if (!matrices.encoded) return;
    const bool isAlongDepth = plan::isRun(matrices.depth);
    const Index length = isAlongDepth ? block.depth : block.lines;
    // An odd number of cache lines keeps the runs from falling on the same cache sets.
    const Index pitch = roundUp(length, kLineChunk) | kLineChunk;
    const Index start = plan::offsetAt(matrices.batch, block.batch) + (isAlongDepth ? block.k : block.line);
    const WalkRef across = isAlongDepth ? matrices.lines : matrices.depth;
    const Index runs = isAlongDepth ? block.lines : block.depth;
    for (Index done = 0; done < runs; done += kLineChunk) {
      std::array<Index, kLineChunk> offsets{};
      const Index count = std::min(kLineChunk, runs - done);
      listOffsets(across, (isAlongDepth ? block.line : block.k) + done, count, offsets.data());
      prefetch(*matrices.encoded, start, std::span(offsets).first(count), length, context_);
      for (Index i = 0; i < count; ++i)
        decode(*matrices.encoded, start + offsets[i], length, &workspace_.decoded[(done + i) * pitch], context_);
    }
    const plan::Dimension lines{block.lines, isAlongDepth ? pitch : 1};
    const plan::Dimension depth{block.depth, isAlongDepth ? 1 : pitch};
    listLines(tables, {&lines, 1}, 0, block.lines);
    // The parts of one block have the same steps.
    if (block.isFirstPart) listDepth(tables, {&depth, 1}, 0, block.depth);
  }

  void prepareRight(const ScatteredBlock& right, const ProductBlock& block, Index batch, Index column, Index k) {
    listDepth(workspace_.left, product_.left.depth, k, block.depth);
    listDepth(workspace_.right, product_.right.depth, k, block.depth);
    if (product_.isChannelwise || product_.isPacked) return;
    const Routines& routines = context_.routines;
    // Where runs lie along the depth, a few are decoded and then packed while they are still in the L1 cache.
    const bool isDecodedInParts = step_.right.encoded && plan::isRun(step_.right.depth);
    const Index part = isDecodedInParts ? std::max(routines.tileColumns, kLineChunk) : block.columns;
    for (Index done = 0; done < block.columns; done += part) {
      const Index columns = std::min(part, block.columns - done);
      listLines(workspace_.right, product_.right.lines, column + done, columns);
      decodeBlock(step_.right, {batch, column + done, columns, k, block.depth, done == 0}, workspace_.right);
      routines.pack(&workspace_.rightPanels[done * block.depth], routines.tileColumns, right,
                    roundUp(columns, routines.lanes), block.depth);
    }
  }

  void multiply(const ScatteredBlock& left, const ScatteredBlock& right, const ProductBlock& chunk) {
    const Routines& routines = context_.routines;
    if (product_.isChannelwise) return routines.multiplyChannels(left, right, chunk);
    // Lines that lie side by side are cheap to pack, and in place they would fall on few cache sets.
    if (left.lines[1] != left.lines[0] + 1) return routines.multiplyInPlace(left, panels_, chunk);
    const Index width = roundUp<Index>(chunk.rows, 4);
    routines.pack(workspace_.leftPanel.data(), width, left, width, chunk.depth);
    routines.multiplyPanels(workspace_.leftPanel.data(), width, panels_, chunk);
  }

  void finish(const ProductBlock& chunk, Index position) {
    if (chunk.columns == product_.rowStride) return epilogue_.run(position, chunk.rows * chunk.columns, chunk.result);
    for (Index row = 0; row < chunk.rows; ++row) {
      epilogue_.run(position + row * product_.rowStride, chunk.columns, chunk.result + row * chunk.columns);
    }
  }

  const plan::MatMul& step_;
  const Product& product_;
  const Context& context_;
  Workspace& workspace_;
  ProgramRunner epilogue_;
  Index preparedStrip_ = -1;
  const float* panels_ = nullptr;
};

}  // namespace

void runKernel(const plan::MatMul& step, const Context& context) {
  if (hasFewRows(step)) return multiplyFewRows(step, context);
  Product product = describe(step, context);
  chooseBlocks(product, context.routines);
  parallelRanges(product.blockCount(), 1, product.cost(), [&](Index begin, Index end, Workspace& workspace) {
    BlockWorker worker(step, product, context, workspace);
    for (Index index = begin; index < end; ++index) worker.compute(index);
  });
}

}  // namespace gradlet::cpu
