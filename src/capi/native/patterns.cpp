// Matches the options' regular expressions, as JavaScript does for the WebAssembly builds.
#include <regex>

#include "base/detailed_error.h"
#include "capi/handles.h"
#include "training/loss_models.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

constexpr std::string_view kPatternKey = ".pattern";
constexpr size_t kLongestPattern = 4096;

struct Pattern {
  std::string matchesKey;
  std::regex expression;
};

std::regex compilePattern(const std::string& source, std::string_view option) {
  // Compiling recurses on each term.
  if (source.size() > kLongestPattern)
    failOnOption(option, "A pattern in the option '", option, "' is longer than ", kLongestPattern, " characters.");
  auto flags = std::regex::ECMAScript;
#ifdef __GLIBCXX__
  // The default matcher recurses on each character, and names come from files.
  flags |= std::regex_constants::__polynomial;
#endif
  std::string_view body = source;
  const size_t lastSlash = body.rfind('/');
  if (body.starts_with('/') && lastSlash > 0 && (body.ends_with('/') || body.ends_with("/i"))) {
    if (body.ends_with('i')) flags |= std::regex::icase;
    body = body.substr(1, lastSlash - 1);
  }
  try {
    return {body.begin(), body.end(), flags};
  } catch (const std::regex_error& error) {
    failOnOption(option, "'", source, "' in the option '", option, "' is not a regular expression: ", error.what());
  }
}

std::vector<Pattern> findPatterns(const OptionTree& tree) {
  std::vector<Pattern> patterns;
  for (const auto& [key, value] : tree) {
    if (!key.ends_with(kPatternKey)) continue;
    const std::string item = key.substr(0, key.size() - kPatternKey.size());
    const std::string list = item.substr(0, item.find_last_not_of(".0123456789") + 1);
    patterns.push_back({item + ".matches.", compilePattern(Option(tree, key).text(), list)});
  }
  return patterns;
}

void storeMatches(OptionTree& tree, std::span<const Pattern> patterns, std::span<const std::string> names) {
  for (const auto& [matchesKey, expression] : patterns) {
    int64_t count = 0;
    for (const std::string& name : names) {
      if (std::regex_search(name, expression)) tree[text(matchesKey, count++)] = name;
    }
    tree[matchesKey + "length"] = static_cast<double>(count);
  }
}

}  // namespace

int GradletMatchPatterns(GradletModel* model, GradletOptions* options) {
  return guarded([&] {
    const onnx::Model& contents = checked(model).forTraining();
    OptionTree tree = checked(options).tree;
    const std::vector<Pattern> patterns = findPatterns(tree);
    if (patterns.empty()) return;
    std::vector<std::string> names = patternNamesOf(contents);
    storeMatches(tree, patterns, names);
    // Patterns may also mean the weights that a head, adapters or a loss add, which the first match decides.
    for (const std::string& name : addedTensorNames(contents, tree)) names.push_back(name);
    storeMatches(tree, patterns, names);
    options->tree = std::move(tree);
  });
}

char* GradletListOptions(GradletOptions* options) {
  return guardedPointer([&] {
    Json list = Json::object();
    for (const auto& [key, value] : checked(options).tree) {
      if (const double* number = std::get_if<double>(&value)) list.add(key, Json(*number));
      if (const std::string* string = std::get_if<std::string>(&value)) list.add(key, Json(*string));
    }
    return copyForCaller(list.text());
  });
}
