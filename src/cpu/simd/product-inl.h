// The register tiles of matrix products and depthwise convolutions.

namespace gradlet::cpu::HWY_NAMESPACE {

// WebAssembly engines leave a kernel about 13 of x86's vector registers, which 5 x 2 vectors fill. Eight sums would not
// hide a multiply-add that takes five cycles. Native compilers spill a sum if they are asked to fill all 16 or 32.
constexpr Index kTileRows = HWY_REGISTERS >= 32 && !HWY_ARCH_WASM ? 8 : 5;
/// With these beside the others, the usual numbers of rows leave no tile half empty.
constexpr Index kShortTileRows = 4;
constexpr Index kChunkRows = kTileRows == 8 ? 16 : 20;
constexpr Index kTileVectors = 2;
constexpr Index kTileColumns = kTileVectors * kLanes;

/// The left operand of a row of tiles, in a panel.
struct PackedRows {
  const float* next;
  Index pitchBytes;

  HWY_INLINE float at(Index row) const { return next[row]; }
  HWY_INLINE void advance() { next = afterBytes(next, pitchBytes); }
};

/// The same where it lies. That spares transposing it, and costs only integer work.
struct RowsInPlace {
  std::array<const float*, kTileRows> rows;
  const Index* byteOffsets;

  HWY_INLINE float at(Index row) const { return *afterBytes(rows[row], *byteOffsets); }
  HWY_INLINE void advance() { ++byteOffsets; }
};

template <Index kRows, Index kVectors, class Rows>
HWY_INLINE void multiplyTile(Rows left, const float* right, Index depth, float* result, Index stride, bool accumulate) {
  std::array<std::array<Vector, kVectors>, kRows> sums;
  for (auto& row : sums) row.fill(zero());
  const float* const end = right + depth * kTileColumns;
  // Engines unroll this loop themselves; doing it here makes them spill registers.
  HWY_UNROLL(1)
  do {
    std::array<Vector, kVectors> columns;
    for (Index j = 0; j < kVectors; ++j) columns[j] = load(right + j * kLanes);
    for (Index i = 0; i < kRows; ++i) {
      const Vector factor = splat(left.at(i));
      for (Index j = 0; j < kVectors; ++j) sums[i][j] = multiplyAdd(factor, columns[j], sums[i][j]);
    }
    left.advance();
    right += kTileColumns;
  } while (right != end);

  if (accumulate) {
    for (Index i = 0; i < kRows; ++i) {
      for (Index j = 0; j < kVectors; ++j) sums[i][j] = sums[i][j] + load(result + i * stride + j * kLanes);
    }
  }
  for (Index i = 0; i < kRows; ++i) {
    for (Index j = 0; j < kVectors; ++j) store(sums[i][j], result + i * stride + j * kLanes);
  }
}

/// A tile that hangs over the edge of the result goes through a buffer, with no more vectors than it needs.
template <Index kVectors, class Rows>
HWY_NOINLINE void multiplyEdgeTile(const Rows& left, const float* right, const ProductBlock& tile) {
  if constexpr (kVectors > 1) {
    if (tile.columns <= (kVectors - 1) * kLanes) return multiplyEdgeTile<kVectors - 1>(left, right, tile);
  }
  std::array<float, kTileRows * kTileColumns> sums;
  multiplyTile<kTileRows, kVectors>(left, right, tile.depth, sums.data(), kTileColumns, false);
  for (Index i = 0; i < tile.rows; ++i) {
    float* result = tile.result + i * tile.resultStride;
    forEachVector(tile.columns, [&](Index j, auto width) HWY_ATTR {
      const Vector sum = load(&sums[i * kTileColumns + j]);
      width.write(tile.accumulate ? sum + width.read(result + j) : sum, result + j);
    });
  }
}

template <Index kRows, class Rows>
HWY_NOINLINE void multiplyRowOfTiles(const Rows& shared, const float* right, Index tiles, float* result,
                                     const ProductBlock& block) {
  const Rows left = shared;
  HWY_UNROLL(1)
  for (; tiles > 0; --tiles, right += block.panelStride, result += kTileColumns) {
    multiplyTile<kRows, kTileVectors>(left, right, block.depth, result, block.resultStride, block.accumulate);
  }
}

template <class RowsFrom>
HWY_INLINE void multiplyBlock(const RowsFrom& rowsFrom, const float* right, const ProductBlock& block) {
  ProductBlock edge = block;
  for (Index row = 0; row < block.rows; row += edge.rows) {
    const auto left = rowsFrom(row);
    using Rows = std::remove_const_t<decltype(left)>;
    const Index rowsLeft = block.rows - row;
    const bool isShort = rowsLeft % kShortTileRows == 0 && rowsLeft % kTileRows != 0;
    edge.rows = isShort ? kShortTileRows : std::min(kTileRows, rowsLeft);
    float* result = block.result + row * block.resultStride;
    const Index wholeTiles = isShort || edge.rows == kTileRows ? block.columns / kTileColumns : 0;
    (isShort ? multiplyRowOfTiles<kShortTileRows, Rows> : multiplyRowOfTiles<kTileRows, Rows>)(left, right, wholeTiles,
                                                                                               result, block);
    for (Index column = wholeTiles * kTileColumns; column < block.columns; column += kTileColumns) {
      edge.columns = std::min(kTileColumns, block.columns - column);
      edge.result = result + column;
      multiplyEdgeTile<kTileVectors>(left, right + column / kTileColumns * block.panelStride, edge);
    }
  }
}

inline void multiplyPanels(const float* left, Index leftWidth, const float* right, const ProductBlock& block) {
  const auto pitchBytes = static_cast<Index>(leftWidth * sizeof(float));
  multiplyBlock([&](Index row) HWY_ATTR { return PackedRows{left + row, pitchBytes}; }, right, block);
}

inline void multiplyInPlace(const ScatteredBlock& left, const float* right, const ProductBlock& block) {
  const auto rowsFrom = [&](Index row) HWY_ATTR {
    RowsInPlace rows{.rows = {}, .byteOffsets = left.depthBytes};
    for (Index i = 0; i < kTileRows; ++i) rows.rows[i] = left.data + left.lines[row + i];
    return rows;
  };
  multiplyBlock(rowsFrom, right, block);
}

/// All rows of a few channels. Their weights, and the pixels that neighbouring windows share, stay in the L1 cache.
template <Index kVectors, class Width>
HWY_INLINE void multiplyChannelStrip(const ScatteredBlock& left, const ScatteredBlock& right,
                                     const ProductBlock& shared, Index channel, Width width) {
  constexpr Index kRows = kVectors == 4 ? 2 : 4;
  const ProductBlock block = shared;
  HWY_UNROLL(1)
  for (Index row = 0; row < block.rows; row += kRows) {
    std::array<std::array<Vector, kVectors>, kRows> sums;
    std::array<const float*, kRows> lines{};
    for (Index i = 0; i < kRows; ++i) {
      sums[i].fill(zero());
      lines[i] = left.data + left.lines[row + i] + channel;
    }
    HWY_UNROLL(1)
    for (Index k = 0; k < block.depth; ++k) {
      const float* weights = afterBytes(right.data + channel, right.depthBytes[k]);
      const Index bytes = left.depthBytes[k];
      for (Index j = 0; j < kVectors; ++j) {
        const Vector weight = width.read(weights + j * kLanes);
        for (Index i = 0; i < kRows; ++i)
          sums[i][j] = multiplyAdd(width.read(afterBytes(lines[i], bytes) + j * kLanes), weight, sums[i][j]);
      }
    }
    for (Index i = 0; i < kRows; ++i) {
      if (row + i == block.rows) break;
      float* result = block.result + (row + i) * block.resultStride + channel;
      if (block.accumulate) {
        for (Index j = 0; j < kVectors; ++j) sums[i][j] = sums[i][j] + width.read(result + j * kLanes);
      }
      for (Index j = 0; j < kVectors; ++j) width.write(sums[i][j], result + j * kLanes);
    }
  }
}

inline void multiplyChannels(const ScatteredBlock& left, const ScatteredBlock& right, const ProductBlock& block) {
  Index channel = 0;
  for (; channel + 4 * kLanes <= block.columns; channel += 4 * kLanes)
    multiplyChannelStrip<4>(left, right, block, channel, FullWidth());
  forEachVector(block.columns - channel,
                [&](Index i, auto width) HWY_ATTR { multiplyChannelStrip<1>(left, right, block, channel + i, width); });
}

}  // namespace gradlet::cpu::HWY_NAMESPACE
