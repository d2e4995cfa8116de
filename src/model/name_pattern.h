// Names and regular expressions that options give, and the check that they match something.
#pragma once

#include "base/option_tree.h"
#include "format/model.h"

namespace gradlet {

/// An exact name, or a regular expression. The engine has no regex library, so the host lists its matches.
struct NamePattern {
  std::string source;
  bool isExact = true;
  std::vector<std::string> matches;
};

using NamePatterns = std::vector<NamePattern>;

constexpr std::string_view kSeeInspection = " inspectModel lists the names.";

NamePatterns parsePatterns(const Option& list);

/// Those of `names` that `pattern` matches. Fails with any likely names if there are none; `option`,
/// `kind` (such as "initializer") and `remedy` word that error.
std::vector<std::string> requireMatches(const NamePattern& pattern, std::span<const std::string> names,
                                        std::string_view option, std::string_view kind,
                                        std::string_view remedy = kSeeInspection);
/// The same for the exact name of a value of the model.
void requireValue(const onnx::Model& model, const std::string& name, std::string_view option);

}  // namespace gradlet
