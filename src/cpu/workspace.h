// A thread's scratch memory. It is made once, so that kernels never allocate.
#pragma once

#include <array>

#include "cpu/simd/routines.h"
#include "plan/plan.h"

namespace gradlet::cpu {

/// Map programs run on this many elements at a time, so that their registers stay in the L1 cache.
constexpr Index kBlockLength = 512;

// The largest block of a matrix product that one thread works on.
constexpr Index kBlockRows = 520;
constexpr Index kBlockColumns = 384;
constexpr Index kBlockDepth = 384;
/// Room for a block to be rounded up to whole tiles, on any instruction set.
constexpr Index kBlockSlack = 32;

struct alignas(64) Register {
  // The odd size keeps registers from falling on the same cache sets.
  std::array<std::byte, kBlockLength * sizeof(Scalar) + 320> bytes;
};

struct OffsetTables {
  std::array<Index, kBlockRows + kBlockSlack> lines;
  std::array<Index, kBlockDepth> depth;
  std::array<bool, kBlockDepth / 4> isRun;
  std::array<Index, kBlockDepth> depthBytes;
};

struct alignas(64) Workspace {
  std::array<Register, plan::kMaxValues> registers;
  std::array<float, kBlockSlack * kBlockDepth> leftPanel;
  std::array<float, (kBlockColumns + kBlockSlack) * kBlockDepth> rightPanels;
  std::array<float, kBlockRows * kBlockColumns + kBlockSlack> product;
  /// A block of the operand that is not float32 in memory.
  std::array<float, (kBlockRows + kBlockSlack) * (kBlockDepth + kBlockSlack)> decoded;
  OffsetTables left;
  OffsetTables right;
};

static_assert(kBlockColumns <= kBlockRows, "both sides use OffsetTables::lines");

}  // namespace gradlet::cpu
