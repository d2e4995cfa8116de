// The matrix product with few rows, as in generating a token. Packing would cost more than the product, so the weights
// are read where they lie. The order of an element's sum follows from the shapes alone.
#include <algorithm>
#include <array>
#include <bit>

#include "cpu/program_runner.h"
#include "cpu/thread_pool.h"
#include "cpu/walk.h"

namespace gradlet::cpu {
namespace {

/// The results of this many columns stay in the L1 cache.
constexpr Index kStripColumns = 2048;
/// Weights that are decoded, or that several rows need, are taken this many runs at a time.
constexpr Index kRunsInPart = 4;
/// The workspace has room for that many runs of this depth, and for the arranged rows.
constexpr Index kMostDepth = 20480;
static_assert(kRunsInPart * kMostDepth <= std::tuple_size_v<decltype(Workspace::decoded)>);
static_assert(plan::kFewRows * kMostDepth / kChunkBytes * arrangedChunkLength(8) <=
              std::tuple_size_v<decltype(Workspace::rightPanels)>);

/// The bits of a code if each column is whole blocks of unsigned codes, which `dotPacked` takes. Otherwise 0.
Index packedBitsOf(const plan::Matrices& right) {
  if (!right.encoded || !right.batch.empty() || !plan::isRun(right.depth)) return 0;
  const Encoding& encoding = right.encoded->encoding;
  const Index stride = right.lines[0].stride;
  const bool isPacked =
      (encoding.codeType == DType::Uint4 || encoding.codeType == DType::Uint8) && encoding.hasScales() &&
      encoding.blockRows == 1 && std::has_single_bit(static_cast<uint32_t>(encoding.blockColumns)) &&
      encoding.blockColumns * bitsOf(encoding.codeType) >= 8 * kChunkBytes && stride >= right.depth[0].size &&
      stride % encoding.blockColumns == 0 && encoding.columns % stride == 0 && right.encoded->first % stride == 0;
  return isPacked ? static_cast<Index>(bitsOf(encoding.codeType)) : 0;
}

/// Computes strips of columns on one thread.
class StripWorker {
 public:
  StripWorker(const plan::MatMul& step, const Context& context, Workspace& workspace)
      : step_(step),
        context_(context),
        workspace_(workspace),
        epilogue_(step.epilogue, context, workspace),
        rows_(plan::lengthOf(step.left.lines)),
        depth_(plan::lengthOf(step.left.depth)),
        bits_(packedBitsOf(step.right)),
        chunks_(divideRoundingUp(depth_ * bits_, 8 * kChunkBytes)),
        rowLength_(bits_ > 0 ? chunks_ * arrangedChunkLength(bits_) : depth_) {}

  void compute(Index batch, Index column, Index count) {
    if (batch != loadedBatch_) loadRows(batch);
    loadedBatch_ = batch;
    if (const auto& encoded = step_.right.encoded; encoded && bits_ > 0) {
      multiplyPacked(*encoded, column, count);
    } else {
      multiplyFloats(plan::offsetAt(step_.right.batch, batch) + column * step_.right.lines[0].stride, count);
    }
    for (Index row = 0; row < rows_; ++row) {
      const Index line = step_.rowsFirst ? row * plan::lengthOf(step_.left.batch) + batch : batch * rows_ + row;
      const Index position = line * step_.right.lines[0].size + column;
      if (step_.epilogue.outputs.empty()) {
        std::copy_n(resultsOf(row), count, context_.at<float>(step_.output) + position);
      } else {
        epilogue_.run(position, count, resultsOf(row));
      }
    }
  }

 private:
  float* rowAt(Index row) const { return &workspace_.rightPanels[row * rowLength_]; }
  float* resultsOf(Index row) const { return &workspace_.product[row * (kStripColumns + kBlockSlack)]; }

  void loadRows(Index batch) const {
    const plan::Matrices& left = step_.left;
    for (Index row = 0; row < rows_; ++row) {
      const float* from =
          context_.at<const float>(left.start) + plan::offsetAt(left.batch, batch) + plan::offsetAt(left.lines, row);
      float* to = bits_ > 0 ? workspace_.decoded.data() : rowAt(row);
      forEachOffset(left.depth, 0, depth_, [&](Index k, Index offset) { to[k] = from[offset]; });
      if (bits_ == 0) continue;
      std::fill_n(to + depth_, 2 * kChunkBytes, 0.0F);
      arrange(to, rowAt(row));
    }
  }

  /// Lays a row out as `dotPacked` reads it.
  void arrange(const float* from, float* to) const {
    const Index codesInWord = 32 / bits_;
    std::array<float, 8> factors{};
    for (Index i = 0; i < codesInWord; ++i) factors[i] = 1.0F / static_cast<float>(1 << (i * bits_ % 16));
    for (Index chunk = 0; chunk < chunks_; ++chunk, to += arrangedChunkLength(bits_)) {
      for (Index word = 0; word < 4; ++word, from += codesInWord) {
        float sum = 0;
        for (Index i = 0; i < codesInWord; ++i) {
          sum += from[i];
          to[4 + 4 * i + word] = from[i] * factors[i];
        }
        to[word] = -sum;
      }
    }
  }

  void multiplyPacked(const plan::Encoded& source, Index column, Index count) const {
    const Encoding& encoding = source.encoding;
    const Index stride = step_.right.lines[0].stride;
    const Index blocks = divideRoundingUp<Index>(depth_, encoding.blockColumns);
    const int blockLog2 = std::countr_zero(static_cast<uint32_t>(encoding.blockColumns));
    float* const scales = workspace_.decoded.data();
    float* const zeroPoints = scales + 2 * blocks;
    std::fill_n(zeroPoints, 2 * blocks, static_cast<float>(encoding.commonZeroPoint));
    PackedPair pair{.zeroPoints = {zeroPoints, zeroPoints + blocks},
                    .bits = bits_,
                    .chunks = chunks_,
                    .chunksPerBlockLog2 = blockLog2 - (bits_ == 4 ? 5 : 4)};
    const Index half = divideRoundingUp<Index>(count, 2);
    for (Index done = 0; done < half; ++done) {
      const std::array lines{done, std::min(done + half, count - 1)};
      for (Index i = 0; i < 2; ++i) {
        const Index offset = source.first + (column + lines[i]) * stride;
        pair.codes[i] = context_.at(source.codes) + (bits_ == 4 ? offset / 2 : offset);
        if (encoding.scaleType == DType::Float32) {
          pair.scales[i] = context_.at<const float>(source.scales) + (offset >> blockLog2);
        } else {
          pair.scales[i] = scales + i * blocks;
          widen(encoding.scaleType, context_.at(source.scales), offset >> blockLog2, blocks, scales + i * blocks,
                context_.routines);
        }
        if (!encoding.hasZeroPoints()) continue;
        widen(encoding.zeroPointType, context_.at(source.zeroPoints),
              offset / encoding.columns * encoding.zeroPointStride + (offset % encoding.columns >> blockLog2), blocks,
              zeroPoints + i * blocks, context_.routines);
      }
      for (Index row = 0; row < rows_; ++row) {
        std::array<float, 2> sums{};
        context_.routines.dotPacked(rowAt(row), pair, sums.data());
        for (Index i = 0; i < 2; ++i) resultsOf(row)[lines[i]] = sums[i];
      }
    }
  }

  void multiplyFloats(Index start, Index count) const {
    const plan::Matrices& right = step_.right;
    const bool isAlongDepth = plan::isRun(right.depth);
    const Index runs = isAlongDepth ? count : depth_;
    const Index length = isAlongDepth ? depth_ : count;
    const Index stride = (isAlongDepth ? right.lines : right.depth)[0].stride;
    const Index part = right.encoded ? kRunsInPart : (rows_ > 1 ? 8 * kRunsInPart : runs);
    for (Index row = 0; row < rows_; ++row) std::fill_n(resultsOf(row), count, 0.0F);
    for (Index done = 0; done < runs; done += part) {
      FloatMatrix matrix{workspace_.decoded.data(), length, std::min(part, runs - done), length};
      if (right.encoded) {
        for (Index i = 0; i < matrix.runs; ++i)
          decode(*right.encoded, start + (done + i) * stride, length, &workspace_.decoded[i * length], context_);
      } else {
        matrix.data = context_.at<const float>(right.start) + start + done * stride;
        matrix.stride = stride;
      }
      for (Index row = 0; row < rows_; ++row) {
        if (isAlongDepth) {
          context_.routines.dotLines(rowAt(row), matrix, resultsOf(row) + done);
        } else {
          context_.routines.addScaledRuns(rowAt(row) + done, matrix, resultsOf(row));
        }
      }
    }
  }

  const plan::MatMul& step_;
  const Context& context_;
  Workspace& workspace_;
  ProgramRunner epilogue_;
  Index rows_;
  Index depth_;
  Index bits_;  // 0 unless the columns are packed
  Index chunks_;
  Index rowLength_;
  Index loadedBatch_ = -1;
};

}  // namespace

bool hasFewRows(const plan::MatMul& step) {
  constexpr Index kLeastDepth = 16;
  const plan::Matrices& right = step.right;
  return plan::lengthOf(step.left.lines) <= plan::kFewRows && !step.left.encoded && right.lines.size() == 1 &&
         right.depth.size() == 1 && right.depth[0].size >= kLeastDepth && right.depth[0].size <= kMostDepth &&
         (plan::isRun(right.lines) || plan::isRun(right.depth));
}

void multiplyFewRows(const plan::MatMul& step, const Context& context) {
  const Index columns = step.right.lines[0].size;
  const Index count = plan::lengthOf(step.left.batch) * columns;
  const int64_t cost = int64_t{count} * plan::lengthOf(step.left.lines) * step.right.depth[0].size / 4;
  parallelRanges(count, kLineChunk, cost, [&](Index begin, Index end, Workspace& workspace) {
    StripWorker worker(step, context, workspace);
    while (begin < end) {
      const Index length = std::min({kStripColumns, end - begin, columns - begin % columns});
      worker.compute(begin / columns, begin % columns, length);
      begin += length;
    }
  });
}

}  // namespace gradlet::cpu
