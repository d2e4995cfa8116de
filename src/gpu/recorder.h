// The one kind of Device: it turns runs into commands, and keeps a journal of the call under way.
#pragma once

#include "gpu/device.h"
#include "gpu/residents.h"

namespace gradlet::gpu {

class Recorder final : public Device {
 public:
  explicit Recorder(wgsl::Limits limits);

  /// JSON: the `commands`, whether the call `waits` for them, and whether a call `isUnfinished`.
  std::string takeCommands();

  /// See Residents::receive.
  void receive(const Tensor& tensor) const { residents_.receive(tensor); }

  uint64_t largestBuffer() const override { return limits_.bufferSize; }
  std::shared_ptr<const Program> load(const plan::Plan& plan, std::span<const Slot> slots) override;
  void beginAttempt() override;
  void endCall() override;
  std::vector<double> run(const Run& run) override;
  void wait() override;
  void fetch(std::span<const Tensor> tensors) override;
  void noteChanged(const Tensor& tensor) override;
  void copy(const Tensor& to, const Tensor& from) override;
  void setToZero(const Tensor& tensor) override;
  void forget(const Tensor& tensor) override { residents_.forget(tensor); }

 private:
  /// What the host writes for a run. Other work has an empty entry.
  struct Entry {
    Tensor status;
    std::vector<Tensor> outputs;
    Tensor seconds;
  };

  struct Growing {
    int32_t number;
    uint64_t size = 0;
  };

  Place inArena(uint64_t offset);
  void grow(Growing& buffer, uint64_t size);
  void record(const Run& run);
  std::vector<double> answer(const Run& run, Entry& entry);
  /// For work that cannot fail. It tells whether an earlier attempt has recorded it.
  bool isDone();

  wgsl::Limits limits_;
  /// Weights that outlive the session share it.
  std::shared_ptr<Commands> commands_ = std::make_shared<Commands>();
  Residents residents_;
  std::vector<Growing> arena_;  // each holds bufferSize bytes of it
  Growing scratch_{kScratchBuffer};
  uint64_t arenaBatch_ = 0;  // the last that used it

  std::vector<Entry> journal_;
  size_t next_ = 0;  // in the journal
  bool isInCall_ = false;
  bool hasUnanswered_ = false;
  bool hasRunForCaller_ = false;
};

}  // namespace gradlet::gpu
