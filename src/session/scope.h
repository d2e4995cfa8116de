// Ties the inputs of a graph under construction to the memory that they will read and write.
#pragma once

#include "cpu/executor.h"
#include "ir/builder.h"

namespace gradlet {

/// A value that lowering looked at, such as a fed shape or a condition. The plan is right only while it stays the
/// same, so each run first computes it again.
struct Assumption {
  plan::Plan plan;
  std::vector<size_t> sources;    // which of the bindings' slots it reads
  std::vector<std::byte*> slots;  // those, and then `found`
  Tensor assumed;
  Tensor found;
};

struct Bindings {
  std::vector<std::byte*> slots;  // feeds, then state, then outputs
  std::vector<Tensor> state;      // keeps the memory of those slots alive
  std::vector<Assumption> assumptions;

  /// Plans for the same shapes assume something of the same values, up to the first on which they differ.
  /// `found` keeps those values from one plan to the next.
  bool assumptionsHold(cpu::Executor& executor, std::vector<const Tensor*>& found);
};

class Scope {
 public:
  /// `executor` computes constants, and the values that lowerings demand.
  Scope(cpu::Executor& executor, std::span<const TensorView> feeds);

  ir::Builder& builder() { return builder_; }
  const ir::Values& feeds() const { return feeds_; }
  /// An input that reads `tensor` on every run. Assigning to it updates the tensor.
  ir::Value state(const Tensor& tensor);
  /// The tensor behind a value from `state`; empty for any other.
  Tensor tensorOf(ir::Value value) const;
  /// Takes the next slot, which the caller must point at memory for the result.
  void addOutput(ir::Value value);

  Bindings takeBindings() { return std::move(bindings_); }

 private:
  ir::Value addInput(const TensorView& tensor);
  Tensor evaluate(ir::Graph graph);

  cpu::Executor& executor_;
  ir::Builder builder_;
  ir::Values feeds_;
  Bindings bindings_;
  std::unordered_map<const std::byte*, ir::Value> stateByAddress_;
};

}  // namespace gradlet
