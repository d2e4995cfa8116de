#include "runtime/runtime.h"

#include <new>
#include <utility>

#include "base/error.h"
#include "compile/tasks.h"
#include "cpu/simd/routines.h"
#include "runtime/memory.h"

namespace gradlet {

std::vector<onnx::ValueInfo> SessionOptions::withOverrides(std::vector<onnx::ValueInfo> inputs) const {
  for (onnx::ValueInfo& input : inputs) {
    if (!input.shape) continue;
    for (onnx::Dimension& dimension : *input.shape) {
      const auto found = dimensionOverrides.find(dimension.symbol);
      if (found != dimensionOverrides.end()) dimension.size = found->second;
    }
  }
  return inputs;
}

Runtime::Runtime(const SessionOptions& options)
    : device_(options.device),
      roundsToHalves_(options.isMixed && device_),
      compileOptions_(options.compiler),
      log_(options.log) {
  if (options.isProfiling) startProfiling();
  compileOptions_.panelColumns = device_ ? 0 : cpu::bestRoutines().tileColumns;
  if (!device_) return;
  compileOptions_.largestBuffer = device_->largestBuffer();
  compileOptions_.sumParts = 256;
  if (roundsToHalves_) device_->useMixedPrecision();
}

bool Runtime::suitsHost(const ir::Graph& graph, std::span<const gpu::Slot> slots) const {
  constexpr int64_t kMostElements = 1 << 22;
  if (!device_ || !device_->areFeedsOnHost()) return false;
  const std::vector<bool> live = compile::findLiveNodes(graph);
  int64_t elements = 0;
  for (size_t id = 0; id < live.size(); ++id) {
    const ir::Node& node = graph.nodes[id];
    if (!live[id]) continue;
    const bool isState = node.op == ir::Op::Input && slots[node.slot].state;
    if (isState || node.constant.backing() != nullptr || node.op == ir::Op::MatMul || node.op == ir::Op::Attention)
      return false;
    if (node.op == ir::Op::Map) elements += elementCount(node.shape);
  }
  return elements <= kMostElements;
}

Executable Runtime::compile(const ir::Graph& graph, std::span<const gpu::Slot> slots, bool isLimited) {
  compile::Options options = compileOptions_;
  while (true) {
    Executable executable{compile::compile(graph, options)};
    const uint64_t needed = executable.plan.arenaSize;
    if (isLimited && options.memoryLimit > 0 && needed > options.memoryLimit)
      throw MemoryShortage(needed, options.memoryLimit, true);
    // A plan's offsets are addresses, even on a GPU.
    if (device_ && needed > SIZE_MAX) throw MemoryShortage(needed, SIZE_MAX, false);
    if (device_) executable.program = device_->load(executable.plan, slots);
    if (!device_ || executable.program) return executable;
    if (!std::exchange(options.fuse, false))
      fail(ErrorCode::RuntimeException, "One step of this model needs more buffers at once than the GPU allows.");
    log_.write(LogLevel::Info, "Fusion is off for a plan whose steps would touch too many of the GPU's buffers");
  }
}

void Runtime::reserve(const Executable& executable) {
  try {
    if (!executable.program) executor_.reserve(executable.plan);
  } catch (const std::bad_alloc&) {
    const uint64_t needed = executable.plan.arenaSize;
    // It may have been something small that could not be had.
    if (executor_.arenaSize() >= needed) throw;
    throw MemoryShortage(needed, largestAllocation(needed), false);
  }
}

void Runtime::run(const Executable& executable, std::span<std::byte* const> slots, std::string_view name,
                  const onnx::Model* model) {
  const plan::Plan& plan = executable.plan;
  if (!executable.program)
    return executor_.run(plan, slots, profile_ ? profile_->countRun(plan, name, model) : std::span<double>());
  gpu::Run submitted{executable.program, slots, handler_};
  if (profile_) {
    submitted.noteTime = [profile = profile_, totals = profile_->countRun(plan, name, model)](
                             size_t step, double seconds) { totals[step] += seconds; };
  }
  device_->submit(submitted);
}

void Runtime::observe(const Executable& executable, std::span<std::byte* const> slots) {
  // Only a session's constructor looks at values outside a call, and then the host has them all.
  if (!executable.program || !isInCall_) return executor_.run(executable.plan, slots);
  device_->observe({executable.program, slots});
}

void Runtime::call(FunctionRef<void()> work) {
  isInCall_ = device_ != nullptr;
  try {
    work();
  } catch (...) {
    isInCall_ = false;
    throw;
  }
  isInCall_ = false;
}

void Runtime::wait() const {
  if (device_) device_->wait();
}

void Runtime::attempt(FunctionRef<void()> work, FunctionRef<void()> recover,
                      std::shared_ptr<const gpu::Handler> handler) {
  std::swap(handler_, handler);
  try {
    work();
    handler_ = handler;
  } catch (const gpu::Pending&) {
    handler_ = handler;
    throw;
  } catch (...) {
    handler_ = handler;
    recover();
  }
}

void Runtime::fetch(std::span<const Tensor> tensors) {
  if (device_) device_->fetch(tensors);
}

void Runtime::prepareToRead(std::vector<Tensor> tensors) {
  std::erase_if(tensors, [](const Tensor& tensor) { return tensor.loadedData() == nullptr; });
  fetch(tensors);
}

void Runtime::noteChanged(const Tensor& tensor) {
  if (device_) device_->noteChanged(tensor);
  executor_.finiteResults().advance();
}

void Runtime::write(const Tensor& tensor, uint64_t offset, Bytes bytes) {
  // The rest of it must be up to date, since the host's copy will replace all of the device's.
  prepareToRead({tensor});
  tensor.writeBytes(offset, bytes);
  if (tensor.backing() == nullptr) noteChanged(tensor);
}

void Runtime::copy(const Tensor& to, const Tensor& from) {
  if (device_) return device_->copy(to, from);
  to.copyFrom(from.data());
  noteChanged(to);
}

void Runtime::setToZero(const Tensor& tensor) {
  if (device_) return device_->setToZero(tensor);
  tensor.setToZero();
}

void Runtime::forget(const Tensor& tensor) {
  if (device_) device_->forget(tensor);
}

std::string Runtime::endProfiling() {
  std::string json = profile_ ? profile_->toJson() : "[]";
  profile_.reset();
  return json;
}

}  // namespace gradlet
