// A plan as WebGPU runs it: WGSL sources and a list of dispatches. No text from a model reaches a source.
#pragma once

#include <optional>

#include "base/function_ref.h"
#include "plan/plan.h"

namespace gradlet::wgsl {

/// An adapter's.
struct Limits {
  uint64_t bufferSize;
  size_t storageBuffers;  // for one dispatch
  int64_t workgroupsPerAxis;
};

/// Stands for a buffer in a plan::Location: memory for what one step passes from one of its dispatches to the next.
constexpr int32_t kScratch = -1;

struct Place {
  int32_t buffer;
  uint64_t offset;
};

/// Where on the device a location of the plan is. Its buffer starts at a multiple of 16 bytes.
using Placer = FunctionRef<Place(plan::Location location, bool isWritten)>;

/// Binding 0 is `parameters`, binding 1 the Status, and the rest are `buffers`.
struct Dispatch {
  size_t source;
  std::array<int64_t, 3> workgroups;
  std::vector<int32_t> buffers;
  std::vector<uint32_t> parameters;
  bool writesStatus;
  size_t step;  // the first, if it does several
};

/// Zeros until a check fails. From then on every dispatch does nothing.
struct Status {
  uint32_t stepNumber;  // from 1
  std::array<uint32_t, 3> details;

  plan::Index position(const plan::Check& check) const;
  Scalar value(const plan::Check& check) const;
};

struct Translation {
  std::vector<std::string> sources;
  std::vector<Dispatch> dispatches;
  uint64_t scratchSize = 0;
};

/// Empty if a step touches more buffers than a dispatch may.
std::optional<Translation> translate(const plan::Plan& plan, const Limits& limits, Placer placer);

}  // namespace gradlet::wgsl
