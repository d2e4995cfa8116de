#include "gpu/flights.h"

namespace gradlet::gpu {
namespace {

wgsl::Status statusOf(const Flight& flight) {
  wgsl::Status status{};
  flight.status.copyTo(&status);
  return status;
}

/// Passes the current exception outward through the handlers, as if they were its catch blocks.
void unwind(const Handler* handler) {
  if (handler == nullptr) throw;
  try {
    handler->recover();
  } catch (...) {
    unwind(handler->outer.get());
  }
}

}  // namespace

void Flight::requireSuccess() const {
  if (statusOf(*this).hasFailed()) statusOf(*this).report(translation->checks);
}

void Flights::dropOutputs() {
  for (Flight& flight : flights_) {
    for (Flight::Output& output : flight.outputs) output.destination = nullptr;
    flight.sequels.clear();
  }
}

void Flights::forgetObservations() {
  observations_.clear();
  next_ = 0;
}

void Flights::collect(int64_t submission) {
  while (!flights_.empty() && flights_.front().submission <= submission) {
    Flight flight = std::move(flights_.front());
    flights_.pop_front();
    if (!flight.isVoid) land(flight);
  }
}

void Flights::land(Flight& flight) {
  if (statusOf(flight).hasFailed()) {
    hasFailed_ = true;
    for (Flight& later : flights_) later.isVoid = true;
  }
  if (flight.isObservation) return observations_.push_back(std::move(flight));
  try {
    flight.requireSuccess();
  } catch (...) {
    forgetObservations();
    return unwind(flight.handler.get());
  }
  for (const Flight::Output& output : flight.outputs) {
    if (output.destination != nullptr) output.bytes.copyTo(output.destination);
  }
  for (int64_t i = 0; i < flight.seconds.size(); ++i)
    flight.noteTime(flight.translation->dispatches[i].step, flight.seconds.number(i));
  for (const std::function<void()>& sequel : flight.sequels) sequel();
}

}  // namespace gradlet::gpu
