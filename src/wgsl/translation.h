// A plan as WebGPU runs it: WGSL sources and a list of dispatches. No text from a model reaches a source.
#pragma once

#include <optional>

#include "base/function_ref.h"
#include "plan/plan.h"
#include "wgsl/tilings.h"

namespace gradlet::wgsl {

/// What a GPU allows and offers.
struct Capabilities {
  uint64_t bufferSize;
  size_t storageBuffers;  // for one dispatch
  int64_t workgroupsPerAxis;
  bool hasSubgroups = false;
  bool hasHalves = false;
};

/// What all translations for one session share.
struct Setting {
  Capabilities device;
  TilingChooser tilings;
  /// Products round their operands to float16.
  bool isMixed = false;
};

/// Stands for a buffer in a plan::Location: memory for what one step passes from one of its dispatches to the next.
constexpr int32_t kScratch = -1;

struct Place {
  int32_t buffer;
  uint64_t offset;
};

/// Where on the device a location of the plan is. Its buffer starts at a multiple of 16 bytes, and is padded to one.
using Placer = FunctionRef<Place(plan::Location location, bool isWritten)>;

/// Binding 0 is `parameters`, binding 1 the Status, and the rest are `buffers`.
struct Dispatch {
  size_t source;
  std::array<int64_t, 3> workgroups;
  std::vector<int32_t> buffers;
  std::vector<uint32_t> parameters;
  /// The bytes that binding 0 must have, which may be more than the parameters take.
  size_t parameterRoom;
  bool writesStatus;
  size_t step;  // the first, if it does several
};

/// A check, and the workgroups that make it.
struct PlacedCheck {
  plan::Check check;
  size_t dispatch;
  int64_t firstWorkgroup;
};

/// Zeros until a check fails. From then on every dispatch does nothing.
struct Status {
  uint32_t dispatchNumber;  // from 1
  std::array<uint32_t, 3> details;

  bool hasFailed() const { return dispatchNumber != 0; }
  /// Throws the plan::Violation that the CPU would.
  [[noreturn]] void report(std::span<const PlacedCheck> checks) const;
};

struct Translation {
  std::vector<std::string> sources;
  std::vector<Dispatch> dispatches;
  std::vector<PlacedCheck> checks;
  uint64_t scratchSize = 0;
};

/// Empty if a step touches more buffers than a dispatch may.
std::optional<Translation> translate(const plan::Plan& plan, Setting& setting, Placer placer);

}  // namespace gradlet::wgsl
