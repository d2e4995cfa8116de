// The runs that have been submitted and not yet collected, and what is to happen when they are.
#pragma once

#include <deque>
#include <utility>

#include "gpu/device.h"
#include "wgsl/translation.h"

namespace gradlet::gpu {

struct Flight {
  struct Output {
    Tensor bytes;
    /// Null for an observation's, which stay in `bytes`.
    std::byte* destination;
  };

  /// Throws if a check has failed.
  void requireSuccess() const;

  /// The number of the commands that it went with.
  int64_t submission;
  std::shared_ptr<const wgsl::Translation> translation;
  // The host writes these three.
  Tensor status;
  std::vector<Output> outputs;
  Tensor seconds;

  std::function<void(size_t step, double seconds)> noteTime;
  std::shared_ptr<const Handler> handler;
  std::vector<std::function<void()>> sequels;
  bool isObservation = false;
  /// A run before it has failed, so it did nothing. It is kept only for the host to write to.
  bool isVoid = false;
};

class Flights {
 public:
  Flight& add(Flight flight) { return flights_.emplace_back(std::move(flight)); }
  bool isBusy() const { return !flights_.empty() && !flights_.back().isVoid; }
  Flight& latest() { return flights_.back(); }
  void dropOutputs();
  /// Finishes the runs up to that submission, in order. It throws a failure that no handler has ended.
  void collect(int64_t submission);
  /// Whether a check has failed since this was last asked, so that the GPU's status must be cleared.
  bool takeFailure() { return std::exchange(hasFailed_, false); }

  /// The next of those that the call under way has asked for before, or null.
  const Flight* takeObservation() { return next_ < observations_.size() ? &observations_[next_++] : nullptr; }
  void rewindObservations() { next_ = 0; }
  void forgetObservations();

 private:
  void land(Flight& flight);

  std::deque<Flight> flights_;
  std::vector<Flight> observations_;
  size_t next_ = 0;
  bool hasFailed_ = false;
};

}  // namespace gradlet::gpu
