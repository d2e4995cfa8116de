#include "format/flatten.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/limits.h"

namespace gradlet::onnx {
namespace {

/// What the names and the attribute references of one graph or function body mean.
struct Frame {
  const Frame* outer = nullptr;
  const Node* call = nullptr;
  const Function* function = nullptr;
  std::string prefix;
  int depth = 0;
  std::unordered_map<std::string, std::string> names;

  std::string resolve(const std::string& name) const {
    if (const auto found = names.find(name); found != names.end()) return found->second;
    if (outer != nullptr) return outer->resolve(name);
    if (function == nullptr || name.empty()) return name;
    fail(ErrorCode::InvalidGraph, "the function '", function->signature.opType, "' reads '", name,
         "', which nothing defines");
  }
};

std::string keyOf(const Node& node) { return text(node.qualifiedType(), ":", node.overload); }

/// Old exporters list the weights among the inputs too.
void dropInitializedInputs(Graph& graph) {
  std::unordered_set<std::string_view> initialized;
  for (const Initializer& initializer : graph.initializers) initialized.insert(initializer.name);
  std::erase_if(graph.inputs, [&](const ValueInfo& input) { return initialized.contains(input.name); });
}

class Flattener {
 public:
  Flattener(Model& model, std::span<const Function> functions) : model_(model) {
    for (const Function& function : functions) functions_[keyOf(function.signature)] = &function;
  }

  void run() {
    dropInitializedInputs(model_);
    for (const ValueInfo& input : model_.inputs) names_.take(input.name);
    for (const Initializer& initializer : model_.initializers) names_.take(initializer.name);
    for (const Node& node : model_.nodes) {
      for (const std::string& output : node.outputs) names_.take(output);
    }
    for (Node& node : std::exchange(model_.nodes, {})) addNode(std::move(node), Frame(), model_.nodes);
  }

 private:
  void define(const std::string& name, Frame& frame) {
    if (!name.empty() && !frame.names.contains(name)) frame.names[name] = names_.take(frame.prefix + name);
  }

  void addBody(std::vector<Node> body, Frame& frame, std::vector<Node>& target) {
    if (frame.depth > kDeepestNesting) {
      fail(ErrorCode::InvalidGraph, "its graphs and functions nest more than ", kDeepestNesting, " deep");
    }
    for (const Node& node : body) {
      for (const std::string& output : node.outputs) define(output, frame);
    }
    for (Node& node : body) addNode(std::move(node), frame, target);
  }

  void addNode(Node node, const Frame& frame, std::vector<Node>& target) {
    // Functions that call each other twice would otherwise make billions from a small file.
    if (++nodeCount_ > limits().nodes)
      fail(ErrorCode::InvalidGraph, "its graphs and functions expand to more than ", limits().nodes, " nodes");
    if (!node.name.empty()) node.name = frame.prefix + node.name;
    for (std::string& input : node.inputs) input = frame.resolve(input);
    for (std::string& output : node.outputs) output = frame.resolve(output);
    for (Attribute& attribute : std::exchange(node.attributes, {})) {
      for (Graph& graph : attribute.graphs) flattenInner(graph, frame);
      const Attribute* meant = attribute.reference.empty() ? &attribute : findReferred(attribute.reference, frame);
      if (meant == nullptr) continue;
      if (meant == &attribute) {
        node.attributes.push_back(std::move(attribute));
      } else {
        node.attributes.emplace_back(*meant).name = attribute.name;
      }
    }
    const auto found = functions_.empty() ? functions_.end() : functions_.find(keyOf(node));
    if (found == functions_.end()) return target.push_back(std::move(node));
    addCall(node, *found->second, frame.depth + 1, target);
  }

  static const Attribute* findReferred(const std::string& name, const Frame& frame) {
    if (frame.call == nullptr) return nullptr;
    const Attribute* given = frame.call->findAttribute(name);
    return given != nullptr ? given : frame.function->signature.findAttribute(name);
  }

  void flattenInner(Graph& graph, const Frame& outer) {
    Frame frame{&outer, outer.call, outer.function, outer.prefix, outer.depth + 1};
    dropInitializedInputs(graph);
    for (ValueInfo& input : graph.inputs) {
      define(input.name, frame);
      input.name = frame.resolve(input.name);
    }
    for (const Initializer& initializer : std::exchange(graph.initializers, {})) {
      define(initializer.name, frame);
      model_.initializers.push_back({frame.resolve(initializer.name), initializer.value});
    }
    addBody(std::exchange(graph.nodes, {}), frame, graph.nodes);
    // An inner graph must compute its outputs itself.
    std::unordered_set<std::string> computed;
    for (const Node& node : graph.nodes) computed.insert(node.outputs.begin(), node.outputs.end());
    for (ValueInfo& output : graph.outputs) {
      const std::string source = frame.resolve(output.name);
      output.name = computed.contains(source) ? source : names_.take(source);
      if (output.name != source)
        graph.nodes.push_back({.opType = "Identity", .inputs = {source}, .outputs = {output.name}});
    }
    graph.hints.clear();
  }

  void addCall(const Node& call, const Function& function, int depth, std::vector<Node>& target) {
    for (const OpsetImport& opset : function.opsets) {
      if (model_.opsetVersion(opset.domain) == 0) model_.opsets.push_back(opset);
    }
    const Node& signature = function.signature;
    Frame frame{nullptr, &call, &function, text(call.label(), "/"), depth};
    for (size_t i = 0; i < signature.inputs.size(); ++i) frame.names[signature.inputs[i]] = call.input(i);
    for (size_t i = 0; i < signature.outputs.size(); ++i) {
      if (call.output(i).empty()) continue;
      const auto [entry, isNew] = frame.names.emplace(signature.outputs[i], call.output(i));
      if (!isNew) target.push_back({.opType = "Identity", .inputs = {entry->second}, .outputs = {call.output(i)}});
    }
    addBody(function.nodes, frame, target);
  }

  Model& model_;
  std::unordered_map<std::string, const Function*> functions_;
  NameSource names_;
  int64_t nodeCount_ = 0;
};

}  // namespace

void flatten(Model& model, std::span<const Function> functions) { Flattener(model, functions).run(); }

NameSource::NameSource(const Graph& graph) {
  for (const ValueInfo& input : graph.inputs) taken_.insert(input.name);
  for (const Initializer& initializer : graph.initializers) taken_.insert(initializer.name);
  for (const Node* node : allNodesOf(graph)) {
    taken_.insert(node->inputs.begin(), node->inputs.end());
    taken_.insert(node->outputs.begin(), node->outputs.end());
  }
}

std::string NameSource::take(const std::string& wanted) {
  std::string name = wanted;
  while (!taken_.insert(name).second) name = text(wanted, "_", ++clashes_);
  return name;
}

}  // namespace gradlet::onnx
