// Reads NumPy's .npy format, versions 1 to 3.
#pragma once

#include <cstdint>
#include <functional>

#include "array.h"

namespace gradlet::cli {

constexpr std::string_view kNpySignature = "\x93NUMPY";

/// `fill` supplies the file's next bytes, and is never asked for more than `fileSize` in all. An error's message is
/// a clause about the array, such as "it holds text".
Array readNpy(uint64_t fileSize, const std::function<void(std::span<std::byte>)>& fill);

}  // namespace gradlet::cli
