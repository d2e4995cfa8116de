#include "cpu/kernels.h"
#include "cpu/thread_pool.h"
#include "cpu/walk.h"

namespace gradlet::cpu {

void runKernel(const plan::Winograd& step, const Context& context) {
  const Index tiles = plan::lengthOf(step.tiles);
  parallelRanges(tiles, 1, int64_t{tiles} * step.channels * 8, [&](Index begin, Index end, Workspace& workspace) {
    Index* corners = workspace.left.lines.data();
    for (Index first = begin; first < end; first += kBlockRows) {
      const Index count = std::min(kBlockRows, end - first);
      listOffsets(step.tiles, first, count, corners);
      context.routines.winograd(step.step, {.image = context.at<float>(step.image),
                                            .corners = corners,
                                            .tileCount = count,
                                            .imageRowStride = step.imageRowStride,
                                            .planes = context.at<float>(step.planes) + first * step.channels,
                                            .planeStride = tiles * step.channels,
                                            .channels = step.channels});
    }
  });
}

}  // namespace gradlet::cpu
