// Visits part of a plan::Walk without keeping any state per dimension, so rank has no limit.
#pragma once

#include <algorithm>

#include "plan/plan.h"

namespace gradlet::cpu {

using plan::Index;
using WalkRef = std::span<const plan::Dimension>;

/// A rectangle within the two innermost loops of a walk.
struct Patch {
  Index done;  // how many visited elements come before it
  Index offset;
  Index rows;
  Index rowStride;
  Index columns;
  Index columnStride;
};

template <class Visit>
void forEachPatch(WalkRef walk, Index start, Index count, const Visit& visit) {
  if (walk.size() <= 1) {
    const Index stride = walk.empty() ? 1 : walk[0].stride;
    return visit(Patch{0, start * stride, 1, 0, count, stride});
  }
  const plan::Dimension inner = walk.back();
  const plan::Dimension outer = walk[walk.size() - 2];
  for (Index done = 0; done < count;) {
    const Index position = start + done;
    const Index columns = std::min(inner.size - position % inner.size, count - done);
    const Index rows =
        columns < inner.size ? 1 : std::min((count - done) / columns, outer.size - position / columns % outer.size);
    visit(Patch{done, plan::offsetAt(walk, position), rows, outer.stride, columns, inner.stride});
    done += rows * columns;
  }
}

/// Calls visit(i, offset) for element start + i of the walk.
template <class Visit>
void forEachOffset(WalkRef walk, Index start, Index count, const Visit& visit) {
  forEachPatch(walk, start, count, [&](const Patch& patch) {
    for (Index row = 0; row < patch.rows; ++row) {
      const Index first = patch.done + row * patch.columns;
      const Index offset = patch.offset + row * patch.rowStride;
      for (Index column = 0; column < patch.columns; ++column)
        visit(first + column, offset + column * patch.columnStride);
    }
  });
}

inline void listOffsets(WalkRef walk, Index start, Index count, Index* offsets) {
  forEachOffset(walk, start, count, [&](Index i, Index offset) { offsets[i] = offset; });
}

}  // namespace gradlet::cpu
