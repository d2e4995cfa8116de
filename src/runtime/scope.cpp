#include "runtime/scope.h"

#include <algorithm>
#include <utility>

#include "compile/compile.h"

namespace gradlet {

bool Bindings::assumptionsHold(Runtime& runtime, std::vector<const Tensor*>& found) {
  if (!std::ranges::all_of(compactParameters, &Parameter::isCompact)) return false;
  if (readsFeedsOnHost && !runtime.device()->areFeedsOnHost()) return false;
  for (size_t index = 0; Assumption& assumption : assumptions) {
    if (index == found.size()) {
      for (size_t i = 0; i < assumption.sources.size(); ++i) assumption.slots[i] = slots[assumption.sources[i]];
      runtime.observe(assumption.executable, assumption.slots);
      found.push_back(&assumption.found);
    }
    const Tensor& assumed = assumption.assumed;
    if (!std::equal(assumed.data(), assumed.data() + assumed.byteSize(), found[index++]->data())) return false;
  }
  return true;
}

Scope::Scope(Runtime& runtime, std::span<const TensorView> feeds, std::span<const Tensor* const> found)
    : runtime_(runtime), found_(found), builder_([this](ir::Graph graph) { return evaluate(std::move(graph)); }) {
  if (runtime.device() != nullptr) builder_.aimAtGpu();
  for (const TensorView& feed : feeds) feeds_.push_back(addInput(feed));
}

ir::Value Scope::addInput(const TensorView& tensor, const Tensor& state) {
  roles_.push_back({tensor.type, tensor.byteSize(), state});
  bindings_.slots.push_back(static_cast<std::byte*>(tensor.data));
  return builder_.input(tensor.type, Shape(tensor.shape.begin(), tensor.shape.end()));
}

ir::Value Scope::state(const Tensor& tensor) {
  // The compiler takes different inputs for different memory.
  ir::Value& value = stateById_[tensor.id()];
  if (!value) {
    value = addInput({tensor.type(), tensor.shape(), runtime_.memoryOf(tensor)}, tensor);
    bindings_.state.push_back(tensor);
  }
  return value;
}

ir::Value Scope::parameter(const Parameter& parameter) {
  if (!parameter.isCompact) return state(parameter.value);
  bindings_.compactParameters.push_back(&parameter);
  return builder_.constant(parameter.value);
}

Tensor Scope::tensorOf(ir::Value value) const {
  if (value.op() != ir::Op::Input) return {};
  const int64_t index = value.node().slot - std::ssize(feeds_);
  return index >= 0 && index < std::ssize(bindings_.state) ? bindings_.state[index] : Tensor();
}

void Scope::addOutput(ir::Value value) {
  builder_.assign(addInput({value.type(), value.shape()}), value);
  roles_.back().isOutput = true;
}

std::optional<Executable> Scope::compileForHost(const ir::Graph& graph, std::span<const gpu::Slot> roles) {
  if (!runtime_.suitsHost(graph, roles)) return std::nullopt;
  bindings_.readsFeedsOnHost = true;
  return Executable{compile::compile(graph)};
}

Executable Scope::compile() {
  const ir::Graph& graph = builder_.graph();
  if (std::optional<Executable> onHost = prefersHost_ ? compileForHost(graph, roles_) : std::nullopt)
    return std::move(*onHost);
  for (const ir::Assignment& assignment : graph.assignments)
    roles_[graph.nodes[assignment.target].slot].isWritten = true;
  return runtime_.compile(graph, roles_, !feeds_.empty());
}

Tensor Scope::evaluate(ir::Graph graph) {
  // Only the slots in use are passed on, so that a fold costs the same in a graph of any size.
  Assumption assumption;
  std::vector<std::byte*>& slots = assumption.slots;
  std::vector<gpu::Slot> roles;
  std::vector<Tensor> ones;
  for (ir::Node& node : graph.nodes) {
    if (node.op != ir::Op::Input) continue;
    assumption.sources.push_back(static_cast<size_t>(std::exchange(node.slot, static_cast<int32_t>(slots.size()))));
    const Tensor& state = roles.emplace_back(roles_[assumption.sources.back()]).state;
    const bool isOnHost = assumesOnes_ || runtime_.observesOnHost();
    slots.push_back(state && isOnHost ? state.data() : bindings_.slots[assumption.sources.back()]);
    if (state || !assumesOnes_) continue;
    const Tensor& feed = ones.emplace_back(Tensor::unfilled(node.type, node.shape));
    for (int64_t i = 0; i < feed.size(); ++i) feed.setNumber(i, 1);
    slots.back() = feed.data();
  }
  const auto last = static_cast<ir::NodeId>(graph.nodes.size() - 1);
  Tensor result(graph.nodes[last].type, graph.nodes[last].shape);
  if (result.size() == 0) return result;
  graph.nodes.push_back({.op = ir::Op::Input,
                         .type = result.type(),
                         .shape = result.shape(),
                         .slot = static_cast<int32_t>(slots.size())});
  graph.assignments.push_back({.target = last + 1, .value = last});
  slots.push_back(result.data());
  graph.slotCount = static_cast<int32_t>(slots.size());
  if (assumption.sources.empty() || assumesOnes_) {
    runtime_.observe({compile::compile(graph)}, slots);
    return result;
  }
  roles.push_back({result.type(), result.byteSize(), {}, true});
  std::optional<Executable> onHost = compileForHost(graph, roles);
  assumption.executable = onHost ? std::move(*onHost) : runtime_.compile(graph, roles);
  // A GPU's observations go by their order, so each value is computed once, whether or not a cached plan asked first.
  if (const size_t index = bindings_.assumptions.size(); index < found_.size()) {
    result.copyFrom(found_[index]->data());
  } else {
    runtime_.observe(assumption.executable, slots);
  }
  assumption.assumed = result;
  assumption.found = result.clone();
  slots.back() = assumption.found.data();
  bindings_.assumptions.push_back(std::move(assumption));
  return result;
}

}  // namespace gradlet
