#include "format/mismatch.h"

#include <algorithm>
#include <array>

#include "base/detailed_error.h"

namespace gradlet {
namespace {

constexpr std::array<std::string_view, 5> kNames{"base", "head", "lora", "optimizer", "checksum"};

}  // namespace

Mismatches Mismatches::parse(std::string_view names) {
  Mismatches allowed;
  while (!names.empty()) {
    const std::string_view name = names.substr(0, names.find(','));
    names.remove_prefix(std::min(name.size() + 1, names.size()));
    const size_t index = std::ranges::find(kNames, name) - kNames.begin();
    if (index == kNames.size() && name != "all") {
      failOnOption("allowMismatch",
                   "The option 'allowMismatch' takes 'base', 'head', 'lora', 'optimizer', 'checksum' or 'all', not '",
                   name, "'.");
    }
    allowed.bits_ |= name == "all" ? UINT8_MAX : 1 << index;
  }
  return allowed;
}

std::string adviceToAllow(Mismatch kind) {
  return text(" To go ahead all the same", kind == Mismatch::Optimizer ? " with only its weights" : "", ", name '",
              kNames[static_cast<size_t>(kind)], "' in the option 'allowMismatch'.");
}

}  // namespace gradlet
