// The inner loops, on float32. This folder is the only code that is compiled once per instruction set.
// The routines know nothing of plans or threads.
#pragma once

#include <array>
#include <cstddef>

#include "base/dtype.h"
#include "base/scalar_op.h"
#include "base/winograd.h"

namespace gradlet::cpu {

using Index = ptrdiff_t;

/// A rectangle of floats with any strides.
template <class Float>
struct Grid {
  Float* data;
  Index rowStride;
  Index columnStride;
};

/// One side of a block of a matrix product. Element (i, k) is data[lines[i] + depth[k]].
struct ScatteredBlock {
  const float* data;
  /// Filled up to the next multiple of kLineChunk with valid offsets, whose results are dropped.
  const Index* lines;
  const Index* depth;
  /// Entry q tells whether depth[4q] to depth[4q + 3] are consecutive.
  const bool* isRun;
  /// `depth` in bytes.
  const Index* depthBytes;
};

/// Lines are packed this many at a time: one cache line of floats.
constexpr Index kLineChunk = 16;

struct ProductBlock {
  Index rows;
  Index columns;
  Index depth;
  float* result;
  Index resultStride;
  /// From one panel of the right operand to the next.
  Index panelStride;
  bool accumulate;
};

struct WinogradBlock {
  float* image;
  const Index* corners;
  Index tileCount;
  Index imageRowStride;
  float* planes;
  Index planeStride;
  Index channels;
};

struct PoolBlock {
  const float* input;
  const Index* positions;
  Index positionCount;
  const Index* taps;
  Index tapCount;
  Index channels;
};

/// The operands of MovingAverage, MovingSquare and DivideByRoot, where they follow one another.
struct AdamBlock {
  const float* gradient;
  const float* first;
  const float* second;
  float firstRate;
  float secondRate;
  float epsilon;
  float* newFirst;
  float* newSecond;
  float* direction;
};

/// Each value of block b becomes (value - zeroPoints[b]) * scales[b].
struct BlockScales {
  const float* scales;
  const float* zeroPoints;
  Index length;
  Index firstLength;
};

/// Runs of `length` consecutive floats.
struct FloatMatrix {
  const float* data;
  Index stride;
  Index runs;
  Index length;
};

/// Packed codes are read in chunks of four words.
constexpr Index kChunkBytes = 16;

/// For each chunk, an arranged row has a vector with the negated sums of the numbers that each word's codes meet. Then
/// it has a vector for each place in a word, with those numbers divided by the place's value within its 16 bits.
constexpr Index arrangedChunkLength(Index bits) { return 4 + 8 * kChunkBytes / bits; }

/// Two lines of unsigned codes of 4 or 8 bits, with a scale and a zero point for each block.
struct PackedPair {
  std::array<const std::byte*, 2> codes;
  std::array<const float*, 2> scales;
  std::array<const float*, 2> zeroPoints;
  Index bits;
  Index chunks;
  Index chunksPerBlockLog2;
};

struct Routines {
  const char* name;
  Index lanes;
  /// A product takes this many rows at a time, in register tiles of this many columns.
  Index chunkRows;
  Index tileColumns;

  /// Null where an operation has no vector form. `count` is a multiple of `lanes`. Booleans are 0 and 1.
  using MapLoop = void (*)(float* result, const float* a, const float* b, const float* c, Index count);
  std::array<MapLoop, kScalarOpCount> map;
  void (*adamDirection)(const AdamBlock& block, Index count);
  void (*random)(float* result, uint64_t key, Index position, Index count);
  void (*copy)(Grid<float> to, Grid<const float> from, Index rows, Index columns);
  /// Whether all lie from -limit to limit, which a NaN does not.
  bool (*allWithin)(const float* values, Index count, float limit);

  /// Turns 16-bit floats, or integers of 8 or 4 bits, into floats, two vectors at a time. Returns how many it did.
  Index (*widen)(DType type, const std::byte* codes, Index count, float* to);
  void (*rescale)(float* values, Index count, const BlockScales& blocks);

  /// These combine into `result` if `accumulate` is set, and otherwise overwrite it.
  using ReduceLoop = void (*)(ScalarOp op, float* result, const float* values, Index rows, Index columns,
                              bool accumulate);
  ReduceLoop reduceEachRow;
  ReduceLoop reduceEachColumn;

  /// Writes panels of `width` lines each, with a panel's lines side by side at every depth.
  void (*pack)(float* panels, Index width, const ScatteredBlock& block, Index lineCount, Index depth);
  /// The left operand is one panel.
  void (*multiplyPanels)(const float* left, Index leftWidth, const float* right, const ProductBlock& block);
  /// The same, but it reads the left operand where it lies.
  void (*multiplyInPlace)(const ScatteredBlock& left, const float* right, const ProductBlock& block);
  /// result[i][c] is the sum over k of left(i, k)[c] * right(0, k)[c]: a depthwise convolution.
  void (*multiplyChannels)(const ScatteredBlock& left, const ScatteredBlock& right, const ProductBlock& block);

  /// result[i] is the dot product of `row` with run i.
  void (*dotLines)(const float* row, const FloatMatrix& matrix, float* result);
  /// Adds row[k] times run k to `result`, for every k.
  void (*addScaledRuns)(const float* row, const FloatMatrix& matrix, float* result);
  /// The dot products of an arranged row with both lines.
  void (*dotPacked)(const float* row, const PackedPair& pair, float* result);

  void (*winograd)(WinogradStep step, const WinogradBlock& block);

  void (*maxPool)(const PoolBlock& block, float* output);
  void (*maxPoolGrad)(const PoolBlock& block, const float* output, const float* outputGradient, float* inputGradient);
};

/// Those for the best instruction set that this machine, or this WebAssembly build, has.
const Routines& bestRoutines();

}  // namespace gradlet::cpu
