#include "training/training_state.h"

#include <algorithm>
#include <cfloat>

#include "base/error.h"
#include "base/suggestion.h"
#include "ir/ops.h"

namespace gradlet {

TrainingState::TrainingState(std::shared_ptr<Checkpoint> checkpoint, std::span<const std::string> names)
    : checkpoint_(std::move(checkpoint)) {
  std::unordered_map<std::string_view, Parameter*> stored;
  for (Parameter& parameter : checkpoint_->parameters) stored[parameter.name] = &parameter;
  for (const std::string& name : names) {
    Parameter& parameter = *stored.at(name);
    const Tensor& value = parameter.value;
    if (parameter.trainable && value.type() != DType::Float32) {
      fail(ErrorCode::NotImplemented, "The parameter '", name, "' has type ", value.type(),
           ", but only float32 parameters can be trained.");
    }
    for (const Tensor& moment : parameter.moments) {
      require(moment.type() == value.type() && moment.shape() == value.shape(),
              "The checkpoint's optimizer state for '", name, "' is ", moment.type(), moment.shape(),
              ", but the parameter is ", value.type(), value.shape(), ".");
    }
    positions_[parameter.name] = entries_.size();
    entries_.push_back({&parameter, parameter.trainable ? Tensor::deferred(value.type(), value.shape()) : Tensor()});
  }
}

std::vector<const TrainingState::Entry*> TrainingState::entries(bool trainableOnly) const {
  std::vector<const Entry*> chosen;
  for (const Entry& entry : entries_) {
    if (entry.parameter->trainable || !trainableOnly) chosen.push_back(&entry);
  }
  return chosen;
}

std::vector<Tensor> TrainingState::tensors(bool trainableOnly, bool withMoments) const {
  std::vector<Tensor> tensors;
  for (const Entry* entry : entries(trainableOnly)) {
    const Parameter& parameter = *entry->parameter;
    tensors.push_back(parameter.value);
    if (withMoments) tensors.insert(tensors.end(), parameter.moments.begin(), parameter.moments.end());
  }
  return tensors;
}

const TrainingState::Entry* TrainingState::find(std::string_view name) const {
  const auto found = positions_.find(name);
  return found == positions_.end() ? nullptr : &entries_[found->second];
}

const TrainingState::Entry& TrainingState::at(std::string_view name) const {
  if (const Entry* entry = find(name)) return *entry;
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const Entry& entry : entries_) names.push_back(entry.parameter->name);
  fail(ErrorCode::InvalidArgument, "There is no parameter '", name, "'.", suggestNames(name, names));
}

void TrainingState::defineParameters(Scope& scope, lower::Lowering& lowering) const {
  for (const Entry& entry : entries_) lowering.define(entry.parameter->name, scope.parameter(*entry.parameter));
  if (adapters.scale) lowering.define(adapters.scaleName, scope.state(adapters.scale));
}

void TrainingState::setAdapterAlpha(Runtime& runtime, double alpha) {
  if (!adapters.scale || alpha == adapters.alpha) return;
  for (auto& [name, value] : identity.settings) {
    if (name == "lora.alpha") value = text(alpha);
  }
  adapters.alpha = alpha;
  adapters.scale.setNumber(0, alpha / static_cast<double>(adapters.options.rank));
  runtime.noteChanged(adapters.scale);
}

ir::Values TrainingState::finiteGradients(Scope& scope) const {
  ir::Values gradients;
  for (const Entry* entry : entries(true)) {
    gradients.push_back(scope.state(entry->isKeptAsRows() ? entry->rows->latest().values : entry->gradient));
    requireFinite(gradients.back(), text("The gradient of '", entry->parameter->name, "' must be finite"));
    if (!hasProximalTerm()) continue;
    const ir::Value drift = scope.state(entry->parameter->value) - scope.state(entry->anchor);
    gradients.back() = gradients.back() + drift * scope.state(proximalStrength_);
  }
  return gradients;
}

Variant TrainingState::optimizerVariant() {
  optimizerVariant_[0] = hasProximalTerm() ? 1 : 0;
  for (size_t i = 0; i < entriesWithRows_.size(); ++i) optimizerVariant_[i + 1] = entriesWithRows_[i]->rows->capacity();
  return optimizerVariant_;
}

void TrainingState::allowRows(std::string_view name) {
  Entry& entry = entries_[positions_.at(name)];
  entry.rows = std::make_unique<RowGradients>();
  entriesWithRows_.push_back(&entry);
  optimizerVariant_.push_back(0);
}

void TrainingState::provideMoments(size_t count) const {
  const std::vector<const Entry*> trained = entries(true);
  const bool isResumed =
      std::ranges::any_of(trained, [](const Entry* entry) { return !entry->parameter->moments.empty(); });
  for (const Entry* entry : trained) {
    Parameter& parameter = *entry->parameter;
    require(!isResumed || parameter.moments.size() == count, "The checkpoint's optimizer state does not fit: it has ",
            parameter.moments.size(), " moments for '", parameter.name, "', and this optimizer keeps ", count,
            ". To change the optimizer or what is trained, resume from a checkpoint without optimizer state.");
  }
  for (const Entry* entry : trained) {
    Parameter& parameter = *entry->parameter;
    while (parameter.moments.size() < count)
      parameter.moments.push_back(Tensor::deferred(parameter.value.type(), parameter.value.shape()));
  }
}

ir::Values TrainingState::moments(Scope& scope, const Parameter& parameter) {
  ir::Values values;
  for (const Tensor& moment : parameter.moments) values.push_back(scope.state(moment));
  return values;
}

void TrainingState::setProximalTerm(Runtime& runtime, double strength) {
  require(strength >= 0 && strength <= FLT_MAX,
          "The proximal term's strength must be a finite number of at least 0, but it is ", strength, ".");
  if (strength > 0) {
    for (Entry& entry : entries_) {
      if (entry.gradient && !entry.anchor) entry.anchor = Tensor::unfilled(DType::Float32, entry.gradient.shape());
    }
    for (const Entry& entry : entries_) {
      if (entry.anchor) runtime.copy(entry.anchor, entry.parameter->value);
    }
  }
  proximalStrength_.setNumber(0, strength);
}

void TrainingState::setBaseLearningRate(double rate) {
  require(rate >= 0 && rate <= FLT_MAX, "The learning rate must be a finite number of at least 0, but it is ", rate,
          ".");
  baseLearningRate = rate;
}

void TrainingState::prepareOptimizerStep() const {
  learningRate.setNumber(0, scheduledLearningRate());
  scheduleFactor.setNumber(0, schedule.factorAfter(checkpoint_->completedSteps));
  step.elements<int64_t>()[0] = checkpoint_->completedSteps + 1;
}

void TrainingState::trackStatistics(const Scope& scope, const ir::Values& statistics) {
  for (const ir::Value statistic : statistics) {
    const Tensor live = scope.tensorOf(statistic);
    const auto isTracked = [&](const Statistic& tracked) { return tracked.live.id() == live.id(); };
    if (std::ranges::none_of(statistics_, isTracked)) statistics_.push_back({live, Tensor(live.type(), live.shape())});
  }
  for (const Entry& entry : entries_) {
    if (isTrackedStatistic(entry)) entry.parameter->hasChanged = true;
  }
}

bool TrainingState::isTrackedStatistic(const Entry& entry) const {
  return std::ranges::any_of(
      statistics_, [&](const Statistic& statistic) { return statistic.live.id() == entry.parameter->value.id(); });
}

void TrainingState::copyStatistics(Scope& scope, size_t count, bool restores) const {
  for (const auto& [live, backup] : std::span(statistics_).first(count))
    scope.builder().assign(scope.state(restores ? live : backup), scope.state(restores ? backup : live));
}

}  // namespace gradlet
