#include "surgery/torch_weights.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/text.h"
#include "format/flatten.h"
#include "format/node_order.h"
#include "surgery/own_weights.h"

namespace gradlet::surgery {
namespace {

using Strings = std::vector<std::string>;

/// The signature has lines such as "p_fc_weight: PARAMETER target='fc.weight'".
std::unordered_map<std::string, std::string> parametersByPlaceholder(std::string_view signature) {
  constexpr std::string_view kMark = ": PARAMETER target='";
  std::unordered_map<std::string, std::string> parameters;
  for (size_t mark = signature.find(kMark); mark < signature.size(); mark = signature.find(kMark, mark + 1)) {
    const size_t line = signature.rfind('\n', mark) + 1;
    const std::string_view rest = signature.substr(mark + kMark.size());
    parameters[std::string(signature.substr(line, mark - line))] = rest.substr(0, rest.find('\''));
  }
  return parameters;
}

Strings parametersOf(const onnx::Node& node, const std::unordered_map<std::string, std::string>& byPlaceholder) {
  Strings parameters;
  for (const std::string& placeholder : node.tracedWith) {
    if (byPlaceholder.contains(placeholder)) parameters.push_back(byPlaceholder.at(placeholder));
  }
  return parameters;
}

std::string_view attributeIn(std::string_view path) { return path.substr(path.rfind('.') + 1); }

/// The parameter that a node was traced with where it now reads `stored`. Empty if that is `stored` itself, or unknown.
std::string tracedAs(const std::string& stored, Strings traced, const TensorsByName& tensors) {
  if (std::ranges::count(traced, stored) > 0) return "";
  std::erase_if(traced, [&](const std::string& name) { return tensors.contains(name); });
  if (traced.empty()) return "";
  const auto namesake = std::ranges::find(traced, attributeIn(stored), attributeIn);
  if (namesake != traced.end()) return *namesake;
  // What the exporter worked out, such as a transposed weight, must not pass for the parameter itself.
  return traced.size() == 1 && !stored.starts_with("val_") ? traced[0] : text(stored, ".", traced[0]);
}

/// A module's second call has the scope "/norm_1", where its first has "/norm".
std::string firstCallOf(std::string_view scope) {
  const size_t end = scope.find_last_not_of("0123456789");
  return std::string(end < scope.size() && scope[end] == '_' ? scope.substr(0, end) : scope);
}

}  // namespace

bool rejoinSharedParameters(onnx::Model& model) {
  std::unordered_map<std::string, std::string> storedAs;
  for (const onnx::Initializer& each : model.initializers)
    storedAs[each.name] = each.partedFrom.empty() ? each.name : each.partedFrom;
  // By the stored tensor, its place in a node and that node's parameters: the tensor that the first such node reads.
  std::unordered_map<std::string, std::string> shared;
  std::unordered_set<std::string> unread;
  const std::vector<onnx::Node*> nodes = allNodesOf(model);
  for (onnx::Node* node : nodes) {
    for (size_t i = 0; i < node->inputs.size() && !node->tracedWith.empty(); ++i) {
      std::string& input = node->inputs[i];
      if (!storedAs.contains(input)) continue;
      std::string key = text(storedAs[input], " ", node->opType, i);
      for (const std::string& placeholder : node->tracedWith) key += " " + placeholder;
      const std::string& first = shared.emplace(key, input).first->second;
      if (first != input) unread.insert(std::exchange(input, first));
    }
  }
  const bool hasRejoined = !unread.empty();
  for (const onnx::Node* node : nodes) {
    for (const std::string& input : node->inputs) unread.erase(input);
  }
  std::erase_if(model.initializers, [&](const onnx::Initializer& each) { return unread.contains(each.name); });
  return hasRejoined;
}

void separateTracedParameters(onnx::Model& model) {
  const auto byPlaceholder = parametersByPlaceholder(model.torchSignature);
  const auto tensors = floatInitializersOf(model);
  // For each stored tensor, the places that read it, by the parameter that they mean.
  std::map<std::string, std::map<std::string, std::vector<std::string*>>> readers;
  for (onnx::Node* node : allNodesOf(model)) {
    const Strings traced = parametersOf(*node, byPlaceholder);
    for (std::string& input : node->inputs) {
      if (tensors.contains(input) && (!input.starts_with("val_") || node->is("MatMul")))
        readers[input][tracedAs(input, traced, tensors)].push_back(&input);
    }
  }
  onnx::NameSource names(model);
  for (auto& [stored, byParameter] : readers) {
    // The empty name sorts first, so the stored tensor stays with its own readers.
    byParameter.erase(byParameter.begin());
    for (const auto& [parameter, places] : byParameter) {
      model.initializers.push_back({names.take(parameter), tensors.at(stored).clone()});
      for (std::string* place : places) *place = model.initializers.back().name;
    }
  }
}

void separateReshapedParameters(onnx::Model& model) {
  const auto tensors = floatInitializersOf(model);
  std::unordered_map<std::string, std::string> sourceOf;
  std::erase_if(model.nodes, [&](const onnx::Node& node) {
    const auto found = tensors.find(node.input(0));
    const bool isMerged = node.is("Identity") && node.name.starts_with("Identity_") && found != tensors.end() &&
                          (node.output().starts_with("onnx::Mul_") || node.output().starts_with("onnx::Add_")) &&
                          isUniform(found->second);
    if (isMerged) sourceOf[found->first] = sourceOf[node.output()] = found->first;
    return isMerged;
  });
  // The n-th tensor of one call of a module is the n-th of its other calls.
  std::map<std::pair<std::string, std::string>, Strings> byCall;
  std::map<std::pair<std::string, std::string>, Strings> byModule;
  std::unordered_map<std::string, std::string> ownNames;
  for (onnx::Node* node : allNodesOf(model)) {
    const std::string scope = node->name.substr(0, node->name.rfind('/'));
    for (std::string& input : node->inputs) {
      if (!sourceOf.contains(input)) continue;
      const std::string& source = sourceOf[input];
      std::string& own = ownNames[input];
      if (own.empty()) {
        const bool isLaterCall = byCall.contains({source, firstCallOf(scope)});
        Strings& ofCall = byCall[{source, scope}];
        Strings& ofModule = byModule[{source, isLaterCall ? firstCallOf(scope) : scope}];
        if (ofModule.size() == ofCall.size()) ofModule.push_back(input);
        own = ofCall.emplace_back(ofModule[ofCall.size()]);
        if (own == input && own != source) model.initializers.push_back({own, tensors.at(source).clone()});
      }
      input = own;
    }
  }
}

}  // namespace gradlet::surgery
