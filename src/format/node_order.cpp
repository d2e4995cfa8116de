#include "format/node_order.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"

namespace gradlet::onnx {
namespace {

constexpr size_t kGiven = SIZE_MAX;

using Producers = std::unordered_map<std::string_view, size_t>;

Producers findProducers(const Model& model) {
  Producers producers;
  const auto define = [&](const std::string& name, size_t producer) {
    if (!name.empty() && !producers.emplace(name, producer).second) {
      fail(ErrorCode::InvalidGraph, "the value '", name, "' is defined twice");
    }
  };
  for (const ValueInfo& input : model.inputs) define(input.name, kGiven);
  for (const Initializer& initializer : model.initializers) define(initializer.name, kGiven);
  for (size_t i = 0; i < model.nodes.size(); ++i) {
    for (const std::string& output : model.nodes[i].outputs) define(output, i);
  }
  for (const ValueInfo& output : model.outputs) {
    if (!producers.contains(output.name)) {
      fail(ErrorCode::InvalidGraph, "nothing computes the output '", output.name, "'");
    }
  }
  return producers;
}

std::vector<size_t> executionOrder(const Model& model) {
  enum class State : uint8_t { Unseen, Open, Done };
  const Producers producers = findProducers(model);
  std::vector<State> states(model.nodes.size(), State::Unseen);
  std::vector<size_t> nextInput(model.nodes.size());
  std::vector<size_t> order;
  // A stack of our own: a deep graph would overflow the real one.
  std::vector<size_t> path;
  for (size_t root = 0; root < model.nodes.size(); ++root) {
    if (states[root] == State::Unseen) path.push_back(root);
    while (!path.empty()) {
      const size_t current = path.back();
      const Node& node = model.nodes[current];
      states[current] = State::Open;
      if (nextInput[current] == node.inputs.size()) {
        states[current] = State::Done;
        order.push_back(current);
        path.pop_back();
        continue;
      }
      const std::string& input = node.inputs[nextInput[current]++];
      if (input.empty()) continue;
      const auto found = producers.find(input);
      if (found == producers.end()) {
        fail(ErrorCode::InvalidGraph, "the ", node.describe(), " reads '", input, "', which nothing defines");
      }
      if (found->second == kGiven || states[found->second] == State::Done) continue;
      if (states[found->second] == State::Open) {
        fail(ErrorCode::InvalidGraph, "the graph has a cycle through '", input, "'");
      }
      path.push_back(found->second);
    }
  }
  return order;
}

}  // namespace

void sortNodes(Model& model) {
  std::vector<Node> sorted;
  sorted.reserve(model.nodes.size());
  for (const size_t index : executionOrder(model)) sorted.push_back(std::move(model.nodes[index]));
  model.nodes = std::move(sorted);
}

Ancestry ancestryOf(const Model& model, std::span<const std::string> targets) {
  Ancestry ancestry;
  ancestry.values.insert(targets.begin(), targets.end());
  for (size_t i = model.nodes.size(); i-- > 0;) {
    const Node& node = model.nodes[i];
    const auto isNeeded = [&](const std::string& name) { return ancestry.values.contains(name); };
    if (std::ranges::none_of(node.outputs, isNeeded)) continue;
    ancestry.nodes.push_back(&node);
    for (const std::string& input : node.inputs) {
      if (!input.empty()) ancestry.values.insert(input);
    }
  }
  std::ranges::reverse(ancestry.nodes);
  return ancestry;
}

}  // namespace gradlet::onnx
