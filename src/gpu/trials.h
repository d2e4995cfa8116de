// Sample products, which the host times in order to choose among the tilings.
#pragma once

#include "base/json.h"
#include "wgsl/translation.h"

namespace gradlet::gpu {

/// The `commands` that make their programs, and the `trials`: for few results and for many, each candidate's `tiling`
/// and `program`.
Json describeTrials(const wgsl::Capabilities& device);

}  // namespace gradlet::gpu
