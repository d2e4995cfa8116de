// Ties the inputs of a graph under construction to the memory that they will read and write.
#pragma once

#include "ir/builder.h"
#include "runtime/runtime.h"
#include "store/parameter.h"

namespace gradlet {

/// A value that lowering looked at, such as a fed shape or a condition. The plan is right only while it stays the
/// same, so each run first computes it again.
struct Assumption {
  Executable executable;
  std::vector<size_t> sources;    // which of the bindings' slots it reads
  std::vector<std::byte*> slots;  // those, and then `found`
  Tensor assumed;
  Tensor found;
};

struct Bindings {
  std::vector<std::byte*> slots;  // feeds, then state, then outputs
  std::vector<Tensor> state;      // keeps the memory of those slots alive
  std::vector<Assumption> assumptions;
  /// The parameters that the plan has as constants. It is stale once one is no longer compact.
  std::vector<const Parameter*> compactParameters;
  /// The session is on a GPU, but some of the work is left to the host.
  bool readsFeedsOnHost = false;

  /// Plans for the same shapes assume something of the same values, up to the first on which they differ.
  /// `found` keeps those values from one plan to the next.
  bool assumptionsHold(Runtime& runtime, std::vector<const Tensor*>& found);
};

class Scope {
 public:
  /// `runtime` computes constants, and the values that lowerings demand, but for the first few if they are `found`.
  Scope(Runtime& runtime, std::span<const TensorView> feeds, std::span<const Tensor* const> found = {});

  ir::Builder& builder() { return builder_; }
  const ir::Values& feeds() const { return feeds_; }
  /// An input that reads `tensor` on every run. Assigning to it updates the tensor.
  ir::Value state(const Tensor& tensor);
  /// Its state, or a constant for as long as it is compact.
  ir::Value parameter(const Parameter& parameter);
  /// The tensor behind a value from `state`; empty for any other.
  Tensor tensorOf(ir::Value value) const;
  /// Takes the next slot, which the caller must point at memory for the result.
  void addOutput(ir::Value value);

  /// The memory limit is for steps on a batch, and not for such plans as the optimizer's.
  Executable compile();
  /// For a graph whose outputs the host must wait for. It computes them itself if it can.
  void preferHost() { prefersHost_ = true; }
  Runtime& runtime() const { return runtime_; }
  /// For a graph that will be measured and not run. Its feeds need no data: where lowering looks, they hold ones.
  void assumeOnes() { assumesOnes_ = true; }
  Bindings takeBindings() { return std::move(bindings_); }

 private:
  ir::Value addInput(const TensorView& tensor, const Tensor& state = {});
  /// Empty unless the host is to run it.
  std::optional<Executable> compileForHost(const ir::Graph& graph, std::span<const gpu::Slot> roles);
  Tensor evaluate(ir::Graph graph);

  Runtime& runtime_;
  std::span<const Tensor* const> found_;
  ir::Builder builder_;
  ir::Values feeds_;
  Bindings bindings_;
  std::vector<gpu::Slot> roles_;  // of its slots
  std::unordered_map<const void*, ir::Value> stateById_;
  bool assumesOnes_ = false;
  bool prefersHost_ = false;
};

}  // namespace gradlet
