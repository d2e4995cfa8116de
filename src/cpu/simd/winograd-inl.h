// Winograd's transforms, across the channels. Each is L x L' on a tile, where L holds only 0, 1 and -1.

namespace gradlet::cpu::HWY_NAMESPACE {

/// Row `kRow` of L, applied to the values that `at` gives.
template <WinogradStep kStep, Index kRow, class At>
HWY_INLINE Vector combineAlongAxis(const At& at) {
  if constexpr (kStep == WinogradStep::Input) {
    if constexpr (kRow == 0) return at(0) - at(2);
    if constexpr (kRow == 1) return at(1) + at(2);
    if constexpr (kRow == 2) return at(2) - at(1);
    if constexpr (kRow == 3) return at(1) - at(3);
  } else if constexpr (kStep == WinogradStep::OutputGradient) {
    if constexpr (kRow == 0) return at(0);
    if constexpr (kRow == 1) return at(0) + at(1);
    if constexpr (kRow == 2) return at(0) - at(1);
    if constexpr (kRow == 3) return zero() - at(1);
  } else {
    return kRow == 0 ? at(0) + at(1) + at(2) : at(1) - at(2) - at(3);
  }
}

/// One row of one tile's result. A whole tile at once would need too many registers, and write to too many places.
template <WinogradStep kStep, Index kRow>
HWY_INLINE void transformRow(Grid<float> to, Grid<const float> from, Index channels) {
  constexpr Index kColumnsIn = kStep == WinogradStep::OutputGradient ? 2 : 4;
  forEachVector(channels, [&](Index channel, auto width) HWY_ATTR {
    std::array<Vector, kColumnsIn> row;
    for (Index column = 0; column < kColumnsIn; ++column) {
      const float* source = from.data + column * from.columnStride + channel;
      row[column] =
          combineAlongAxis<kStep, kRow>([&](Index i) HWY_ATTR { return width.read(source + i * from.rowStride); });
    }
    const auto at = [&](Index column) HWY_ATTR { return row[column]; };
    float* target = to.data + kRow * to.rowStride + channel;
    width.write(combineAlongAxis<kStep, 0>(at), target);
    width.write(combineAlongAxis<kStep, 1>(at), target + to.columnStride);
    if constexpr (kStep != WinogradStep::Output) {
      width.write(combineAlongAxis<kStep, 2>(at), target + 2 * to.columnStride);
      width.write(combineAlongAxis<kStep, 3>(at), target + 3 * to.columnStride);
    }
  });
}

/// It goes through a few tiles for each row, so that the planes are read or written in runs.
template <WinogradStep kStep, Index kRow>
HWY_NOINLINE void transformRows(const WinogradBlock& shared, Index begin, Index end) {
  const WinogradBlock block = shared;  // a copy, which the stores cannot alias
  HWY_UNROLL(1)
  for (Index tile = begin; tile < end; ++tile) {
    const Grid<float> image{block.image + block.corners[tile], block.imageRowStride, block.channels};
    const Grid<float> planes{block.planes + tile * block.channels, 4 * block.planeStride, block.planeStride};
    const auto& [to, from] = kStep == WinogradStep::Output ? std::tie(image, planes) : std::tie(planes, image);
    transformRow<kStep, kRow>(to, {from.data, from.rowStride, from.columnStride}, block.channels);
  }
}

template <WinogradStep kStep, Index... kRows>
void transformTiles(const WinogradBlock& block) {
  const Index run = std::max<Index>(512 / block.channels, 1);
  for (Index tile = 0; tile < block.tileCount; tile += run)
    (transformRows<kStep, kRows>(block, tile, std::min(tile + run, block.tileCount)), ...);
}

inline void winograd(WinogradStep step, const WinogradBlock& block) {
  switch (step) {
    case WinogradStep::Input: return transformTiles<WinogradStep::Input, 0, 1, 2, 3>(block);
    case WinogradStep::OutputGradient: return transformTiles<WinogradStep::OutputGradient, 0, 1, 2, 3>(block);
    case WinogradStep::Output: return transformTiles<WinogradStep::Output, 0, 1>(block);
  }
}

}  // namespace gradlet::cpu::HWY_NAMESPACE
