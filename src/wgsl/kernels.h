// The shaders for each kind of step.
#pragma once

#include "wgsl/target.h"

namespace gradlet::wgsl {

/// A large GPU has about this many threads in flight. Long sums are split until there are as many.
constexpr int64_t kBusyThreads = 65536;

void addKernel(Target& target, const plan::Map& step);
void addKernel(Target& target, const plan::Reduce& step);
void addKernel(Target& target, const plan::MatMul& step);
void addKernel(Target& target, const plan::Attention& step);
void addKernel(Target& target, const plan::Decode& step);
void addKernel(Target& target, const plan::Gather& step);
void addKernel(Target& target, const plan::Scatter& step);
void addKernel(Target& target, const plan::TopK& step);
void addKernel(Target& target, const plan::Winograd& step);
void addKernel(Target& target, const plan::MaxPool& step);
void addKernel(Target& target, const plan::MaxPoolGrad& step);
void addKernel(Target& target, const plan::Check& step);

/// Makes one dispatch of the first steps, if they work on the same rows, as those of a softmax or a normalisation do.
/// Returns how many it took.
size_t addRowSteps(Target& target, std::span<const plan::Step> steps);

/// Adds a dispatch that gives all its threads to each of `steps` in turn: reductions of rows, and maps over them.
/// Returns false, and adds nothing, if several steps together touch too many buffers.
bool addRowKernel(Target& target, std::span<const plan::Kernel* const> steps);

/// Rows of values, to be put in order. Of equal values the earlier comes first.
struct Ranking {
  DType type;
  plan::Location values;
  int64_t rows;
  int64_t size;
  bool descends;
};

/// Leaves each row's positions, in order, in scratch memory as uint32.
plan::Location addSort(Target& target, const Ranking& ranking);

}  // namespace gradlet::wgsl
