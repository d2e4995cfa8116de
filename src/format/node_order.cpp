#include "format/node_order.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.h"

namespace gradlet::onnx {
namespace {

constexpr size_t kGiven = SIZE_MAX;

using Producers = std::unordered_map<std::string_view, size_t>;
/// The names that an inner graph takes from outside. The main graph has none: it is null there.
using Captured = std::set<std::string>*;

Producers findProducers(const Graph& graph) {
  Producers producers;
  const auto define = [&](const std::string& name, size_t producer) {
    if (!name.empty() && !producers.emplace(name, producer).second) {
      fail(ErrorCode::InvalidGraph, "the value '", name, "' is defined twice");
    }
  };
  for (const ValueInfo& input : graph.inputs) define(input.name, kGiven);
  for (const Initializer& initializer : graph.initializers) define(initializer.name, kGiven);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& output : graph.nodes[i].outputs) define(output, i);
  }
  for (const ValueInfo& output : graph.outputs) {
    if (!producers.contains(output.name)) {
      fail(ErrorCode::InvalidGraph, "nothing computes the output '", output.name, "'");
    }
  }
  return producers;
}

/// For each node, the nodes that it reads from, the last first.
std::vector<std::vector<size_t>> findSources(const Graph& graph, Captured captured) {
  const Producers producers = findProducers(graph);
  std::vector<std::vector<size_t>> sources;
  for (const Node& node : graph.nodes) {
    std::vector<size_t>& own = sources.emplace_back();
    for (const std::string_view name : node.reads()) {
      if (const auto found = producers.find(name); found != producers.end()) {
        if (found->second != kGiven) own.push_back(found->second);
      } else if (captured != nullptr) {
        captured->emplace(name);
      } else {
        fail(ErrorCode::InvalidGraph, "the ", node.describe(), " reads '", name, "', which nothing defines");
      }
    }
    std::ranges::reverse(own);
  }
  return sources;
}

std::vector<size_t> executionOrder(const Graph& graph, Captured captured) {
  enum class State : uint8_t { Unseen, Open, Done };
  std::vector<std::vector<size_t>> sources = findSources(graph, captured);
  std::vector<State> states(graph.nodes.size(), State::Unseen);
  std::vector<size_t> order;
  // A stack of our own: a deep graph would overflow the real one.
  std::vector<size_t> path;
  for (size_t root = 0; root < graph.nodes.size(); ++root) {
    if (states[root] == State::Unseen) path.push_back(root);
    while (!path.empty()) {
      const size_t current = path.back();
      states[current] = State::Open;
      if (sources[current].empty()) {
        states[current] = State::Done;
        order.push_back(current);
        path.pop_back();
        continue;
      }
      const size_t source = sources[current].back();
      sources[current].pop_back();
      if (states[source] == State::Open) {
        fail(ErrorCode::InvalidGraph, "the graph has a cycle through '", graph.nodes[source].output(), "'");
      }
      if (states[source] == State::Unseen) path.push_back(source);
    }
  }
  return order;
}

void sortGraph(Graph& graph, Captured captured) {
  for (Node& node : graph.nodes) {
    std::set<std::string> inner;
    for (Attribute& attribute : node.attributes) {
      for (Graph& body : attribute.graphs) sortGraph(body, &inner);
    }
    node.captured.assign(inner.begin(), inner.end());
  }
  std::vector<Node> sorted;
  sorted.reserve(graph.nodes.size());
  for (const size_t index : executionOrder(graph, captured)) sorted.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(sorted);
}

}  // namespace

void sortNodes(Graph& graph) { sortGraph(graph, nullptr); }

Ancestry ancestryOf(const Graph& graph, std::span<const std::string> targets) {
  Ancestry ancestry;
  ancestry.values.insert(targets.begin(), targets.end());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    const auto isNeeded = [&](const std::string& name) { return ancestry.values.contains(name); };
    if (std::ranges::none_of(node.outputs, isNeeded)) continue;
    ancestry.nodes.push_back(&node);
    for (const std::string_view name : node.reads()) ancestry.values.insert(name);
  }
  std::ranges::reverse(ancestry.nodes);
  return ancestry;
}

void prune(Graph& graph, std::span<const std::string> targets) {
  const Ancestry needed = ancestryOf(graph, targets);
  std::vector<Node> nodes;
  nodes.reserve(needed.nodes.size());
  for (const Node* node : needed.nodes) nodes.push_back(*node);
  std::erase_if(graph.initializers, [&](const Initializer& given) { return !needed.values.contains(given.name); });
  std::erase_if(graph.inputs, [&](const ValueInfo& given) { return !needed.values.contains(given.name); });
  graph.nodes = std::move(nodes);
}

}  // namespace gradlet::onnx
