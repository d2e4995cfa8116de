#include "training/best_weights.h"

#include <utility>

namespace gradlet {
namespace {

Tensor placeFor(const Tensor& value) { return Tensor::unfilled(value.type(), value.shape()); }

}  // namespace

void keepBestWeights(TrainingSession& session) {
  const TrainingState& state = session.state();
  // All memory is taken first, so that a lack of it leaves the earlier copy whole.
  std::vector<Tensor> places;
  for (const TrainingState::Entry& entry : state.entries()) {
    const Parameter& parameter = *entry.parameter;
    const bool needsPlace =
        !parameter.bestValue && (parameter.trainable || parameter.hasChanged) && !parameter.isCompact;
    places.push_back(needsPlace ? placeFor(parameter.value) : parameter.bestValue);
  }
  for (size_t i = 0; const TrainingState::Entry& entry : state.entries()) {
    Parameter& parameter = *entry.parameter;
    parameter.bestValue = places[i++];
    if (parameter.bestValue) session.runtime().copy(parameter.bestValue, parameter.value);
  }
}

void swapBestWeights(TrainingSession& session) {
  const TrainingState& state = session.state();
  std::vector<Tensor> latest;
  for (const TrainingState::Entry& entry : state.entries())
    latest.push_back(entry.parameter->bestValue ? placeFor(entry.parameter->value) : Tensor());
  for (size_t i = 0; const TrainingState::Entry& entry : state.entries()) {
    Parameter& parameter = *entry.parameter;
    Tensor& place = latest[i++];
    if (!place) continue;
    session.runtime().copy(place, parameter.value);
    session.runtime().copy(parameter.value, parameter.bestValue);
    parameter.bestValue = std::exchange(place, {});
  }
}

void dropBestWeights(TrainingSession& session) {
  for (const TrainingState::Entry& entry : session.state().entries()) entry.parameter->bestValue = {};
}

}  // namespace gradlet
