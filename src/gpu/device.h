// A GPU, as a session sees it. The engine cannot wait for one, so it records commands for the host to submit.
//
// A run is submitted and the call returns. When the GPU has answered, the host has the engine collect the run, which
// writes its outputs and does whatever was to follow it, or reports its failed check.
//
// A call that cannot go on without data from the GPU, such as a shape that depends on the weights, asks for it and
// throws Pending before it has changed anything. The host makes that call again once the data has come.
#pragma once

#include <exception>
#include <functional>
#include <memory>

#include "plan/plan.h"

namespace gradlet::gpu {

struct Pending : std::exception {
  const char* what() const noexcept override { return "the call waits for the GPU"; }
};

/// One of a plan's inputs: state, which stays on the device, or else a feed or an output.
struct Slot {
  DType type;
  size_t byteSize;
  Tensor state;
  bool isOutput = false;
  bool isWritten = false;
};

/// A plan in the device's own form.
struct Program;

/// A catch block for a failure that comes later, within those that enclose it.
struct Handler {
  /// It runs while the exception is current, and ends the failure unless it throws.
  std::function<void()> recover;
  std::shared_ptr<const Handler> outer;
};

struct Run {
  std::shared_ptr<const Program> program;
  /// The memory of the outputs must last until the run is collected.
  std::span<std::byte* const> slots;
  std::shared_ptr<const Handler> handler;
  /// If it is set, the run is timed, and this gets the time of each dispatch under the first of its steps.
  std::function<void(size_t step, double seconds)> noteTime;
};

class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual uint64_t largestBuffer() const = 0;
  /// From now on products round their operands to float16.
  virtual void useMixedPrecision() = 0;
  /// Otherwise the host's memory for some of this call's feeds only stands in for a buffer.
  virtual bool areFeedsOnHost() const = 0;
  /// Null if a step of the plan touches too many buffers.
  virtual std::shared_ptr<const Program> load(const plan::Plan& plan, std::span<const Slot> slots) = 0;

  /// If a check fails, this run and all that are submitted before it is collected change nothing.
  virtual void submit(const Run& run) = 0;
  /// Whether a run has yet to be collected.
  virtual bool isBusy() const = 0;
  /// `sequel` follows the latest run, if that succeeds. The device must be busy.
  virtual void follow(std::function<void()> sequel) = 0;
  /// The memory for the outputs of the runs so far is gone.
  virtual void dropOutputs() = 0;
  /// Throws Pending while it is busy.
  virtual void wait() = 0;
  /// Throws Pending until it has the outputs of a run that writes no state. A call that is made again must ask for the
  /// same observations in the same order, up to its next `submit`.
  virtual void observe(const Run& run) = 0;

  /// Throws Pending unless the host's memory of each has its latest contents.
  virtual void fetch(std::span<const Tensor> tensors) = 0;
  /// The host has written all of it.
  virtual void noteChanged(const Tensor& tensor) = 0;
  /// A failed check does not stop these two.
  virtual void copy(const Tensor& to, const Tensor& from) = 0;
  virtual void setToZero(const Tensor& tensor) = 0;
  /// Its memory goes with the last program that uses it.
  virtual void forget(const Tensor& tensor) = 0;
};

}  // namespace gradlet::gpu
