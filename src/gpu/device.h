// A GPU, as a session sees it. The engine cannot wait for one, so it records commands for the host to carry out.
//
// A call that needs a result from the GPU throws Pending. The host carries out the commands, and makes the same call
// again. This time the work that is done already is not recorded but answered, with its outputs or its failed check.
// So the session's logic is the CPU's, and a whole training step still takes only one round.
#pragma once

#include <exception>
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
};

/// A plan in the device's own form.
struct Program;

struct Run {
  const plan::Plan& plan;
  const Program& program;
  std::span<std::byte* const> slots;
  /// The outputs are the caller's, and not just a value that lowering looks at.
  bool isForCaller;
  bool isTimed;
};

class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual uint64_t largestBuffer() const = 0;
  /// Null if a step of the plan touches too many buffers.
  virtual std::shared_ptr<const Program> load(const plan::Plan& plan, std::span<const Slot> slots) = 0;

  /// These enclose a call, with one `beginAttempt` for each time that it is made.
  virtual void beginAttempt() = 0;
  virtual void endCall() = 0;
  /// Writes the outputs or throws for a failed check, but only in an attempt after the one that recorded it. If the
  /// run is timed, one attempt gets the seconds of each step.
  virtual std::vector<double> run(const Run& run) = 0;
  /// Throws Pending unless every run so far has been answered.
  virtual void wait() = 0;

  /// Throws Pending unless the host's memory of each has its latest contents.
  virtual void fetch(std::span<const Tensor> tensors) = 0;
  /// The host has written all of it.
  virtual void noteChanged(const Tensor& tensor) = 0;
  virtual void copy(const Tensor& to, const Tensor& from) = 0;
  virtual void setToZero(const Tensor& tensor) = 0;
  /// Its memory goes with the last program that uses it.
  virtual void forget(const Tensor& tensor) = 0;
};

}  // namespace gradlet::gpu
