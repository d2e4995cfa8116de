#pragma once

#include "base/text.h"

namespace gradlet {

/// A sentence, with a space before it, to end an error about an unknown `name`: the likely ones among `candidates`, or
/// all of them if they are few. Otherwise it is empty.
std::string suggestNames(std::string_view name, std::span<const std::string> candidates);

}  // namespace gradlet
