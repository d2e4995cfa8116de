#pragma once

#include <cstdint>

namespace gradlet {

/// Whose choices stand where the options leave one open: which tensors train, and where a head goes.
/// A checkpoint of release 0.1.0 resumes under that release's, since those are what it was trained with.
enum class Defaults : uint8_t { Current, FirstRelease };

}  // namespace gradlet
