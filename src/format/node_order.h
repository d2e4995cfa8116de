// How the nodes of a model depend on one another.
#pragma once

#include <unordered_set>

#include "format/model.h"

namespace gradlet::onnx {

using NameSet = std::unordered_set<std::string_view>;

/// Puts every node after those that it reads from, and otherwise keeps their order.
/// Fails on a cycle, on a name that nothing defines and on a name defined twice.
void sortNodes(Graph& graph);

struct Ancestry {
  std::vector<const Node*> nodes;  // in execution order
  NameSet values;                  // the targets, and every value that those nodes read
};

/// What it takes to compute `targets`. The result borrows from both arguments.
Ancestry ancestryOf(const Graph& graph, std::span<const std::string> targets);

/// Drops the nodes, initializers and inputs that computing `targets` does not need.
void prune(Graph& graph, std::span<const std::string> targets);

}  // namespace gradlet::onnx
