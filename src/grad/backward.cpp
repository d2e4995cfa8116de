#include "grad/backward.h"

#include "grad/rules.h"
#include "ir/ops.h"

namespace gradlet::grad {
namespace {

using ir::Node;
using ir::NodeId;
using ir::Op;
using ir::Value;

/// A composite's first input is its decomposition, which its rule replaces.
size_t firstDifferentiableInput(const Node& node) {
  if (node.op == Op::StopGradient) return node.inputs.size();
  return node.op == Op::Composite ? 1 : 0;
}

std::vector<bool> findVaryingNodes(const ir::Graph& graph, const ir::Values& variables) {
  std::vector<bool> varies(graph.nodes.size());
  for (const Value variable : variables) varies[variable.id()] = true;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    for (size_t i = firstDifferentiableInput(node); i < node.inputs.size(); ++i) {
      if (isFloat(node.type) && varies[node.inputs[i]]) varies[id] = true;
    }
  }
  return varies;
}

}  // namespace

ir::Values gradients(Value loss, const ir::Values& variables) {
  ir::Builder& builder = loss.builder();
  const std::vector<bool> varies = findVaryingNodes(builder.graph(), variables);
  ir::Values adjoints(varies.size());
  adjoints[loss.id()] = filled(builder, loss.type(), loss.shape(), 1);

  for (NodeId id = loss.id(); id >= 0; --id) {
    if (!adjoints[id]) continue;
    const Value output(&builder, id);
    const Node& node = output.node();
    builder.setOrigin(node.origin);
    // Weights tend to be the later inputs. Taking them first frees the activation that they need sooner.
    for (size_t i = node.inputs.size(); i-- > firstDifferentiableInput(node);) {
      if (!varies[node.inputs[i]]) continue;
      const Value contribution = inputGradient(output, adjoints[id], i);
      Value& sum = adjoints[node.inputs[i]];
      if (contribution) sum = sum ? sum + contribution : contribution;
    }
  }
  builder.setOrigin(-1);

  ir::Values results;
  for (const Value variable : variables) results.push_back(adjoints[variable.id()]);
  return results;
}

}  // namespace gradlet::grad
