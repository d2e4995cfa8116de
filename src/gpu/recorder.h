// The one kind of Device: it turns runs into commands, and keeps them until they are collected.
#pragma once

#include "gpu/device.h"
#include "gpu/flights.h"
#include "gpu/residents.h"

namespace gradlet::gpu {

class Recorder final : public Device {
 public:
  explicit Recorder(wgsl::Capabilities device);

  wgsl::Setting& setting() { return setting_; }
  /// Not for a call that is made again.
  void beginCall(bool areFeedsOnHost);
  /// JSON: the `commands`, their `number`, whether the call `waits` for them, and whether they are `isBroken` off.
  std::string takeCommands();
  /// Once the GPU has answered the commands of that number, and all before.
  void collect(int64_t number) { flights_.collect(number); }

  /// See Residents::receive.
  void receive(const Tensor& tensor) const { residents_.receive(tensor); }

  uint64_t largestBuffer() const override { return setting_.device.bufferSize; }
  void useMixedPrecision() override { setting_.isMixed = true; }
  bool areFeedsOnHost() const override { return areFeedsOnHost_; }
  std::shared_ptr<const Program> load(const plan::Plan& plan, std::span<const Slot> slots) override;
  void submit(const Run& run) override;
  bool isBusy() const override { return flights_.isBusy(); }
  void follow(std::function<void()> sequel) override { flights_.latest().sequels.push_back(std::move(sequel)); }
  void dropOutputs() override { flights_.dropOutputs(); }
  void wait() override;
  void observe(const Run& run) override;
  void fetch(std::span<const Tensor> tensors) override;
  void noteChanged(const Tensor& tensor) override;
  void copy(const Tensor& to, const Tensor& from) override;
  void setToZero(const Tensor& tensor) override;
  void forget(const Tensor& tensor) override { residents_.forget(tensor); }

 private:
  struct Growing {
    int32_t number;
    uint64_t size = 0;
  };

  Place inArena(uint64_t offset);
  void grow(Growing& buffer, uint64_t size);
  void record(const Run& run, bool isObservation);
  void sendInputs(const Run& run);

  wgsl::Setting setting_;
  /// Weights that outlive the session share it.
  std::shared_ptr<Commands> commands_ = std::make_shared<Commands>();
  Residents residents_;
  std::vector<Growing> arena_;  // each holds bufferSize bytes of it
  Growing scratch_{kScratchBuffer};
  uint64_t arenaBatch_ = 0;  // the last that used it

  Flights flights_;
  int64_t submission_ = 1;
  bool areFeedsOnHost_ = true;
  bool hasRunForCaller_ = false;
  /// Set while a run is half recorded. It stays so if memory runs out then.
  bool isBroken_ = false;
};

}  // namespace gradlet::gpu
