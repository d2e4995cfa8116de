#include "training/checkpoint_load.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "base/error.h"
#include "training/saving.h"

namespace gradlet {
namespace {

bool isAlike(const Tensor& a, const Tensor& b) { return a.type() == b.type() && a.shape() == b.shape(); }

Bytes bytesOf(const Tensor& tensor) { return {tensor.data(), tensor.byteSize()}; }

/// It is false for a weight that only a GPU holds, which cannot be compared without waiting.
bool holds(const Parameter& parameter, uint64_t offset, Bytes elements) {
  const std::byte* present = parameter.value.loadedData();
  if (present == nullptr) return false;
  if (!parameter.isCompact) return std::memcmp(present + offset, elements.data(), elements.size()) == 0;
  const size_t skipped = offset % sizeof(float);
  const Tensor widened =
      parameter.shown().readBytes(offset - skipped, roundUp(skipped + elements.size(), sizeof(float)));
  return std::memcmp(widened.data() + skipped, elements.data(), elements.size()) == 0;
}

std::vector<Parameter*> matchParameters(std::vector<Parameter>& parameters, const Checkpoint& saved) {
  std::unordered_map<std::string_view, Parameter*> byName;
  for (Parameter& parameter : parameters) byName[parameter.name] = &parameter;
  std::vector<Parameter*> targets;
  for (const Parameter& stored : saved.parameters) {
    require(byName.contains(stored.name),
            "The checkpoint was made for another model, or with other options: this session has no parameter '",
            stored.name, "'.");
    const Tensor value = targets.emplace_back(byName[stored.name])->shown();
    require(isAlike(stored.value, value), "The checkpoint was made for another model: its '", stored.name, "' is ",
            stored.value.type(), stored.value.shape(), ", but the model's is ", value.type(), value.shape(), ".");
  }
  return targets;
}

/// What a checkpoint that does not record its optimizer can still be held to. A session that starts from one needs
/// moments for all of its parameters or for none, and a running session takes those that there are.
bool momentsFit(const Checkpoint& saved, std::span<Parameter* const> targets, const Checkpoint& live, bool needsAll) {
  size_t matched = 0;
  for (size_t i = 0; i < targets.size(); ++i) {
    const std::vector<Tensor>& moments = saved.parameters[i].moments;
    if (moments.empty() || !targets[i]->trainable || (targets[i]->moments.empty() && !needsAll)) continue;
    if (!std::ranges::equal(moments, targets[i]->moments, isAlike)) return false;
    ++matched;
  }
  size_t trained = 0;
  for (const Parameter& parameter : live.parameters) trained += parameter.trainable ? 1 : 0;
  return !needsAll || matched == 0 || matched == trained;
}

/// A checkpoint that fits the session's options still loads after an adapter has brought another alpha.
/// Returns whether `saved` is such a one, and then takes its alpha out of what is compared.
bool takeOptionsAlpha(Checkpoint& saved, const AdapterSet& adapters) {
  if (adapters.alpha == adapters.options.alpha) return false;
  const auto recorded = saved.properties.find(text(kOwnPropertyPrefix, "lora.alpha"));
  if (recorded == saved.properties.end()) return true;
  const std::string* alpha = std::get_if<std::string>(&recorded->second);
  if (alpha == nullptr || *alpha != text(adapters.options.alpha)) return false;
  saved.properties.erase(recorded);
  return true;
}

}  // namespace

CheckpointLoad::CheckpointLoad(TrainingState& state, Runtime& runtime, const Checkpoint& given, Moment moment)
    : live_(&state.checkpoint()), runtime_(&runtime) {
  Checkpoint saved = state.identity.withOwnNames(given);
  const bool hasOptionsAlpha = takeOptionsAlpha(saved, state.adapters);
  require(!saved.isNominal, "The checkpoint is nominal: it holds no values to resume from.");
  state.identity.requireSameSettings(saved);
  targets_ = matchParameters(live_->parameters, saved);
  state.identity.requireSameBase(saved, live_->parameters);
  takesOptimizerState_ = state.identity.takesOptimizerState(saved, live_->parameters);
  if (takesOptimizerState_ && !momentsFit(saved, targets_, *live_, moment == Moment::AtStart)) {
    require(saved.allowed.has(Mismatch::Optimizer),
            "The checkpoint's optimizer state does not fit: its moments are not those that this session keeps. To "
            "change the optimizer or what is trained, resume from a checkpoint without optimizer state.",
            adviceToAllow(Mismatch::Optimizer));
    takesOptimizerState_ = false;
  }
  std::vector<Tensor> bestValues(targets_.size());
  for (size_t i = 0; takesOptimizerState_ && i < targets_.size(); ++i) {
    const Tensor& best = saved.parameters[i].bestValue;
    if (best) bestValues[i] = Tensor::unfilled(best.type(), best.shape());
  }
  auto properties = saved.properties;

  // This is the last thing that may refuse, and the first that changes the session.
  if (takesOptimizerState_) resumeProgress(state, saved);
  if (hasOptionsAlpha) state.setAdapterAlpha(runtime, state.adapters.options.alpha);
  live_->isOutline = true;
  live_->completedSteps = takesOptimizerState_ ? saved.completedSteps : 0;
  live_->properties = std::move(properties);
  for (Parameter& parameter : live_->parameters) {
    parameter.bestValue = {};
    for (const Tensor& tensor : parameter.moments) runtime.setToZero(tensor);
  }
  for (size_t i = 0; i < targets_.size(); ++i) targets_[i]->bestValue = std::move(bestValues[i]);
  if (!saved.isOutline) takeAll(saved);
}

void CheckpointLoad::takeAll(const Checkpoint& saved) {
  for (size_t i = 0; const Parameter& stored : saved.parameters) {
    take(i, StoredTensor::Role::Value, 0, bytesOf(stored.value));
    for (size_t j = 0; j < stored.moments.size(); ++j)
      take(i, j == 0 ? StoredTensor::Role::FirstMoment : StoredTensor::Role::SecondMoment, 0,
           bytesOf(stored.moments[j]));
    take(i++, StoredTensor::Role::BestValue, 0, bytesOf(stored.bestValue));
  }
  finish();
}

void CheckpointLoad::take(size_t parameter, StoredTensor::Role role, uint64_t offset, Bytes elements) {
  Parameter& target = *targets_[parameter];
  if (elements.empty()) return;
  if (role == StoredTensor::Role::Value) return takeValue(target, offset, elements);
  if (!takesOptimizerState_) return;
  if (role == StoredTensor::Role::BestValue) return write(target.bestValue, offset, elements);
  const size_t index = role == StoredTensor::Role::FirstMoment ? 0 : 1;
  if (target.trainable && index < target.moments.size()) write(target.moments[index], offset, elements);
}

void CheckpointLoad::takeValue(Parameter& parameter, uint64_t offset, Bytes elements) {
  const bool differs = !parameter.trainable && !holds(parameter, offset, elements);
  parameter.hasChanged = parameter.hasChanged || differs;
  if (parameter.isCompact) {
    if (!differs) return;
    // What only a GPU holds differs from its first piece on, so nothing of it needs to be kept.
    if (parameter.value.loadedData() == nullptr)
      parameter.value = Tensor::deferred(DType::Float32, parameter.value.shape());
    parameter.widen();
  }
  write(parameter.value, offset, elements);
}

void CheckpointLoad::write(const Tensor& tensor, uint64_t offset, Bytes elements) {
  tensor.writeBytes(offset, elements);
  if (tensor.backing() == nullptr) runtime_->noteChanged(tensor);
}

void CheckpointLoad::finish() {
  for (Parameter* target : targets_) {
    if (target->bestValue && target->isCompact) target->bestValue = target->bestValue.converted(target->value.type());
  }
  live_->isOutline = false;
}

}  // namespace gradlet
