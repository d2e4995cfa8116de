// The ways to cut a matrix product into tiles. Each sums a result's terms in the same order, so all give the same bits.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace gradlet::wgsl {

/// A workgroup is a grid of threads, each of which keeps some blocks of 4 by 4 results in its registers.
struct Tiling {
  int64_t threadRows;
  int64_t threadColumns;
  int64_t rowBlocks;
  int64_t columnBlocks;

  int64_t threads() const { return threadRows * threadColumns; }
  int64_t rows() const { return 4 * threadRows * rowBlocks; }
  int64_t columns() const { return 4 * threadColumns * columnBlocks; }
};

/// Those that a device chooses among: 32 by 32, 64 by 64 in two ways, 128 by 64, and 128 by 128.
constexpr std::array<Tiling, 5> kTilings{{{8, 8, 1, 1}, {16, 16, 1, 1}, {8, 16, 2, 1}, {16, 8, 2, 2}, {16, 16, 2, 2}}};

/// From this many results on, a product has work for a whole GPU even in large tiles.
constexpr int64_t kManyResults = 1 << 20;

class TilingChooser {
 public:
  /// Both are positions in kTilings.
  void prefer(size_t forFewResults, size_t forManyResults) { preferred_ = {forFewResults, forManyResults}; }

  Tiling forFewResults() const { return kTilings.at(preferred_[0]); }
  /// A product that differs from an earlier one only somewhat in its rows, as one does from batch to batch, keeps that
  /// one's tiling, and so its pipeline.
  Tiling choose(int64_t rows, int64_t columns, bool leftRunsAlongSum);

 private:
  struct Choice {
    int64_t rows;
    int64_t columns;
    bool leftRunsAlongSum;
    Tiling tiling;
  };

  Tiling bestFor(int64_t rows, int64_t columns) const;

  std::array<size_t, 2> preferred_{2, 3};
  std::vector<Choice> earlier_;
};

}  // namespace gradlet::wgsl
