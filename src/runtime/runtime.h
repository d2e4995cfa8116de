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

  /// With `isLimited`, a plan that needs more than the memory limit is a MemoryShortage.
  Executable compile(const ir::Graph& graph, std::span<const gpu::Slot> slots, bool isLimited = false);
  /// The size of the arena that `compile` would plan.
  uint64_t workingBytes(const ir::Graph& graph) const { return compile::compile(graph, compileOptions_).arenaSize; }
  /// Afterwards running it on the CPU allocates nothing. It throws a MemoryShortage if the arena cannot be had.
  void reserve(const Executable& executable);
  /// On a GPU, this must be part of a `call`.
  void run(const Executable& executable, std::span<std::byte* const> slots, std::string_view name,
           const onnx::Model* model);
  /// The same for a value that lowering looks at: it is there on return.
  void observe(const Executable& executable, std::span<std::byte* const> slots);

  /// Does `work`. If that must wait for a GPU, `rewind` takes back whatever it changed on the host, and gpu::Pending
  /// asks the host to try again.
  void call(FunctionRef<void()> work, FunctionRef<void()> rewind);

  /// The same in every attempt of one call. Empty on the CPU, where a call has only one.
  std::optional<int64_t> callNumber() const { return device_ ? std::optional(finishedCalls_) : std::nullopt; }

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
  void startProfiling() { profile_.emplace(); }
  /// Stops profiling, and returns what Profile::toJson does.
  std::string endProfiling();

 private:
  cpu::Executor executor_;
  std::shared_ptr<gpu::Device> device_;
  bool isInCall_ = false;
  int64_t finishedCalls_ = 0;
  compile::Options compileOptions_;
  Log log_;
  std::optional<Profile> profile_;
};

}  // namespace gradlet
