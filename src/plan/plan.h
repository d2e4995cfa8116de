// A compiled graph: a flat list of kernel calls on memory whose layout is fixed. It is plain data.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/attention.h"
#include "base/encoding.h"
#include "base/scalar_op.h"
#include "base/tensor.h"
#include "base/winograd.h"

namespace gradlet::plan {

using Index = ptrdiff_t;

struct Dimension {
  Index size;
  Index stride;  // in elements

  bool operator==(const Dimension&) const = default;
};

/// Nested loops, outermost first, that visit a sequence of elements. No loops visit one element.
using Walk = std::vector<Dimension>;

inline Index lengthOf(std::span<const Dimension> walk) {
  Index length = 1;
  for (const Dimension& dimension : walk) length *= dimension.size;
  return length;
}

inline Index offsetAt(std::span<const Dimension> walk, Index position) {
  Index offset = 0;
  for (size_t i = walk.size(); i-- > 1; position /= walk[i].size) offset += position % walk[i].size * walk[i].stride;
  return walk.empty() ? 0 : offset + position * walk[0].stride;
}

/// The buffers of a run are the arena, then the graph's input slots, then Plan::constants.
constexpr int32_t kArena = 0;
constexpr int32_t kFirstSlot = 1;

struct Location {
  int32_t buffer = kArena;
  size_t offset = 0;  // in bytes

  bool operator==(const Location&) const = default;
};

struct View {
  DType type = DType::Float32;
  Location start;
  Walk walk;

  bool operator==(const View&) const = default;
};

/// Values are numbered: the head, then the inputs, then the result of each instruction.
using ValueId = uint8_t;
/// What a matrix product has just computed, in a program that is its epilogue.
constexpr ValueId kHead = 0;
constexpr size_t kMaxInstructions = 32;
constexpr size_t kMaxValues = 1 + 4 * kMaxInstructions;

struct Instruction {
  ScalarOp op;
  DType operandType;  // of the last operand
  DType resultType;
  std::array<ValueId, 3> operands;
  /// Results whose lives do not overlap share a register, which keeps a long program in the L1 cache.
  uint8_t resultRegister;
};

struct Output {
  ValueId value;
  View view;
};

/// Fused element-wise work. Position i reads element i of every input's walk and writes element i of every
/// output's, so the views need no common shape. An output may overwrite an input that nothing reads after it.
struct MapProgram {
  std::vector<View> inputs;  // input i has register i
  std::vector<Instruction> instructions;
  std::vector<Output> outputs;
};

struct Map {
  MapProgram program;
  Index count;
};

/// Reduces `value`, seen as [outer, length, inner], along its middle axis.
struct Reduce {
  MapProgram program;
  ValueId value;
  ScalarOp op;
  DType type;
  Index outer;
  Index length;
  Index inner;
  Location output;
};

/// A weight that a kernel reads as float32, decoding only the elements that it needs.
struct Encoded {
  Encoding encoding;
  Location codes;
  Location scales;
  Location zeroPoints;
  /// The element that offset 0 stands for.
  Index first = 0;
};

/// For the readers that need a weight in memory as float32.
struct Decode {
  Encoded source;
  Location output;
  Index count;
};

/// An element lies at the sum of its offsets in the three walks. Transposes and convolutions are both that.
struct Matrices {
  Location start;
  Walk batch;
  Walk lines;  // rows of the left operand, columns of the right one
  Walk depth;
  /// If it is set, it takes the place of `start`, and `lines` or `depth` is a run. Only one operand can have it.
  std::optional<Encoded> encoded;
};

/// Whether it visits more than one element, each right after the one before.
inline bool isRun(std::span<const Dimension> walk) { return walk.size() == 1 && walk[0].stride == 1; }

/// Up to this many rows, the CPU reads a product's right operand where it lies.
constexpr Index kFewRows = 4;

struct MatMul {
  Matrices left;
  Matrices right;
  /// The result is [rows, batch, columns], not [batch, rows, columns].
  bool rowsFirst;
  /// If it has no outputs, the product goes straight to `output`; otherwise `output` is unused.
  MapProgram epilogue;
  Location output;
};

/// Each operand's lines are queries or keys, and its depth their features. See base/attention.h.
struct Attention {
  AttentionRole role;
  Matrices queries;
  Matrices keys;
  Matrices values;
  /// The lines of these two are the queries, and their depth the keys.
  Matrices factor;
  Matrices bias;
  /// Only gradients have these three. The last is each query's output times that output's gradient.
  Matrices outputGradients;
  Matrices statistics;
  Matrices meanGradients;
  Location output;
};

/// Between a table [outer, size, inner] and its rows [outer, count, inner] at `count` int64 indices.
struct Indexing {
  DType type;
  Location table;
  Location indices;
  Location rows;
  Index outer;
  Index size;
  Index count;
  Index inner;
};

struct Gather : Indexing {
  /// If it is set, it takes the place of `table`.
  std::optional<Encoded> encoded;
};

/// Fills the table with the identity of `op`, then combines the rows into it. Copy instead leaves the other rows as
/// they are, and of equal indices takes the first.
struct Scatter : Indexing {
  ScalarOp op;
  int64_t identityBytes;
};

/// Of equal elements the earlier comes first, and NaN counts as the largest.
struct TopK {
  DType type;
  Location values;
  Location positions;
  Index rows;
  Index size;
  Index k;
  bool wantsLargest;
};

struct Winograd {
  WinogradStep step;
  Location image;
  Location planes;
  Walk tiles;  // to the corner of each in the image
  Index imageRowStride;
  Index channels;
};

/// On dense channels-last images.
struct MaxPool {
  Location input;
  Location output;
  Index images;
  Index imageSize;
  Index channels;
  Walk positions;
  Walk taps;
  std::vector<Index> tapOffsets;  // the same, listed
};

struct MaxPoolGrad {
  MaxPool forward;
  Location outputGradient;
  Location inputGradient;
};

/// Fails the run at a float32 that is not finite, or an int64 outside [low, high) other than `exempt`.
/// No step writes to an input slot before the last check.
struct Check {
  DType type;
  Location values;
  Index count;
  int64_t low = 0;
  int64_t high = 0;
  int64_t exempt = 0;
  std::string message;
};

using Kernel =
    std::variant<Map, Reduce, MatMul, Gather, Scatter, TopK, Winograd, MaxPool, MaxPoolGrad, Check, Decode, Attention>;

struct Step {
  Kernel kernel;
  int32_t origin;  // see ir::Node::origin
  /// It writes other elements of the same tensor as the step before, so they may run at once.
  bool isBesideLast = false;
};

struct Plan {
  std::vector<Step> steps;
  std::vector<Tensor> constants;
  int32_t slotCount = 0;
  uint64_t arenaSize = 0;
  uint64_t liveSize = 0;  // the most of it that holds values at once
};

}  // namespace gradlet::plan
