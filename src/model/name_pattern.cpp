#include "model/name_pattern.h"

#include <algorithm>

#include "base/detailed_error.h"
#include "base/suggestion.h"
#include "format/node_order.h"

namespace gradlet {

NamePatterns parsePatterns(const Option& list) {
  NamePatterns patterns;
  for (const Option& item : list.items()) {
    if (item.isText()) {
      patterns.push_back({item.text(), true, {item.text()}});
      continue;
    }
    if (!item["pattern"].isText()) item.reject("a name or a regular expression");
    NamePattern& pattern = patterns.emplace_back(NamePattern{item["pattern"].text(), false, {}});
    for (const Option& match : item["matches"].items()) pattern.matches.push_back(match.text());
  }
  return patterns;
}

std::vector<std::string> requireMatches(const NamePattern& pattern, std::span<const std::string> names,
                                        std::string_view option, std::string_view kind, std::string_view remedy) {
  const onnx::NameSet known(names.begin(), names.end());
  std::vector<std::string> matches = pattern.matches;
  std::erase_if(matches, [&](const std::string& name) { return !known.contains(name); });
  if (matches.empty()) {
    failOnOption(option, "'", pattern.source, "' in the option '", option, "' matches no ", kind, ".",
                 suggestNames(pattern.source, names), remedy);
  }
  return matches;
}

void requireValue(const onnx::Model& model, const std::string& name, std::string_view option) {
  std::vector<std::string> names = onnx::namesOf(model.inputs);
  for (const onnx::Node& node : model.nodes) names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  const std::vector<std::string> outputs = onnx::namesOf(model.outputs);
  if (std::ranges::count(outputs, name) > 0) return;
  requireMatches({name, true, {name}}, names, option, "value of the model",
                 text(" The model's outputs are ", quotedList(outputs), "."));
}

}  // namespace gradlet
