#include "wgsl/tilings.h"

namespace gradlet::wgsl {

Tiling TilingChooser::bestFor(int64_t rows, int64_t columns) const {
  // An adapter's rank, a few classes or a first layer's filters would leave most of a square tile empty.
  if (columns <= 16 && rows > 16) return {32, 4, 1, 1};
  if (rows <= 16 && columns > 16) return {4, 32, 1, 1};
  if (columns <= 32 && rows >= 4096) return {16, 8, 2, 1};
  const Tiling large = kTilings.at(preferred_[1]);
  const bool fillsLarge = rows * columns >= kManyResults && rows >= large.rows() && columns >= large.columns();
  return fillsLarge ? large : forFewResults();
}

Tiling TilingChooser::choose(int64_t rows, int64_t columns, bool leftRunsAlongSum) {
  constexpr int64_t kMostChange = 8;
  constexpr size_t kMostRemembered = 1024;
  for (const Choice& choice : earlier_) {
    if (choice.columns == columns && choice.leftRunsAlongSum == leftRunsAlongSum && rows <= kMostChange * choice.rows &&
        choice.rows <= kMostChange * rows) {
      return choice.tiling;
    }
  }
  if (earlier_.size() == kMostRemembered) earlier_.clear();
  return earlier_.emplace_back(Choice{rows, columns, leftRunsAlongSum, bestFor(rows, columns)}).tiling;
}

}  // namespace gradlet::wgsl
