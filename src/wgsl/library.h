// The WGSL functions that shaders share.
#pragma once

#include <string>

namespace gradlet::wgsl {

/// Appends those that `source` needs.
std::string withLibrary(std::string source);

}  // namespace gradlet::wgsl
