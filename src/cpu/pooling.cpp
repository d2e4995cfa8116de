// Max pooling and its gradient.
#include <cstring>

#include "cpu/kernels.h"
#include "cpu/thread_pool.h"
#include "cpu/walk.h"

namespace gradlet::cpu {
namespace {

/// Calls visit(block, offset of the image, offset of the block's output, is first of its image).
/// Windows may overlap, so one thread has all of an image, and visits its blocks in order.
template <class Visit>
void forEachBlock(const plan::MaxPool& step, const Context& context, const Visit& visit) {
  const Index positions = plan::lengthOf(step.positions);
  const Index taps = std::ssize(step.tapOffsets);
  const int64_t cost = int64_t{step.images} * positions * taps * step.channels / 2;
  parallelRanges(step.images, 1, cost, [&](Index begin, Index end, Workspace& workspace) {
    Index* offsets = workspace.left.lines.data();
    for (Index image = begin; image < end; ++image) {
      for (Index first = 0; first < positions; first += kBlockRows) {
        const Index count = std::min(kBlockRows, positions - first);
        listOffsets(step.positions, first, count, offsets);
        visit(PoolBlock{context.at<const float>(step.input) + image * step.imageSize, offsets, count,
                        step.tapOffsets.data(), taps, step.channels},
              image * step.imageSize, (image * positions + first) * step.channels, first == 0);
      }
    }
  });
}

}  // namespace

void runKernel(const plan::MaxPool& step, const Context& context) {
  forEachBlock(step, context, [&](const PoolBlock& block, Index /*image*/, Index output, bool /*isFirst*/) {
    context.routines.maxPool(block, context.at<float>(step.output) + output);
  });
}

void runKernel(const plan::MaxPoolGrad& step, const Context& context) {
  forEachBlock(step.forward, context, [&](const PoolBlock& block, Index image, Index output, bool isFirst) {
    float* inputGradient = context.at<float>(step.inputGradient) + image;
    if (isFirst) std::memset(inputGradient, 0, step.forward.imageSize * sizeof(float));
    context.routines.maxPoolGrad(block, context.at<const float>(step.forward.output) + output,
                                 context.at<const float>(step.outputGradient) + output, inputGradient);
  });
}

}  // namespace gradlet::cpu
