// What the computations of one session share: the back end, the compiler's options and the profile.
#pragma once

#include "base/function_ref.h"
#include "base/log.h"
#include "compile/compile.h"
#include "cpu/executor.h"
#include "gpu/device.h"
#include "runtime/profile.h"

namespace gradlet {

struct SessionOptions {
  compile::Options compiler;
  Log log;
  bool isProfiling = false;
  /// A GPU's products round their operands to float16. The CPU would gain nothing, and stays with float32.
  bool isMixed = false;
  /// Pins symbolic sizes: a feed must then have that size there.
  std::map<std::string, int64_t, std::less<>> dimensionOverrides;
  /// Null for a session on the CPU. A device serves one session.
  std::shared_ptr<gpu::Device> device;

  std::vector<onnx::ValueInfo> withOverrides(std::vector<onnx::ValueInfo> inputs) const;
};

/// A plan, ready for the session's back end.
struct Executable {
  plan::Plan plan;
  std::shared_ptr<const gpu::Program> program;  // null for the CPU
};

class Runtime {
 public:
  explicit Runtime(const SessionOptions& options = {});

  const Log& log() const { return log_; }
  gpu::Device* device() const { return device_.get(); }
  bool roundsToHalves() const { return roundsToHalves_; }

  /// With `isLimited`, a plan that needs more than the memory limit is a MemoryShortage.
  Executable compile(const ir::Graph& graph, std::span<const gpu::Slot> slots, bool isLimited = false);
  /// Whether the host had better compute this than wait for a GPU to: it is light, and needs nothing that is there.
  bool suitsHost(const ir::Graph& graph, std::span<const gpu::Slot> slots) const;
  /// The size of the arena that `compile` would plan.
  uint64_t workingBytes(const ir::Graph& graph) const { return compile::compile(graph, compileOptions_).arenaSize; }
  /// Afterwards running it on the CPU allocates nothing. It throws a MemoryShortage if the arena cannot be had.
  void reserve(const Executable& executable);
  /// On a GPU this only submits it, and must be part of a `call`. Whatever needs the outputs goes in `then`.
  void run(const Executable& executable, std::span<std::byte* const> slots, std::string_view name,
           const onnx::Model* model);
  /// The same for a plan that writes no state, and whose outputs are there on return. It may throw gpu::Pending.
  void observe(const Executable& executable, std::span<std::byte* const> slots);

  /// Does `work`, which may run plans.
  void call(FunctionRef<void()> work);
  /// Whether a GPU has runs whose outcome is still open.
  bool isBusy() const { return device_ && device_->isBusy(); }
  /// Throws gpu::Pending while it has.
  void wait() const;

  /// Does `sequel` once the runs so far have succeeded, which on the CPU is now.
  template <class Sequel>
  void then(Sequel sequel) {
    if (isBusy()) return device_->follow(std::move(sequel));
    sequel();
  }

  /// Like `try { work(); } catch (...) { recover(); }`, and it also covers the runs of `work` that fail later.
  template <class Recovery>
  void guard(FunctionRef<void()> work, const Recovery& recover) {
    // On the CPU a step allocates nothing.
    attempt(work, recover, device_ ? std::make_shared<gpu::Handler>(gpu::Handler{recover, handler_}) : nullptr);
  }

  // The host's access to state that plans may write. On a GPU `fetch` may throw gpu::Pending.
  void fetch(std::span<const Tensor> tensors);
  /// The same for reading in pieces with Tensor::readBytes, which leaves the large ones where they are.
  void prepareToRead(std::vector<Tensor> tensors);
  /// After the host has written all of it.
  void noteChanged(const Tensor& tensor);
  /// Writes a piece. Those of a large tensor on a GPU must come in order, from its start to its end.
  void write(const Tensor& tensor, uint64_t offset, Bytes bytes);
  void copy(const Tensor& to, const Tensor& from);
  void setToZero(const Tensor& tensor);
  /// A device keeps state for as long as the session. This one goes with the last plan that uses it.
  void forget(const Tensor& tensor);

  /// Announces that plans will check `tensor` for numbers that are not finite, so that the CPU can prepare for that.
  void expectChecks(const Tensor& tensor) { executor_.finiteResults().watch(memoryOf(tensor)); }
  /// From now on the host may write to `tensor` without a word.
  void noteShared(const Tensor& tensor) { executor_.finiteResults().unwatch(tensor.data()); }

  /// What a plan's slot points at for a tensor of state. A GPU needs no host memory for it.
  std::byte* memoryOf(const Tensor& tensor) const { return device_ ? tensor.loadedData() : tensor.data(); }
  /// Whether `observe` computes on the host, and so needs all of its inputs there.
  bool observesOnHost() const { return !isInCall_; }

  /// Starts from an empty profile.
  void startProfiling() { profile_ = std::make_shared<Profile>(); }
  /// Stops profiling, and returns what Profile::toJson does.
  std::string endProfiling();

 private:
  void attempt(FunctionRef<void()> work, FunctionRef<void()> recover, std::shared_ptr<const gpu::Handler> handler);

  cpu::Executor executor_;
  std::shared_ptr<gpu::Device> device_;
  bool isInCall_ = false;
  bool roundsToHalves_;
  /// The innermost of the guards around the work under way.
  std::shared_ptr<const gpu::Handler> handler_;
  compile::Options compileOptions_;
  Log log_;
  std::shared_ptr<Profile> profile_;  // runs in flight share it
};

}  // namespace gradlet
